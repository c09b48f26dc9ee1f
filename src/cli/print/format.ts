import type { JsonSchema } from "../../core/json.ts";

/** Such as "1 tool" and "1,200 tokens". */
export function count(amount: number, noun: string): string {
  // Not `toLocaleString`, whose first call costs a server's start 10 ms.
  return `${String(amount).replace(/\B(?=(\d{3})+$)/g, ",")} ${noun}${amount === 1 ? "" : "s"}`;
}

/** What stands for a description where there is room for one line. */
export function firstLine(text: string): string {
  return text.trim().split(/\r?\n/)[0]!;
}

export function iso(time: number): string {
  return new Date(time).toISOString();
}

/** Null for what never expires, which is stored as a time far beyond any real one. */
export function expiry(time: number): string | null {
  return time > 8e15 ? null : iso(time);
}

/** A form's fields as a command line would fill them in: `name=… age=…`. */
export function blanksOf(form: JsonSchema): string {
  return Object.keys(form["properties"] as object)
    .map((name) => `${name}=…`)
    .join(" ");
}
