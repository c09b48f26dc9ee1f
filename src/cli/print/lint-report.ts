import { printable } from "../../core/text.ts";
import { estimateTokens, type Finding } from "../../schema/lint/index.ts";
import { labelOf } from "../../schema/lint/subject.ts";
import { paint, print } from "../terminal.ts";
import { count } from "./words.ts";

/** Prints each tool with its cost and findings. A finding that several targets share is printed once. */
export function printReport(listed: readonly unknown[], findings: readonly Finding[]): void {
  const tools = listed.map((tool, index) => ({ label: labelOf(tool, index), cost: estimateTokens(tool) }));
  const byTool = new Map<string, Map<string, Finding[]>>(tools.map(({ label }) => [label, new Map()]));
  for (const finding of findings) {
    const { tool, severity, rule, path, message } = finding;
    const groups = byTool.get(tool) ?? new Map<string, Finding[]>();
    const key = JSON.stringify([severity, rule, path, message]);
    byTool.set(tool, groups.set(key, [...(groups.get(key) ?? []), finding]));
  }

  const costs = new Map(tools.map(({ label, cost }) => [label, cost]));
  const counts = { error: 0, warning: 0 };
  for (const [label, groups] of byTool) {
    const cost = costs.has(label) ? paint("dim", `  ~${count(costs.get(label)!, "token")}`) : "";
    print(`${paint("bold", label === "*" ? "The whole list" : printable(label))}${cost}`);
    // The keys begin with the severity, so errors come first.
    for (const [, same] of [...groups].toSorted(([a], [b]) => a.localeCompare(b))) {
      const { severity, rule, path, message } = same[0]!;
      const where = `${rule}${path && ` at ${path}`} (${same.map(({ target }) => target).join(", ")})`;
      print(`  ${paint(severity === "error" ? "red" : "yellow", severity.padEnd(7))}  ${printable(where)}`);
      print(`           ${printable(message)}`);
      counts[severity]++;
    }
  }
  const total = tools.reduce((sum, { cost }) => sum + cost, 0);
  const summary = [
    count(tools.length, "tool"),
    `~${count(total, "token")}`,
    count(counts.error, "error"),
    count(counts.warning, "warning"),
  ];
  print(`\n${summary.join(", ")}`);
}
