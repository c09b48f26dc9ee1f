/** Such as "1 tool" and "1,200 tokens". */
export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

/** What stands for a description where there is room for one line. */
export function firstLine(text: string): string {
  return text.trim().split(/\r?\n/)[0]!;
}

export function iso(time: number): string {
  return new Date(time).toISOString();
}
