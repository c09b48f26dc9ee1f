import { keptNotes, type CallSummary, type LoadReport } from "../../console/protocol.ts";
import { printable } from "../../core/printable.ts";
import type { Catalogue } from "../../runtime/catalogue.ts";
import { complain, paint, remark } from "../terminal.ts";

export function countTools({ tools }: Catalogue): string {
  return `${tools.size} ${tools.size === 1 ? "tool" : "tools"}`;
}

export function printReload({ changed, took, problems, needRestart }: LoadReport, catalogue: Catalogue): void {
  const cause = changed.length > 1 ? `${changed[0]} and ${changed.length - 1} more` : changed[0];
  for (const { origin, message, lines, kept } of problems) {
    complain(origin ? `${origin}: ${message}` : message);
    for (const { number, text, isAt } of lines)
      line(isAt ? "bold" : "dim", `${isAt ? ">" : " "} ${String(number).padStart(4)} | ${text}`);
    if (kept) remark(keptNotes[kept]);
  }
  if (problems.length === 0) line("green", "Reloaded", `${cause} in ${took} ms (${countTools(catalogue)})`);
  if (needRestart.length > 0) line("yellow", `Restart to apply the config's ${needRestart.join(" and ")}.`);
}

export function printCall({ name, kind, outcome, took, client }: CallSummary): void {
  // A URI can hold a secret.
  line("dim", `${kind === "resource" ? "A resource" : name}: ${outcome} in ${Math.round(took ?? 0)} ms, for ${client}`);
}

function line(style: Parameters<typeof paint>[0], painted: string, rest?: string): void {
  process.stderr.write(`${paint(style, printable(painted), process.stderr)}${rest ? ` ${printable(rest)}` : ""}\n`);
}
