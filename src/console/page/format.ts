import { isNever } from "../../core/units.ts";

const units = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
] as const;

export function duration(milliseconds: number): string {
  const [unit, size] = units.find(([, least]) => milliseconds >= least) ?? ["ms", 1];
  const amount = Math.max(milliseconds / size, 0);
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${unit}`;
}

const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** Formats a time of day, with its date unless that is today. */
export function clock(time: number): string {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${date.toLocaleDateString()} `;
  return day + clockFormat.format(date);
}

export function expiry(time: number): string {
  return isNever(time) ? "never expires" : `expires in ${duration(time - Date.now())}`;
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString()} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Formats an outcome or a status, such as `input_required`. */
export function stateInWords(state: string): string {
  return state.replace(/[-_]/g, " ");
}
