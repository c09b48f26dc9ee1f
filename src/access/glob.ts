import { SetupError } from "../core/errors.ts";

/** A test for names, in which `*` stands for any run of characters and all else for itself. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  const odd = globs.find((glob) => glob.startsWith("!") || /^[^:{]*\{[^,]*,.*\}/.test(glob));
  if (odd !== undefined) throw new SetupError(`"${odd}" cannot be used as a name or glob: only * has a meaning.`);
  const patterns = globs.map((glob) => glob.split("*"));
  return (name) => patterns.some((parts) => fits(parts, name));
}

/** Each part is taken at its first place, so nothing is tried twice, as it would be by a regular expression. */
function fits(parts: readonly string[], name: string): boolean {
  const [first, last] = [parts[0]!, parts.at(-1)!];
  if (parts.length === 1) return name === first;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (let index = 1; index < parts.length - 1; index++) {
    const found = name.indexOf(parts[index]!, from);
    if (found < 0) return false;
    from = found + parts[index]!.length;
  }
  return name.length - last.length >= from && name.endsWith(last);
}
