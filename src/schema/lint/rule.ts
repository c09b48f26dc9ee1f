import { ownPatterns } from "../patterns/json-schema.ts";
import type { Path } from "../values.ts";
import type { Place, Subject } from "./subject.ts";
import type { Consumer } from "./targets.ts";

export type Severity = "error" | "warning";

/** What a rule found, and where in the input schema. */
export type Hit = readonly [path: Path, problem: string];

/** One rule. It has one check, which sees the whole list, a tool, or each schema within a tool's input. */
export interface Rule {
  readonly id: string;
  /** What it reports. */
  readonly summary: string;
  readonly targets: Readonly<Partial<Record<Consumer, Severity>>>;
  /** What the rule rests on. None was confirmed against a live provider. */
  readonly source: string;
  readonly fix: string;
  readonly list?: (tools: readonly Subject[], consumer: Consumer) => Hit[];
  readonly tool?: (tool: Subject, consumer: Consumer) => Hit[];
  readonly place?: (place: Place, consumer: Consumer, tool: Subject) => Hit[];
}

export function errors(...consumers: readonly Consumer[]): Rule["targets"] {
  return Object.fromEntries(consumers.map((consumer) => [consumer, "error"]));
}

export function warnings(...consumers: readonly Consumer[]): Rule["targets"] {
  return Object.fromEntries(consumers.map((consumer) => [consumer, "warning"]));
}

/** One hit if the condition holds, and otherwise none. */
export function when(condition: unknown, path: Path, problem: string): Hit[] {
  return condition ? [[path, problem]] : [];
}

/** A hit for each keyword at a place that passes the test. */
export function eachKeyword({ schema, path }: Place, test: (keyword: string) => unknown, problem: string): Hit[] {
  return Object.keys(schema)
    .filter(test)
    .map((keyword) => [[...path, keyword], `"${keyword}" ${problem}`]);
}

/** A hit for each pattern at a place for which `problemOf` gives a problem. */
export function eachPattern({ schema, path }: Place, problemOf: (pattern: string) => string | undefined): Hit[] {
  return ownPatterns(schema).flatMap((pattern) => {
    const problem = problemOf(pattern);
    const steps = pattern === schema["pattern"] ? ["pattern"] : ["patternProperties", pattern];
    return when(problem, [...path, ...steps], problem ?? "");
  });
}
