import { SetupError } from "../../core/errors.ts";

const LIMIT = 60_000;
const POLL = 1000;

/** A load is given up, since its files have been saved again. */
export class Overtaken extends Error {}

/** Waits for the user's code, which must not hold up the save that mends it by never ending. */
export function inTime<Result>(
  work: Promise<Result>,
  what: string,
  hint: string,
  isOvertaken = (): boolean => false,
): Promise<Result> {
  const deadline = performance.now() + LIMIT;
  let timer: NodeJS.Timeout;
  return new Promise<Result>((resolve, reject) => {
    timer = setInterval(() => {
      if (isOvertaken()) reject(new Overtaken());
      else if (performance.now() > deadline) reject(new SetupError(`${what} took over ${LIMIT / 1000} s. ${hint}`));
    }, POLL);
    work.then(resolve, reject);
  }).finally(() => clearInterval(timer));
}
