import { isPlain } from "../core/storable.ts";
import { nameOf, type Path } from "./path.ts";

/** What a tool returned, as JSON. Throws for a part whose contents JSON would silently turn into `{}`. */
export function toJsonText(data: unknown): string {
  const json = (JSON.stringify(data) as string | undefined) ?? "null";
  const hollow = json.includes("{}") ? findHollow(data) : undefined;
  if (hollow) throw cannotCarry(hollow.value, hollow.path);
  return json;
}

export function cannotCarry(value: object, path: Path = []): TypeError {
  // A generator's constructor has no name.
  const type = value.constructor?.name || Object.prototype.toString.call(value).slice("[object ".length, -1);
  const where = path.length > 0 ? ` at ${nameOf(path)}` : "";
  return new TypeError(`The tool returned a value of type ${type}${where}, which JSON cannot carry.`);
}

/** An instance that keeps all it has out of JSON's sight, as a Map, a Promise, a Response and a generator do. */
function findHollow(value: unknown): { value: object; path: Path } | undefined {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return undefined;
  if ("toJSON" in value && typeof value.toJSON === "function") return undefined;
  const isList = Array.isArray(value);
  const keys = Object.keys(value);
  if (keys.length === 0) return isList || isPlain(value) ? undefined : { value, path: [] };
  for (const key of keys) {
    const found = findHollow((value as Record<string, unknown>)[key]);
    if (found) return { value: found.value, path: [isList ? Number(key) : key, ...found.path] };
  }
  return undefined;
}
