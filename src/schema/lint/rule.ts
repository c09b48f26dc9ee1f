import type { JsonSchema } from "../../core/json.ts";
import { targets } from "../../core/target.ts";
import { dialects, type Dialect } from "../dialects.ts";
import { ownPatterns } from "../patterns/json-schema.ts";
import type { Path } from "../values.ts";
import type { LintedTool, SchemaLocation } from "./linted-tool.ts";

/** An `error` means that the target refuses the tool, and a `warning` that it may lose or misread part of it. */
export type Severity = "error" | "warning";

/** What a rule found, with the steps to it from the schema that the rule was given. */
export type Match = readonly [problem: string, ...path: Path];

/** What a check returns: its matches, one problem with the schema or tool as a whole, or nothing. */
export type Outcome = readonly (Match | false)[] | string | false | undefined;

/** One rule. It has one check, which sees the whole list, a tool, its input schema, or each schema within that. */
export interface Rule {
  readonly id: string;
  readonly summary: string;
  readonly targets: Readonly<Partial<Record<Consumer, Severity>>>;
  /** The evidence for the rule. None was confirmed against a live provider. */
  readonly source: string;
  readonly fix: string;
  readonly list?: (tools: readonly LintedTool[], consumer: Consumer) => Outcome;
  readonly tool?: (tool: LintedTool, consumer: Consumer) => Outcome;
  readonly root?: (schema: JsonSchema, consumer: Consumer) => Outcome;
  readonly location?: (location: SchemaLocation, consumer: Consumer, tool: LintedTool) => Outcome;
}

export function errors(...consumers: readonly Consumer[]): Rule["targets"] {
  return Object.fromEntries(consumers.map((consumer) => [consumer, "error"]));
}

export function warnings(...consumers: readonly Consumer[]): Rule["targets"] {
  return Object.fromEntries(consumers.map((consumer) => [consumer, "warning"]));
}

/** Returns a match for each of a schema's keywords that passes the test. */
export function eachKeyword(schema: JsonSchema, test: (keyword: string) => boolean, problem: string): Outcome {
  return Object.keys(schema).map((keyword) => test(keyword) && [`"${keyword}" ${problem}`, keyword]);
}

/** Returns a match for each of a schema's patterns for which `problemOf` returns a problem. */
export function eachPattern(schema: JsonSchema, problemOf: (pattern: string) => string | undefined): Outcome {
  return ownPatterns(schema).map((pattern) => {
    const problem = problemOf(pattern);
    const steps = pattern === schema["pattern"] ? ["pattern"] : ["patternProperties", pattern];
    return problem !== undefined && [problem, ...steps];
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
export const restricted: readonly Consumer[] = consumers.filter(
  (name) => name === "copilot-studio" || dialectOf(name).typed,
);

/** The providers in their ordinary modes, and the clients that take any schema. */
export const unrestricted: readonly Consumer[] = consumers.filter((consumer) => !restricted.includes(consumer));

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
