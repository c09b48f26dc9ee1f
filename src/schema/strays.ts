import { isRecord, type JsonSchema } from "../core/json.ts";
import { closest } from "../core/spelling.ts";
import { declaredKeys } from "./declared.ts";
import { searcher } from "./places.ts";
import { branches, constantsOf, typesOf, type Path } from "./tree.ts";

/** A key in an object whose schema lists its properties and says nothing of others. */
export interface Stray {
  readonly path: Path;
  /** The absent key that it is a near miss of. */
  readonly meant: string | undefined;
}

/** Makes a function that finds the stray keys of objects that lie at least `depth` steps into a value. */
export function strayFinder(root: JsonSchema, depth: number): (value: unknown) => Stray[] {
  return searcher<Stray>(root, (schemas) => {
    const { names, others } = declaredKeys(schemas);
    if (others !== "unsaid" || schemas.some((schema) => hasFreeMember(root, schema))) return undefined;
    return (value, path, found) => {
      if (path.length < depth || !isRecord(value)) return;
      let absent: string[] | undefined;
      for (const key of Object.keys(value)) {
        if (names.has(key) || value[key] === undefined) continue;
        absent ??= [...names].filter((name) => !Object.hasOwn(value, name));
        found.push({ path: [...path, key], meant: closest(key, absent) });
      }
    };
  });
}

/** Whether a union has a member that takes any object, for which no key is a stray. */
function hasFreeMember(root: JsonSchema, schema: JsonSchema): boolean {
  if ("properties" in schema) return false;
  return [schema["anyOf"] ?? [], schema["oneOf"] ?? []].flat().some((member) => {
    const all = branches(root, [member]);
    const types = all.flatMap(typesOf);
    if (all.some((part) => "properties" in part || "required" in part || constantsOf(part))) return false;
    return types.length === 0 || types.includes("object");
  });
}
