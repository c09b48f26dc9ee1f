import { keptNotes, type CallSummary, type LoadReport } from "../../console/protocol.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { count } from "../print/words.ts";

export function logReload({ log, catalog }: Runtime, { changed, took, problems, needRestart }: LoadReport): void {
  for (const { origin, message, lines, kept } of problems) {
    const frame = lines.map(({ number, text, isAt }) => `${isAt ? ">" : " "} ${String(number).padStart(4)} | ${text}`);
    log("error", [origin ? `${origin}: ${message}` : message, ...frame, ...(kept ? [keptNotes[kept]] : [])].join("\n"));
  }
  const cause = changed.length > 1 ? `${changed[0]} and ${changed.length - 1} more` : changed[0];
  if (problems.length === 0) log("info", `Reloaded ${cause} in ${took} ms (${count(catalog.tools.size, "tool")})`);
  if (needRestart.length > 0) log("warn", `Restart to apply the config's ${needRestart.join(" and ")}.`);
}

export function logCall({ log }: Runtime, { name, kind, outcome, took = 0, client }: CallSummary): void {
  // A URI can hold a secret.
  log("info", `${kind === "resource" ? "A resource" : name}: ${outcome} in ${Math.round(took)} ms, for ${client}`);
}
