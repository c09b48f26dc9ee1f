import { messageOf } from "../../core/errors.ts";
import { preview, type JsonSchema } from "../../core/json.ts";
import { parseExact, repeatsKey } from "../../core/numerals.ts";
import { mayBeSeveral } from "../../schema/repair/readings.ts";
import { fromText, schemasAt, typesOf } from "../../schema/tree.ts";
import { typeOf } from "../../schema/values.ts";
import { withoutBom } from "../../sources/text-file.ts";
import { UsageError } from "../terminal.ts";

/** Converts the values to a schema's types. Text such as `a,b` becomes one item of a list only for a tool that reads. */
type ValuesFor = (schema: JsonSchema, isRead?: boolean) => Record<string, unknown>;

/** Checks a command's `key=value` pairs and its `--args`. */
export function toValues(pairs: readonly string[], json = "{}"): ValuesFor {
  const given = parseObject(json);
  const texts = [...groupPairs(pairs)];
  return (schema, isRead = false) => ({
    ...given,
    ...Object.fromEntries(texts.map(([key, values]) => [key, readValues(schema, key, values, isRead)])),
  });
}

function parseObject(json: string): Record<string, unknown> {
  const text = withoutBom(json);
  let value: unknown;
  try {
    value = parseExact(text);
  } catch (error) {
    throw new UsageError(`--args is not valid JSON: ${messageOf(error)}. Write it as '{"key": "value"}'.`);
  }
  if (repeatsKey(text)) throw new UsageError("--args has one key twice in an object. Give each key once.");
  if (typeOf(value) === "object") return value as Record<string, unknown>;
  throw new UsageError(`--args must be a JSON object, not ${preview(value)}.`);
}

function groupPairs(pairs: readonly string[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const [index, pair] of pairs.entries()) {
    const split = pair.indexOf("=");
    if (pair.startsWith("{")) throw new UsageError("Put --args before arguments that are JSON.");
    // The word is not shown, since it may be a secret that a space has parted from its name.
    if (split < 1) throw new UsageError(`Argument ${index + 1} is not key=value. Quote a value that has spaces.`);
    const key = pair.slice(0, split);
    groups.set(key, [...(groups.get(key) ?? []), pair.slice(split + 1)]);
  }
  return groups;
}

function readValues(schema: JsonSchema, key: string, texts: readonly string[], isRead: boolean): unknown {
  if (texts.length === 1) {
    const text = texts[0]!;
    const value = fromText(schema, [key], text);
    const isWrapped = Array.isArray(value) && value[0] === text;
    // An ambiguous value stays text, so that validation refuses it and asks for a list.
    return isWrapped && !isRead && (text === "" || mayBeSeveral(text)) ? text : value;
  }
  const types = schemasAt(schema, [key]).flatMap(typesOf);
  if (types.length > 0 && !types.includes("array")) throw new UsageError(`"${key}" is given twice, but is not a list.`);
  return texts.map((text, index) => fromText(schema, [key, index], text));
}
