// JSON has no bigint and no date. This file says how each is listed, and how it is read from what a caller sends.
import type { z } from "zod";
import type { JsonSchema } from "../../core/json.ts";

/** Converting between digits and a bigint takes more than linear time. */
const MAX_DIGITS = 10_000;

const ISO_DATE = /^(\d{4})-(\d\d)-(\d\d)/;
/** What may follow the day: nothing, or a time with its zone. */
const ISO_TIME = /^(?:[T ](\d\d:\d\d(?::\d\d)?)(\.\d+)?(?:Z|([+-]\d\d)(?::?(\d\d))?))?$/i;

const formatRanges: Readonly<Record<string, readonly [bigint, bigint]>> = {
  int64: [-(2n ** 63n), 2n ** 63n - 1n],
  uint64: [0n, 2n ** 64n - 1n],
};

/** The definitions of a schema's checks. A format such as `z.int64()` is a check of its own. */
export function checksOf({ _zod: { def } }: z.core.$ZodType): z.core.$ZodChecks["_zod"]["def"][] {
  const attached = (def.checks ?? []).map((check) => check._zod.def);
  return ("check" in def ? [def, ...attached] : attached) as z.core.$ZodChecks["_zod"]["def"][];
}

/** A bigint as a result carries it: a number where that is exact, and otherwise its digits. */
export function bigintToJson(value: bigint): number | string {
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

/** Lists a bigint as text or an integer. Text comes first, because only text reaches every client exactly. */
export function listBigint(schema: z.core.$ZodType, isInput: boolean): { json: JsonSchema; note: string } {
  const lows: bigint[] = [];
  const highs: bigint[] = [];
  const notes: string[] = [];
  for (const check of checksOf(schema)) {
    if (check.check === "greater_than") lows.push(BigInt(check.value as bigint) + (check.inclusive ? 0n : 1n));
    if (check.check === "less_than") highs.push(BigInt(check.value as bigint) - (check.inclusive ? 0n : 1n));
    if (check.check === "multiple_of") notes.push(`A multiple of ${check.value}.`);
    if (check.check === "bigint_format") {
      const [low, high] = formatRanges[check.format!]!;
      lows.push(low);
      highs.push(high);
    }
  }
  const min = lows.toSorted(compare).at(-1);
  const max = highs.toSorted(compare).at(0);

  const pattern = min !== undefined && min >= 0n ? "^[0-9]+$" : "^-?[0-9]+$";
  const text = { type: "string", pattern, ...(isInput && { maxLength: MAX_DIGITS }) };
  const integer: Record<string, unknown> = { type: "integer" };
  // A larger bound would be rounded, so only the note gives it.
  if (min !== undefined && Number.isSafeInteger(Number(min))) integer["minimum"] = Number(min);
  if (max !== undefined && Number.isSafeInteger(Number(max))) integer["maximum"] = Number(max);
  const range = `${min === undefined ? "" : ` from ${min}`}${max === undefined ? "" : ` up to ${max}`}`;
  const note = [`An integer${range}, written as a string of digits if it is above 2^53.`, ...notes].join(" ");
  return { json: { anyOf: [text, integer] }, note };
}

function compare(a: bigint, b: bigint): number {
  return Number(a - b);
}

export function listDate(schema: z.core.$ZodType): { json: JsonSchema; note: string } {
  const notes: string[] = [];
  for (const check of checksOf(schema)) {
    if (check.check !== "greater_than" && check.check !== "less_than") continue;
    const wording = check.check === "greater_than" ? ["After", "Not before"] : ["Before", "Not after"];
    notes.push(`${wording[Number(check.inclusive)]} ${new Date(check.value as Date).toISOString()}.`);
  }
  return { json: { type: "string", format: "date-time" }, note: notes.join(" ") };
}

/** The bigint that a value spells exactly, or undefined. */
export function readBigint(value: unknown): bigint | undefined {
  if (typeof value === "bigint") return value;
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : undefined;
  const isDigits = typeof value === "string" && value.length <= MAX_DIGITS && /^-?\d+$/.test(value);
  return isDigits ? BigInt(value) : undefined;
}

/** The moment that ISO 8601 text names, or undefined. A day alone starts in UTC, and a time needs its zone. */
export function readDate(value: unknown): Date | undefined {
  if (value instanceof Date) return value;
  if (typeof value !== "string" || !startsWithRealDay(value)) return undefined;
  const match = ISO_TIME.exec(value.slice(10));
  if (!match) return undefined;
  const [, time = "00:00", fraction = "", hours = "+00", minutes = "00"] = match;
  const date = new Date(`${value.slice(0, 10)}T${time}${fraction.slice(0, 4)}${hours}:${minutes}`);
  return Number.isNaN(date.getTime()) ? undefined : date;
}

/** `new Date()` reads February 30 as a day in March. */
export function startsWithImpossibleDay(value: unknown): boolean {
  return typeof value === "string" && ISO_DATE.test(value) && !startsWithRealDay(value);
}

function startsWithRealDay(text: string): boolean {
  const [day, , , number] = ISO_DATE.exec(text) ?? [];
  return day !== undefined && new Date(day).getUTCDate() === Number(number);
}
