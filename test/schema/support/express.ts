import { isRecord } from "../../../src/core/json.ts";
import { dialects } from "../../../src/schema/dialects.ts";
import { planInput } from "../../../src/schema/lower/index.ts";
import { restore, type Mapping, type ObjectMapping } from "../../../src/schema/lower/mapping.ts";
import { sameJson } from "../../../src/schema/values.ts";
import { compileJsonSchema } from "./validator.ts";

/** The forward mapping: writes arguments the way a model that reads the lowered schema has to. */
export function expressFor(schema, target): (args: unknown) => unknown {
  const mapping = target === "raw" ? undefined : planInput(schema, dialects[target]).mapping;
  return (args) => express(mapping, args);
}

function express(mapping: Mapping | undefined, value: unknown): unknown {
  switch (mapping?.kind) {
    case "text":
      if (value === null && mapping.types?.includes("null") === false) return null;
      return typeof value === "string" && restore(mapping, value) === value ? value : JSON.stringify(value);
    case "choice":
      return [...mapping.values].find(([, constant]) => sameJson(constant, value))?.[0] ?? value;
    case "list":
      return Array.isArray(value) ? value.map((item) => express(mapping.items, item)) : value;
    case "object":
      return isRecord(value) ? expressObject(mapping, value) : value;
    case "union":
      for (const member of mapping.members) {
        const written = express(member.mapping, value);
        const fits = compileJsonSchema(member.schema)(written).length === 0;
        if (fits && sameJson(restore(mapping, written), value)) return written;
      }
  }
  return value;
}

function expressObject({ fields, extras }: ObjectMapping, value: Record<string, unknown>): unknown {
  const rest = new Map(Object.entries(value));
  const entries: [string, unknown][] = [];
  const omit = (key: string): void => {
    const { absent } = fields.get(key)!;
    if (absent !== undefined) entries.push([key, absent === null ? null : { [absent]: true }]);
  };
  for (const [key, { name, mapping }] of fields) {
    if (key === extras) continue;
    if (rest.has(name)) entries.push([key, express(mapping, rest.get(name))]);
    else omit(key);
    rest.delete(name);
  }
  if (extras === undefined) entries.push(...rest);
  else if (rest.size > 0) entries.push([extras, JSON.stringify(Object.fromEntries(rest))]);
  else omit(extras);
  return Object.fromEntries(entries);
}
