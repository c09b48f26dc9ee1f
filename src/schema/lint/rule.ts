import { targets } from "../../core/target.ts";
import { dialects, type Dialect } from "../dialects.ts";
import { ownPatterns } from "../patterns/json-schema.ts";
import type { Path } from "../values.ts";
import type { SchemaLocation, LintedTool } from "./linted-tool.ts";

/** An `error` means that the target refuses the tool, and a `warning` that it may lose or misread part of it. */
export type Severity = "error" | "warning";

/** What a rule found, and where in the input schema. */
export type Match = readonly [path: Path, problem: string];

/** One rule. It has one check, which sees the whole list, a tool, or each schema within a tool's input. */
export interface Rule {
  readonly id: string;
  readonly summary: string;
  readonly targets: Readonly<Partial<Record<Consumer, Severity>>>;
  /** The evidence for the rule. None was confirmed against a live provider. */
  readonly source: string;
  readonly fix: string;
  readonly list?: (tools: readonly LintedTool[], consumer: Consumer) => Match[];
  readonly tool?: (tool: LintedTool, consumer: Consumer) => Match[];
  readonly location?: (location: SchemaLocation, consumer: Consumer, tool: LintedTool) => Match[];
}

export function errors(...consumers: readonly Consumer[]): Rule["targets"] {
  return Object.fromEntries(consumers.map((consumer) => [consumer, "error"]));
}

export function warnings(...consumers: readonly Consumer[]): Rule["targets"] {
  return Object.fromEntries(consumers.map((consumer) => [consumer, "warning"]));
}

/** Returns one match if the condition holds, and otherwise none. */
export function when(condition: unknown, path: Path, problem: string): Match[] {
  return condition ? [[path, problem]] : [];
}

/** Returns a match for each of a schema's keywords that passes the test. */
export function eachKeyword(
  { schema, path }: SchemaLocation,
  test: (keyword: string) => unknown,
  problem: string,
): Match[] {
  return Object.keys(schema)
    .filter(test)
    .map((keyword) => [[...path, keyword], `"${keyword}" ${problem}`]);
}

/** Returns a match for each of a schema's patterns for which `problemOf` returns a problem. */
export function eachPattern(
  { schema, path }: SchemaLocation,
  problemOf: (pattern: string) => string | undefined,
): Match[] {
  return ownPatterns(schema).flatMap((pattern) => {
    const problem = problemOf(pattern);
    const steps = pattern === schema["pattern"] ? ["pattern"] : ["patternProperties", pattern];
    return when(problem, [...path, ...steps], problem ?? "");
  });
}

export const clients = ["mcp-sdk", "claude-code", "cursor", "vscode", "codex", "gemini-cli", "copilot-studio"] as const;

/** Everything that tools can be judged against: each target of lowering, and the clients. */
export const lintTargets: readonly LintTarget[] = [...targets, ...clients];

/** A provider's dialect or an MCP client, against which `lint` can check tools. */
export type LintTarget = (typeof targets)[number] | (typeof clients)[number];

/** A target with rules of its own. `portable` and `raw` only stand for others. */
export type Consumer = Exclude<LintTarget, "portable" | "raw">;

export const consumers: readonly Consumer[] = lintTargets.filter((target) => target !== "portable" && target !== "raw");

export const providers: readonly Consumer[] = consumers.filter(
  (consumer) => consumer in dialects && consumer !== "flat",
);

/** The consumers that take only a subset of JSON Schema. Their errors are warnings unless they are asked for. */
export const restricted: readonly Consumer[] = [
  "flat",
  "openai-strict",
  "anthropic-strict",
  "gemini-parameters",
  "copilot-studio",
];

const unrestricted = consumers.filter((consumer) => !restricted.includes(consumer));

/** Returns the consumers whose rules apply to a target. */
export function consumersOf(target: LintTarget): readonly Consumer[] {
  if (target === "portable") return unrestricted;
  if (target === "flat") return ["flat", ...unrestricted];
  return [target === "raw" ? "mcp-sdk" : target];
}

/** The dialect of a provider; for a client, that of the provider behind it, or else the portable one. */
export function dialectOf(consumer: Consumer): Dialect {
  if (consumer === "claude-code") return dialects.anthropic;
  return consumer in dialects ? dialects[consumer as keyof typeof dialects] : dialects.portable;
}
