import { createInterface } from "node:readline";
import { SetupError } from "../../core/errors.ts";
import { printNote, UsageError } from "../terminal.ts";

export const hasTerminal: boolean = Boolean(process.stdin.isTTY && process.stderr.isTTY);

/** Asks the user to confirm. Any answer other than yes, including Ctrl-C and Ctrl-D, counts as no. */
export async function confirm(message: string, signal?: AbortSignal): Promise<boolean> {
  printNote(message);
  const terminal = createInterface({ input: process.stdin, output: process.stderr, prompt: "Allow? (y/N) ", signal });
  terminal.prompt();
  const { value } = await terminal[Symbol.asyncIterator]().next();
  terminal.close();
  return /^y(es)?$/i.test(String(value).trim());
}

/** Shows what is to be approved, and throws unless the person, or their `--yes`, approves it. */
export async function requireYes(shown: string, yes = false): Promise<void> {
  if (yes || !hasTerminal) printNote(shown);
  if (yes) return;
  if (!hasTerminal) throw new UsageError("There is no terminal to ask on. Add --yes to approve this call.");
  if (!(await confirm(shown))) throw new SetupError("Not approved.");
}
