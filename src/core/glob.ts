/** Returns a test for whether a name matches any of `globs`. `*` matches any text, and all other characters are literal. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  const patterns = globs.map((glob) => glob.split("*"));
  return (name) => patterns.some((parts) => matchesParts(parts, name));
}

/** Whether `glob` has a negation or a list in braces, which other programs understand and we do not. */
export function hasForeignSyntax(glob: string): boolean {
  return glob.startsWith("!") || /^[^:{]*\{[^,]*,.*\}/.test(glob);
}

/** Matches each part at its first occurrence. That never backtracks, as a regular expression would. */
function matchesParts(parts: readonly string[], name: string): boolean {
  const first = parts[0]!;
  const last = parts.at(-1)!;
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
