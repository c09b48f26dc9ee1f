import { getOwn } from "../../core/json.ts";
import { unknownTarget } from "../dialects.ts";
import { tokensOf } from "../lower/budget.ts";
import { sizeOf, toPointer, type Path } from "../values.ts";
import { toLintedTool, toolsIn, type LintedTool } from "./linted-tool.ts";
import {
  consumers,
  consumersOf,
  lintTargets,
  restricted,
  type Consumer,
  type LintTarget,
  type Match,
  type Outcome,
  type Rule,
  type Severity,
} from "./rule.ts";
import { rootRules } from "./rules/root.ts";
import { subsetRules } from "./rules/subset.ts";
import { syntaxRules } from "./rules/syntax.ts";
import { listRules, toolRules } from "./rules/tool.ts";

export type { Rule, Severity } from "./rule.ts";
export { lintTargets, type LintTarget } from "./rule.ts";

/** One problem that a target would have with a tool. `tool` is `"*"` for a problem with the whole list. */
export interface Finding {
  readonly tool: string;
  readonly target: LintTarget;
  readonly rule: string;
  readonly severity: Severity;
  /** A JSON Pointer into the input schema; empty for the root, and for what lies outside the schema. */
  readonly path: string;
  /** Describes the problem and how to fix it. */
  readonly message: string;
}

/** The options of `lint`. */
export interface LintOptions {
  /** The targets to check. The default is all of them, and a problem only for a strict mode is then a warning. */
  readonly target?: LintTarget | readonly LintTarget[] | undefined;
  /** The name under which clients know the server. They add it to each tool's name, which can then be too long. */
  readonly server?: string | undefined;
}

export const rules: readonly Rule[] = [...toolRules, ...rootRules, ...syntaxRules, ...subsetRules, ...listRules];

/**
 * Reports what providers and clients would refuse or lose in a list of tools. It takes an array of tools, one tool, a
 * `tools/list` result or its JSON-RPC reply, and throws for anything else. A malformed tool is a finding.
 *
 * @example
 * for (const { tool, severity, message } of lint(tools, { target: "openai" })) {
 *   console.log(`${severity} in ${tool}: ${message}`);
 * }
 */
export function lint(tools: unknown, given: LintOptions | LintOptions["target"] = {}): Finding[] {
  // A target may stand alone, as it does for `lower`.
  const options = (typeof given === "string" || Array.isArray(given) ? { target: given } : given) as LintOptions;
  const asked = [...new Set([options.target ?? []].flat())];
  for (const target of asked) if (!lintTargets.includes(target)) throw unknownTarget(target, lintTargets);
  const lintedTools = Array.from(toolsIn(tools), (tool, index) => toLintedTool(tool, index, options.server ?? ""));

  const report = (tool: string, check: Check): Finding[] =>
    asked.length > 0
      ? asked.flatMap((target) => findingsFor(tool, target, check))
      : consumers.flatMap((consumer) => findingsFor(tool, consumer, check, [consumer]).map(downgradeRestricted));
  return [
    ...lintedTools.flatMap((linted) => report(linted.label, (rule, consumer) => matchesIn(linted, rule, consumer))),
    ...report("*", (rule, consumer) => toMatches(rule.list?.(lintedTools, consumer))),
  ];
}

type Check = (rule: Rule, consumer: Consumer) => readonly Match[];

function matchesIn(linted: LintedTool, { tool, root, location }: Rule, consumer: Consumer): readonly Match[] {
  if (location) return linted.locations.flatMap((at) => toMatches(location(at, consumer, linted), at.path));
  if (root) return linted.locations.length > 0 ? toMatches(root(linted.root, consumer)) : [];
  return toMatches(tool?.(linted, consumer));
}

/** Returns the matches of a check that was given the schema at `base`, with their paths from the root. */
function toMatches(outcome: Outcome, base: Path = []): Match[] {
  if (typeof outcome === "string") return [[outcome, ...base]];
  return (outcome || []).filter((match) => match !== false).map(([problem, ...path]) => [problem, ...base, ...path]);
}

/** Returns the findings for one target. If it stands for several consumers, only the most severe one is reported. */
function findingsFor(tool: string, target: LintTarget, check: Check, applicable = consumersOf(target)): Finding[] {
  const findings: Finding[] = [];
  for (const rule of rules) {
    const reported = new Set<string>();
    for (const severity of ["error", "warning"] as const) {
      for (const consumer of applicable.filter((name) => rule.targets[name] === severity)) {
        const matches = check(rule, consumer).map(([problem, ...path]) => [toPointer(path), problem] as const);
        for (const [path, problem] of matches.filter(([at]) => !reported.has(at))) {
          const prefix =
            applicable.length > 1 && !consumers.every((name) => rule.targets[name]) ? `For ${consumer}: ` : "";
          findings.push({ tool, target, rule: rule.id, severity, path, message: `${prefix}${problem} ${rule.fix}` });
          reported.add(path);
        }
      }
    }
  }
  return findings;
}

function downgradeRestricted(finding: Finding): Finding {
  return restricted.includes(finding.target as Consumer) ? { ...finding, severity: "warning" } : finding;
}

/**
 * Roughly what a tool adds to every request: its name, description and input schema, at four bytes of compact JSON
 * to a token. A schema that is too large to read counts as nothing.
 */
export function estimateTokens(tool: unknown): number {
  const [name, description, schema] = ["name", "description", "inputSchema"].map((field) => {
    const value = getOwn(tool, field);
    return sizeOf(value) === Infinity ? undefined : value;
  });
  return tokensOf({ name, description, input_schema: schema });
}
