import type { JSValueHandle } from "quickjs-wasi";
import { exceeded } from "../limits.ts";
import type { Ending } from "../protocol.ts";
import { shorten, type Surroundings } from "./services.ts";

/** What the engine says, where that would not tell an author what to do. */
const clearer: ReadonlyMap<string, string> = new Map([
  ["eval is not supported", "Code generation is off: eval() and new Function() are not allowed"],
  ["fetch is not defined", "fetch is not defined. Use ctx.fetch"],
  ["require is not defined", "require is not defined. An action cannot import anything"],
]);

/** A failure as its caller is told of it: with the script's line, and without secrets. */
export function describeFailure(
  { message, stack }: { message: unknown; stack?: unknown },
  file: string,
  { secrets, limits }: Surroundings,
): Extract<Ending, { kind: "failed" }> {
  const said = String(message);
  const isFull = said === "out of memory" || said === "wasm_malloc failed";
  const text = isFull ? exceeded.memory(limits) : (clearer.get(said) ?? said);
  const frame = String(stack)
    .split("\n")
    .find((line) => line.includes(`(${file}:`) || line.includes(`at ${file}:`));
  const line = frame && /:(\d+):\d+\)?$/.exec(frame)?.[1];
  return { kind: "failed", message: `${shorten(secrets.mask(text))}${line ? ` (${file}:${line})` : ""}` };
}

/** Reading a field can run the script's code, and so can fail. */
export function readError(error: JSValueHandle): { message: string; stack: string } | undefined {
  const read = (name: string): string => error.getProp(name).consume(String);
  try {
    return error.isError ? { message: read("message"), stack: read("stack") } : undefined;
  } catch {
    return undefined;
  }
}
