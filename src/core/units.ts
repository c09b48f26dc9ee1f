import { preview } from "./json.ts";

const units = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;
const words = { millisecond: "ms", second: "s", sec: "s", minute: "m", min: "m", hour: "h", day: "d" } as const;

type Word = keyof typeof words;

/** A number of milliseconds, or a number and a unit, such as "500ms", "30s", "5m", "2h", "3d" or "3 days". */
export type Duration = number | `${number}${"" | " "}${keyof typeof units | Word | `${Word}s`}`;

export const DURATION = 'milliseconds, or a number and a unit such as "30s", "5m", "2h" or "3d"';

/** Whether a time of expiry stands for "never", which is stored as a time too late for a `Date`. */
export function isNever(time: number): boolean {
  return time > 8e15;
}

/** Returns a duration in milliseconds, or undefined if `value` is not a duration. */
export function readDuration(value: unknown): number | undefined {
  if (typeof value === "number") return value >= 0 ? value : undefined;
  const [, amount, name = ""] = (typeof value === "string" && /^(\d+(?:\.\d+)?) ?([a-z]+)$/.exec(value)) || [];
  const unit = Object.entries(words).find(([word, short]) => [short, word, `${word}s`].includes(name))?.[1];
  return unit && Number(amount) * units[unit];
}

/** Returns a duration in milliseconds. Throws if `value` is not a duration, with `what` as its name in the message. */
export function toMilliseconds(what: string, value: unknown): number {
  const milliseconds = readDuration(value);
  if (milliseconds === undefined) throw new TypeError(`${what} must be ${DURATION}, not ${preview(value)}.`);
  return milliseconds;
}

/** Formats a duration in the largest unit that fits, such as "1.5 h". */
export function inUnits(milliseconds: number): string {
  const [unit, size] = Object.entries(units).findLast(([, length]) => milliseconds >= length) ?? ["ms", 1];
  return `${Number((milliseconds / size).toFixed(unit === "ms" ? 0 : 1))} ${unit === "m" ? "min" : unit}`;
}

const sizeUnits = { B: 1, KB: 2 ** 10, MB: 2 ** 20, GB: 2 ** 30, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 } as const;

/** A number of bytes, or a number and a unit, such as "64KB" or "256MB". A KB is 1,024 bytes, the same as a KiB. */
export type Size = number | `${number}${"" | " "}${keyof typeof sizeUnits}`;

export const SIZE = 'bytes, or a number and a unit such as "64KB" or "256MB"';

/** Returns a size in bytes, or undefined if `value` is not a size. */
export function readSize(value: unknown): number | undefined {
  if (typeof value === "number") return value >= 0 ? value : undefined;
  const [, amount, name = ""] = (typeof value === "string" && /^(\d+(?:\.\d+)?) ?([a-z]+)$/i.exec(value)) || [];
  const unit = Object.entries(sizeUnits).find(([known]) => known.toLowerCase() === name.toLowerCase());
  return unit && Math.ceil(Number(amount) * unit[1]);
}
