import type { JSValueHandle } from "quickjs-wasi";
import { shorten } from "../../core/text.ts";
import { callLimits, limitMessages } from "../limits.ts";
import type { WorkerContext } from "./services.ts";

export interface Thrown {
  readonly message: unknown;
  readonly stack?: unknown;
}

/** Replacements for those of the engine's errors that would not tell an author what to do. */
const rewordings: readonly (readonly [said: RegExp, instead: string])[] = [
  [/^eval is not supported$/, "Code generation is off: eval() and new Function() are not allowed"],
  [/^fetch is not defined$/, "$&. Use ctx.fetch"],
  [/^(require is not defined|could not load module '.*')$/, "$&. An action cannot import anything"],
  [/^crypto is not defined$/, "$&. An action has to bring its own hash functions"],
  [/^Buffer is not defined$/, "$&. Use btoa, atob and TextEncoder"],
];
/** The engine does not say what was not a function. After a request, it is usually one of these mistakes. */
const NOT_A_RESPONSE =
  "not a function. Note that ctx.fetch needs await, and gives text as a string and headers as a plain object";

/** Describes a failure for the caller, with the script's line and with secrets masked. */
export function describeFailure(
  { message, stack }: Thrown,
  file: string,
  { secrets, limits }: WorkerContext,
  hasFetched = false,
): string {
  const said = hasFetched && message === "not a function" ? NOT_A_RESPONSE : String(message);
  const isFull = said === "out of memory" || said === "wasm_malloc failed";
  const rewording = rewordings.find(([pattern]) => pattern.test(said));
  const text = isFull ? limitMessages.memory(limits) : rewording ? said.replace(...rewording) : said;
  const frame = String(stack)
    .split("\n")
    .find((line) => line.includes(`(${file}:`) || line.includes(`at ${file}:`));
  const line = frame && /:(\d+):\d+\)?$/.exec(frame)?.[1];
  return `${shorten(secrets.mask(text), callLimits.messageText)}${line ? ` (${file}:${line})` : ""}`;
}

const MAX_REJECTIONS = 4;

export class Rejections {
  readonly #list: { promise: number; thrown: Thrown | undefined }[] = [];

  /** Records a rejection or its handling. A promise is known by its address, which a freed one may have had too. */
  track(promise: number, reason: JSValueHandle, isHandled: boolean): void {
    const at = this.#list.findLastIndex((known) => known.promise === promise);
    if (isHandled && at >= 0) this.#list.splice(at, 1);
    if (!isHandled && this.#list.length < MAX_REJECTIONS) this.#list.push({ promise, thrown: readError(reason) });
  }

  /** Returns the errors, and clears the list. */
  take(): Thrown[] {
    const errors = this.#list.splice(0).map(({ thrown }) => thrown);
    return errors.filter((thrown) => thrown !== undefined);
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
