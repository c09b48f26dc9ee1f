import { fold } from "../../core/spelling.ts";
import { isOpen } from "../node.ts";
import { declarations, type Alternative } from "./alternatives.ts";

export function declaredKeys(alternative: Alternative): string[] {
  return [...new Set(alternative.flatMap((node) => [...Object.keys(node.properties ?? {}), ...(node.required ?? [])]))];
}

export function isRequired(alternative: Alternative, key: string): boolean {
  return alternative.some((node) => node.required?.includes(key));
}

/** The undeclared keys of `value` that each spell exactly one absent key, with the key that each stands for. */
export function renames(alternative: Alternative, value: Record<string, unknown>): Map<string, string> {
  const declared = declaredKeys(alternative);
  const strays = Object.keys(value).filter(
    (key) => !declared.includes(key) && alternative.every((node) => declarations(node, key).length === 0),
  );
  const found = new Map<string, string>();
  if (strays.length === 0) return found;
  // Where other keys are welcome, a near miss may be meant as it stands. Only a missing requirement shows otherwise.
  const open = alternative.some((node) => isOpen({ ...node, patternProperties: undefined }));
  const candidates = uniqueByFold(strays);
  for (const [folded, name] of uniqueByFold(declared)) {
    const stray = candidates.get(folded);
    if (name === undefined || stray === undefined || Object.hasOwn(value, name)) continue;
    if (!open || isRequired(alternative, name)) found.set(stray, name);
  }
  return found;
}

/** Each name under its folded form; undefined where two share one. */
function uniqueByFold(names: readonly string[]): Map<string, string | undefined> {
  const index = new Map<string, string | undefined>();
  for (const name of names) index.set(fold(name), index.has(fold(name)) ? undefined : name);
  return index;
}
