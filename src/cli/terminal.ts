import { styleText } from "node:util";
import type { JsonSchema } from "../core/json.ts";
import { stringifyExact } from "../core/numerals.ts";
import type { Problem } from "../core/source.ts";
import { printable, shorten } from "../core/text.ts";
import { isNever } from "../core/units.ts";

type Style = "bold" | "dim" | "red" | "green" | "yellow";

// The method is saved now, because commands that run tools redirect `process.stdout` to stderr.
const writeOut = process.stdout.write.bind(process.stdout);
process.stdout.on("error", () => {});

/** Colours the text on a terminal, unless NO_COLOR is set. */
export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  const isColoured = stream.isTTY && !process.env["NO_COLOR"] && process.env["TERM"] !== "dumb";
  return isColoured ? styleText(style, text) : text;
}

/** Prints a result on stdout. */
export function print(text: string): void {
  writeOut(text.endsWith("\n") ? text : `${text}\n`);
}

export function printJson(value: unknown): void {
  print(stringifyExact(value, 2));
}

/** Prints a diagnostic on stderr. */
export function printNote(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function warn(message: string): void {
  process.stderr.write(`${paint("yellow", "warn:", process.stderr)} ${printable(message)}\n`);
}

export function printError(message: string): void {
  process.stderr.write(`${paint("red", "error:", process.stderr)} ${printable(message)}\n`);
}

/** A row of headings, followed by the rows of data. */
type Table = readonly (readonly string[])[];

/** Prints the tables that have data, with an empty line between them. */
export function printTables(...tables: Table[]): void {
  for (const [index, table] of tables.filter((rows) => rows.length > 1).entries()) {
    if (index > 0) print("");
    printTable(table);
  }
}

/** Prints aligned columns. On a terminal, the last is cut to fit. */
export function printTable(rows: Table): void {
  const cells = rows.map((row) => row.map((cell) => printable(cell).replace(/\s+/g, " ").trim()));
  const widths = cells[0]!.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]!.length), 0));
  const room = process.stdout.columns || Infinity;
  for (const [index, row] of cells.entries()) {
    const start = row
      .slice(0, -1)
      .map((cell, column) => cell.padEnd(widths[column]! + 2))
      .join("");
    const fits = Math.max(room - start.length, 24);
    const last = row.at(-1)!;
    const line = `${start}${last.length > fits ? shorten(last, fits - 1) : last}`.trimEnd();
    print(index === 0 ? paint("bold", line) : line);
  }
}

/** Resolves when all output has left the process. */
export async function flush(): Promise<void> {
  await new Promise((resolve) => writeOut("", resolve));
  await new Promise((resolve) => process.stderr.write("", resolve));
}

/** The command line itself is wrong. The process exits with 2. */
export class UsageError extends Error {
  override name = "UsageError";
}

/** Prints each problem with its origin, and returns whether there were any. */
export function reportProblems(problems: readonly Problem[]): boolean {
  for (const { origin, message } of problems) printError(`${origin}: ${message}`);
  return problems.length > 0;
}

/** Prints the problems. If there are any, it sets the exit code to 1 and returns true. */
export function failOnProblems(problems: readonly Problem[]): boolean {
  if (problems.length > 0) process.exitCode = 1;
  return reportProblems(problems);
}

/** Formats an amount with its noun, such as "1 tool" or "1,200 tokens". */
export function plural(amount: number, noun: string): string {
  // `toLocaleString` is avoided, because its first call adds 10 ms to a server's start.
  return `${String(amount).replace(/\B(?=(\d{3})+$)/g, ",")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function firstLine(text: string): string {
  return text.trim().split(/\r?\n/)[0]!;
}

export function toIsoTime(time: number): string {
  return new Date(time).toISOString();
}

/** Formats a time of expiry. Returns null for "never". */
export function formatExpiry(time: number): string | null {
  return isNever(time) ? null : toIsoTime(time);
}

/** Shows a form's fields as a command line would fill them in: `name=… age=…`. */
export function fieldPlaceholders(form: JsonSchema): string {
  return Object.keys(form["properties"] as object)
    .map((name) => `${name}=…`)
    .join(" ");
}
