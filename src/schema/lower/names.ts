import type { Node } from "../bundle.ts";
import type { Dialect, NameRule } from "../dialects.ts";
import { withNotes } from "./merge.ts";

/**
 * A legal and distinct name for each of `names`. A legal name stays. Any other is respelled, and gets a hash of the
 * original when the respelling would be cut short, unreadable or shared, so no result depends on the order.
 */
export function legalNames(names: readonly string[], rule: NameRule): readonly string[] {
  if (names.every((name) => rule.pattern.test(name)) && new Set(names).size === names.length) return names;
  const preferredNames = new Map(names.map((name) => [name, rule.pattern.test(name) ? name : respell(name, rule)]));
  const counts = new Map<string, number>();
  for (const preferred of preferredNames.values()) counts.set(preferred, (counts.get(preferred) ?? 0) + 1);

  const taken = new Set<string>();
  const salts = new Map<string, number>();
  return names.map((name) => {
    const preferred = preferredNames.get(name)!;
    const readable = preferred.length <= rule.length && /^[ -~]+$/.test(name);
    let result = preferred;
    if (taken.has(preferred) || (!rule.pattern.test(name) && (!readable || counts.get(preferred)! > 1))) {
      while (counts.has(result) || taken.has(result)) {
        const salt = salts.get(name) ?? 0;
        salts.set(name, salt + 1);
        result = `${preferred.slice(0, rule.length - 7)}_${hash(`${name}${salt || ""}`)}`;
      }
    }
    taken.add(result);
    return result;
  });
}

function respell(name: string, { characters, letterFirst }: NameRule): string {
  const pieces = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .split(new RegExp(`[^${characters}]+`));
  const joined = pieces.filter(Boolean).join("_") || "_";
  return letterFirst && !/^[A-Za-z_]/.test(joined) ? `_${joined}` : joined;
}

/** Returns a six-character FNV-1a hash. */
function hash(text: string): string {
  let state = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) state = Math.imul(state ^ text.charCodeAt(i), 0x01000193);
  return (state >>> 0).toString(36).padStart(6, "0").slice(-6);
}

/** The names under which an object's keys are listed: the same array, if they all stay. */
export function listedKeys(keys: readonly string[], dialect: Dialect, root: boolean): readonly string[] {
  return dialect.propertyName && (root || dialect.nestedNames) ? legalNames(keys, dialect.propertyName) : keys;
}

/** Notes a renamed key's original name, since descriptions and error messages still use it. */
export function withOriginalName(schema: Node, listed: string, name: string): Node {
  return listed === name ? schema : withNotes(schema, `Also called ${JSON.stringify(name)}.`);
}

/** `name`, with underscores added until it is none of `taken`. */
export function unusedName(name: string, taken: readonly string[]): string {
  return taken.includes(name) ? unusedName(`${name}_`, taken) : name;
}
