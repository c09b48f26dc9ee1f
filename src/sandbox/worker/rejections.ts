import type { JSValueHandle } from "quickjs-wasi";
import type { Thrown } from "./failure.ts";

const MAX_REJECTIONS = 4;

/** The errors of rejected promises that nothing has caught yet. */
export class Rejections {
  readonly #list: { promise: number; thrown: Thrown | undefined }[] = [];

  /** A promise is known by its address, which an earlier one that has been freed may have had too. */
  track(promise: number, reason: JSValueHandle, isHandled: boolean): void {
    const at = this.#list.findLastIndex((known) => known.promise === promise);
    if (isHandled && at >= 0) this.#list.splice(at, 1);
    if (!isHandled && this.#list.length < MAX_REJECTIONS) this.#list.push({ promise, thrown: readError(reason) });
  }

  /** Gives them, and forgets them. */
  take(): Thrown[] {
    return this.#list.splice(0).flatMap(({ thrown }) => thrown ?? []);
  }
}

/** Reading a field can run the script's code, and so can fail. */
function readError(error: JSValueHandle): Thrown | undefined {
  const read = (name: string): string => error.getProp(name).consume(String);
  try {
    return error.isError ? { message: read("message"), stack: read("stack") } : undefined;
  } catch {
    return undefined;
  }
}
