import { inspect } from "node:util";
import type { Logger } from "../core/context.ts";

/** Writes to stderr; `debug` only if TOOLWRIGHT_DEBUG is set. */
export const stderrLogger: Logger = (level, message, data) => {
  if (level === "debug" && !process.env["TOOLWRIGHT_DEBUG"]) return;
  const details = data === undefined ? "" : `${data instanceof Error ? "\n" : " "}${render(data)}`;
  process.stderr.write(`${printable(`${level}: ${message}${details}`).replaceAll("\n", "\n  ")}\n`);
};

/** An error's other properties are left out: HTTP libraries hang whole requests on them, credentials included. */
function render(data: unknown, causes = 4): string {
  if (!(data instanceof Error)) return inspect(data, { breakLength: Infinity, depth: 4 });
  const cause = data.cause instanceof Error && causes > 0 ? `\nCaused by ${render(data.cause, causes - 1)}` : "";
  return `${data.stack ?? String(data)}${cause}`;
}

/** Text from callers and tools must not be able to move a terminal's cursor or recolour it. */
export function printable(text: string): string {
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "\ufffd");
}
