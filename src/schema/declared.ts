import type { JsonSchema } from "../core/json.ts";
import { propertiesOf, requiredOf } from "./tree.ts";

/** What an object's schema says about its keys. */
export interface Declared {
  readonly names: ReadonlySet<string>;
  /** Whether the schema itself takes other keys, refuses them, or does not say. */
  readonly others: "taken" | "refused" | "unsaid";
}

/** `all` is every schema that may apply to the object. */
export function declaredKeys(all: readonly JsonSchema[]): Declared {
  const names = new Set<string>();
  for (const schema of all) {
    for (const name of [...Object.keys(propertiesOf(schema)), ...requiredOf(schema)]) names.add(String(name));
  }
  const rules = all.flatMap((branch) => [
    branch["additionalProperties"],
    branch["unevaluatedProperties"],
    branch["patternProperties"],
  ]);
  if (rules.some(Boolean)) return { names, others: "taken" };
  if (rules.includes(false)) return { names, others: "refused" };
  // An object with no `properties` at all is free-form, not empty.
  return { names, others: all.some((branch) => "properties" in branch) ? "unsaid" : "taken" };
}
