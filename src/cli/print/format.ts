import type { JsonSchema } from "../../core/json.ts";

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

/** Formats a time of expiry. Returns null for "never", which is stored as a time far in the future. */
export function formatExpiry(time: number): string | null {
  return time > 8e15 ? null : toIsoTime(time);
}

/** Shows a form's fields as a command line would fill them in: `name=… age=…`. */
export function fieldPlaceholders(form: JsonSchema): string {
  return Object.keys(form["properties"] as object)
    .map((name) => `${name}=…`)
    .join(" ");
}
