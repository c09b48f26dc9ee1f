/** Returns a test for whether a name matches any of `globs`. `*` matches any text, and all other characters are literal. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  const patterns = globs.map((glob) => glob.split("*"));
  return (name) => patterns.some((parts) => matchesParts(parts, name));
}

/** Whether `glob` has a negation or a list in braces, which other programs understand and we do not. */
export function hasForeignSyntax(glob: string): boolean {
  return glob.startsWith("!") || /^[^:{]*\{[^,]*,.*\}/.test(glob);
}

/** Returns where a part of a glob first occurs in `name` from the index `from` on, or -1. */
type FindPart = (name: string, part: string, from: number) => number;

/**
 * Whether a name matches a glob that has been split at its stars. Each part is matched at its first occurrence. That
 * never backtracks, as a regular expression would.
 */
export function matchesParts(
  parts: readonly string[],
  name: string,
  find: FindPart = (text, part, from) => text.indexOf(part, from),
): boolean {
  const isAt = (part: string, index: number): boolean => find(name.slice(index, index + part.length), part, 0) === 0;
  const first = parts[0]!;
  const last = parts.at(-1)!;
  if (!isAt(first, 0)) return false;
  if (parts.length === 1) return name.length === first.length;
  let from = first.length;
  for (const part of parts.slice(1, -1)) {
    const found = find(name, part, from);
    if (found < 0) return false;
    from = found + part.length;
  }
  return name.length - last.length >= from && isAt(last, name.length - last.length);
}
