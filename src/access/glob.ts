/** A test for names, in which `*` stands for any run of characters and all else for itself. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  const sources = globs.map((glob) => glob.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replace(/\*+/g, ".*"));
  const pattern = new RegExp(`^(?:${sources.join("|")})$`, "s");
  return (name) => globs.length > 0 && pattern.test(name);
}
