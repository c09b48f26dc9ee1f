import type { ContentBlock, ToolResult } from "../../core/content.ts";
import type { Progress } from "../../core/context.ts";
import { isFileLink } from "../../core/file.ts";
import { printable } from "../../core/text.ts";
import { print, printNote } from "../terminal.ts";

/** Prints a tool's result. A failed result goes to stderr. */
export function printResult({ content, isError }: ToolResult): void {
  // The text before a file's link has its path already.
  for (const text of content.filter((block) => !isFileLink(block)).map(describeBlock)) {
    if (isError) printNote(text);
    else print(process.stdout.isTTY ? printable(text) : text);
  }
}

export function describeBlock(block: ContentBlock): string {
  const binary = (label: string, base64: string): string =>
    `[${label}, ${Buffer.byteLength(base64, "base64")} bytes; --json prints the data]`;
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return `[link to ${block.uri}]`;
    case "resource":
      return "text" in block.resource ? block.resource.text : binary(block.resource.uri, block.resource.blob);
    default:
      return binary(block.mimeType, block.data);
  }
}

const CELLS = 24;

/** Shows a call's progress on stderr. A terminal gets one line that is redrawn, and anything else a line for each update. */
export class ProgressBar {
  #latest: Progress = {};
  #isDrawn = false;

  show({ percent, message }: Progress): void {
    if (percent === undefined && message === undefined) return;
    const figure = (known: number | undefined): string =>
      known === undefined ? "…" : `${Math.round(known)}%`.padStart(4);
    const { stderr } = process;
    if (!stderr.isTTY || process.env["TERM"] === "dumb")
      return printNote([figure(percent), message].filter(Boolean).join(" "));

    const latest = { percent: percent ?? this.#latest.percent, message: message ?? this.#latest.message };
    this.#latest = latest;
    const filled = Math.round(((latest.percent ?? 0) / 100) * CELLS);
    const bar = latest.percent === undefined ? "" : `${"█".repeat(filled)}${"░".repeat(CELLS - filled)} `;
    const line = `${bar}${figure(latest.percent)} ${printable(latest.message ?? "").replace(/\s+/g, " ")}`;
    // Wrapping is turned off, so that a long message stays on one line. The cursor goes back, so that a log line overwrites it.
    stderr.write(`\r\x1b[K\x1b[?7l${line}\x1b[?7h\r`);
    this.#isDrawn = true;
  }

  clear(): void {
    if (this.#isDrawn) process.stderr.write("\r\x1b[K");
    this.#isDrawn = false;
  }
}
