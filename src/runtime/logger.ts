import { inspect } from "node:util";
import type { Logger } from "../core/context.ts";
import { printable } from "../core/printable.ts";

/** Writes to stderr; `debug` only if TOOLWRIGHT_DEBUG is set. */
export const stderrLogger: Logger = (level, message, data) => {
  if (level === "debug" && !process.env["TOOLWRIGHT_DEBUG"]) return;
  const details = data === undefined ? "" : `${data instanceof Error ? "\n" : " "}${render(data)}`;
  process.stderr.write(`${printable(`${level}: ${message}${details}`).replaceAll("\n", "\n  ")}\n`);
};

/** An error's other properties are left out: HTTP libraries hang whole requests on them, credentials included. */
export function render(data: unknown, causes = 4): string {
  if (!(data instanceof Error)) return inspect(replaceErrors(data, String), { breakLength: Infinity, depth: 4 });
  const cause = data.cause instanceof Error && causes > 0 ? `\nCaused by ${render(data.cause, causes - 1)}` : "";
  return `${data.stack ?? String(data)}${cause}`;
}

/** Log data with each error in it replaced, at any depth that is shown. */
export function replaceErrors(data: unknown, replace: (error: Error) => string, depth = 5): unknown {
  if (data instanceof Error) return replace(data);
  if (typeof data !== "object" || data === null || data instanceof Date || data instanceof URL) return data;
  if (depth === 0 || ArrayBuffer.isView(data)) return "…";
  const inner = (item: unknown): unknown => replaceErrors(item, replace, depth - 1);
  if (Array.isArray(data) || data instanceof Set || data instanceof Map)
    return Array.from(data as Iterable<unknown>, inner);
  return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, inner(item)]));
}
