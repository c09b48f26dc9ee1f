import { createInterface } from "node:readline";
import { remark } from "./terminal.ts";

export const hasTerminal: boolean = Boolean(process.stdin.isTTY && process.stderr.isTTY);

/** Asks a person for a yes. Anything else, also Ctrl-C or Ctrl-D, is a no. */
export async function confirm(message: string, signal?: AbortSignal): Promise<boolean> {
  remark(message);
  const terminal = createInterface({ input: process.stdin, output: process.stderr, prompt: "Allow? (y/N) ", signal });
  terminal.prompt();
  const { value } = await terminal[Symbol.asyncIterator]().next();
  terminal.close();
  return /^y(es)?$/i.test(String(value).trim());
}
