import { messageOf } from "../../core/errors.ts";
import { isRecord, preview, type JsonSchema } from "../../core/json.ts";
import { fromText } from "../../schema/text.ts";
import { schemasAt, typesOf } from "../../schema/tree.ts";
import { UsageError } from "../usage.ts";

/** Checks a command's `key=value` pairs and its `--args`. The function that it gives reads them as a schema's types. */
export function toValues(pairs: readonly string[], json = "{}"): (schema: JsonSchema) => Record<string, unknown> {
  const given = parseObject(json);
  const texts = [...groupPairs(pairs)];
  return (schema) => ({
    ...given,
    ...Object.fromEntries(texts.map(([key, values]) => [key, readValues(schema, key, values)])),
  });
}

function parseObject(json: string): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(json.replace(/^\ufeff/, ""));
  } catch (error) {
    throw new UsageError(`--args is not valid JSON: ${messageOf(error)}. Write it as '{"key": "value"}'.`);
  }
  if (isRecord(value)) return value;
  throw new UsageError(`--args must be a JSON object, not ${preview(value)}.`);
}

function groupPairs(pairs: readonly string[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const pair of pairs) {
    const split = pair.indexOf("=");
    if (pair.startsWith("{")) throw new UsageError("Put --args before arguments that are JSON.");
    if (split < 1)
      throw new UsageError(`The argument ${preview(pair)} is not key=value. Quote a value that has spaces.`);
    const key = pair.slice(0, split);
    groups.set(key, [...(groups.get(key) ?? []), pair.slice(split + 1)]);
  }
  return groups;
}

function readValues(schema: JsonSchema, key: string, texts: readonly string[]): unknown {
  if (texts.length === 1) return fromText(schema, [key], texts[0]!);
  const types = schemasAt(schema, [key]).flatMap(typesOf);
  if (types.length > 0 && !types.includes("array")) throw new UsageError(`"${key}" is given twice, but is not a list.`);
  return texts.map((text, index) => fromText(schema, [key, index], text));
}
