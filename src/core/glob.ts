/** A test for names, in which `*` stands for any run of characters and all else for itself. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  const patterns = globs.map((glob) => glob.split("*"));
  return (name) => patterns.some((parts) => fits(parts, name));
}

/** Whether `glob` has a negation or a list in braces, which other programs understand and we do not. */
export function hasForeignSyntax(glob: string): boolean {
  return glob.startsWith("!") || /^[^:{]*\{[^,]*,.*\}/.test(glob);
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
