import { SetupError } from "../core/errors.ts";

/** A test for names, in which `*` stands for any run of characters and all else for itself. */
export function globMatcher(globs: readonly string[]): (name: string) => boolean {
  const odd = globs.find((glob) => glob.startsWith("!") || /^[^:]*\{.*,.*\}/.test(glob));
  if (odd !== undefined) throw new SetupError(`"${odd}" cannot be used as a name or glob: only * has a meaning.`);
  const sources = globs.map((glob) => glob.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replace(/\*+/g, ".*"));
  const pattern = new RegExp(`^(?:${sources.join("|")})$`, "s");
  return (name) => globs.length > 0 && pattern.test(name);
}
