// The patterns that a JSON Schema holds, in `pattern` and as the keys of `patternProperties`.
import { SetupError } from "../../core/errors.ts";
import { isRecord, preview, type JsonSchema } from "../../core/json.ts";
import { bundle, type Bundle } from "../bundle.ts";
import { subschemas } from "../keywords.ts";
import { matcherFor } from "./matcher.ts";
import { isValid } from "./syntax.ts";

const foreignAnchors: Readonly<Record<string, string>> = { "\\A": "^", "\\z": "$", "\\Z": "$" };

/** Reads a pattern, in Unicode mode if it can be. Throws a `SyntaxError` if JavaScript cannot read it at all. */
export function toRegExp(pattern: string): RegExp {
  if (isValid(pattern, "u")) return new RegExp(pattern, "u");
  const respelled = pattern.replace(/\\[dsw]-|\\./gis, respell);
  return new RegExp(respelled, isValid(respelled, "u") ? "u" : "");
}

/** Patterns written for other languages often have `\A`, `\_` or `[\w-.]`, all of which Unicode mode refuses. */
function respell(escape: string): string {
  if (escape.length === 3) return `${escape.slice(0, 2)}\\x2d`;
  if (/^\\[ -/:-@[-`{-~]/.test(escape)) return `\\x${escape.charCodeAt(1).toString(16)}`;
  return foreignAnchors[escape] ?? escape;
}

/** Whether a pattern is in another language's syntax, which a client would refuse or would read differently. */
export function isForeign(pattern: string): boolean {
  const escapes = pattern.match(/\\./gs) ?? [];
  return escapes.some((escape) => escape in foreignAnchors) || syntaxFault(pattern) !== undefined;
}

/** The patterns of one schema, without those of its children. */
export function ownPatterns({ pattern, patternProperties }: JsonSchema): string[] {
  const keys = isRecord(patternProperties) ? Object.keys(patternProperties) : [];
  return typeof pattern === "string" ? [pattern, ...keys] : keys;
}

/** Returns every pattern that a schema enforces, at any depth. */
export function patternsIn({ root, definitions }: Bundle): Set<string> {
  const nodes = new Set<JsonSchema>([root, ...definitions.values()]);
  for (const node of nodes) {
    for (const [, child] of subschemas(node)) if (typeof child === "object") nodes.add(child);
  }
  return new Set([...nodes].flatMap(ownPatterns));
}

/** Why JavaScript cannot read a pattern, as a sentence. Undefined if it can. */
export function syntaxFault(pattern: string): string | undefined {
  try {
    toRegExp(pattern);
    return undefined;
  } catch (error) {
    const reason = String(error).split(": ").at(-1)!.toLowerCase();
    return `The pattern ${preview(pattern)} is not a JavaScript regular expression: ${reason}.`;
  }
}

/** Why a readable pattern cannot be matched in linear time, as a sentence. Undefined if it can. */
export function speedFault(pattern: string): string | undefined {
  const fault = syntaxFault(pattern) === undefined ? matcherFor(toRegExp(pattern)).fault : undefined;
  return fault && `The pattern ${preview(pattern)} cannot be matched in linear time, because ${fault}.`;
}

/** Refuses a schema from an untrusted source if a value could make one of its patterns hold up the server. */
export function assertLinearPatterns(schema: JsonSchema): void {
  for (const pattern of patternsIn(bundle(schema))) {
    const fault = speedFault(pattern);
    if (fault) throw new SetupError(`${fault} Rewrite it, or check the value in the tool's code.`);
  }
}

/** Why a pattern of another server's is left for that server to check, as a sentence. Undefined if it is checked here. */
function relayFault(pattern: string): string | undefined {
  const fault = syntaxFault(pattern) ?? speedFault(pattern);
  if (fault !== undefined || toRegExp(pattern).unicode) return fault;
  return `The pattern ${preview(pattern)} has syntax that languages read in different ways.`;
}

/** Makes a test for another server's pattern. It gives undefined for a text that only that server can judge. */
export function relayedTest(pattern: string): (text: string) => boolean | undefined {
  if (relayFault(pattern) !== undefined) return () => undefined;
  const { test } = matcherFor(toRegExp(pattern));
  // In Python, Rust and .NET these classes take in all of Unicode, and in JavaScript only ASCII.
  if (!/\\[bdw]/i.test(pattern)) return test;
  return (text) => (/[^\0-\x7F]/.test(text) ? undefined : test(text));
}
