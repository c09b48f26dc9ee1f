// The report of `toolwright lint`: which findings it shows by default, and how it prints them.
import type { Target } from "../../core/target.ts";
import { printable } from "../../core/text.ts";
import { estimateTokens, type Finding } from "../../schema/lint/index.ts";
import { labelOf } from "../../schema/lint/linted-tool.ts";
import { restricted, unrestricted } from "../../schema/lint/rule.ts";
import { addToGroup } from "../../schema/values.ts";
import { paint, plural, print } from "../terminal.ts";

/**
 * The rules that a correct tool breaks too. It has bounds and formats that some client ignores, its schema library adds
 * keywords to the root, and it needs every hint only if it is submitted to ChatGPT's directory.
 */
const ADVISORY_RULES = ["keyword-ignored", "root-keywords", "view-hints"];

/** Leaves out what needs no change to a tool: advisory rules, and problems only for restricted modes other than `served`. */
export function withoutAdvice(findings: readonly Finding[], served: Target | undefined): Finding[] {
  const isUnusedMode = (target: string): boolean => target !== served && restricted.some((mode) => mode === target);
  const needsChange = ({ rule, target }: Finding): boolean => !ADVISORY_RULES.includes(rule) && !isUnusedMode(target);
  return groupFindings(findings)
    .filter((group) => group.some(needsChange))
    .flat();
}

/** Counts the findings, where one that several targets share counts once. */
export function countFindings(findings: readonly Finding[]): number {
  return groupFindings(findings).length;
}

/** Groups the findings that different targets have for the same rule at the same place. */
function groupFindings(findings: readonly Finding[]): Finding[][] {
  const groups = new Map<string, Finding[]>();
  // A rule can report several problems at one place, such as two blocked origins in a view. Each gets its own group.
  const seen = new Map<string, number>();
  for (const finding of findings) {
    const place = JSON.stringify([finding.tool, finding.rule, finding.path]);
    const position = seen.get(place + finding.target) ?? 0;
    seen.set(place + finding.target, position + 1);
    addToGroup(groups, place + position, finding);
  }
  return [...groups.values()];
}

/** Prints each tool with its cost and its findings, the errors first, and then the totals. */
export function printReport(listed: readonly unknown[], findings: readonly Finding[]): void {
  const tools = listed.map((tool, index) => ({ label: labelOf(tool, index), cost: estimateTokens(tool) }));
  const groups = groupFindings(findings);
  const errors = groups.filter(hasError);
  const warnings = groups.filter((group) => !hasError(group));
  const byTool = new Map<string, Finding[][]>(tools.map(({ label }) => [label, []]));
  for (const group of [...errors, ...warnings]) addToGroup(byTool, group[0]!.tool, group);

  const costs = new Map(tools.map(({ label, cost }) => [label, cost]));
  for (const [label, toolGroups] of byTool) {
    const cost = costs.has(label) ? paint("dim", `  ~${plural(costs.get(label)!, "token")}`) : "";
    print(`${paint("bold", label === "*" ? "The whole list" : printable(label))}${cost}`);
    for (const group of toolGroups) printGroup(group);
  }
  const total = tools.reduce((sum, { cost }) => sum + cost, 0);
  const size = `${plural(tools.length, "tool")}, ~${plural(total, "token")}`;
  print(`\n${size}, ${plural(errors.length, "error")}, ${plural(warnings.length, "warning")}`);
}

function hasError(group: readonly Finding[]): boolean {
  return group.some(({ severity }) => severity === "error");
}

function printGroup(group: readonly Finding[]): void {
  const { rule, path } = group[0]!;
  const label = hasError(group) ? paint("red", "error  ") : paint("yellow", "warning");
  print(`  ${label}  ${printable(`${rule}${path && ` at ${path}`} (${describeTargets(group)})`)}`);

  // Targets can differ in their limits, and so in their messages.
  const byMessage = new Map<string, Finding[]>();
  for (const finding of group) addToGroup(byMessage, finding.message, finding);
  for (const [message, same] of byMessage)
    print(`           ${printable(byMessage.size > 1 ? `${targetsOf(same)}: ${message}` : message)}`);
}

function describeTargets(group: readonly Finding[]): string {
  const errors = group.filter(({ severity }) => severity === "error");
  const warnings = group.filter(({ severity }) => severity === "warning");
  const main = errors.length > 0 ? errors : warnings;
  if (unrestricted.every((consumer) => main.some(({ target }) => target === consumer))) return "all targets";
  if (errors.length === 0 || warnings.length === 0) return targetsOf(group);
  return `${targetsOf(errors)}; a warning for ${targetsOf(warnings)}`;
}

function targetsOf(findings: readonly Finding[]): string {
  return findings.map(({ target }) => target).join(", ");
}
