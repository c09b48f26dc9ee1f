import { mkdirSync } from "node:fs";
import { homedir, userInfo } from "node:os";
import { isAbsolute, join } from "node:path";

let root: string | undefined;

/**
 * Where compiled code is kept. It is the user's own: in the temporary folder another user could plant code, and a
 * compiled config may hold a secret.
 */
export function cacheFolder(...names: string[]): string {
  if (root === undefined) {
    const { XDG_CACHE_HOME = "", LOCALAPPDATA = "" } = process.env;
    const base = [XDG_CACHE_HOME, LOCALAPPDATA].find((path) => isAbsolute(path)) ?? join(home(), ".cache");
    root = join(base, "toolwright");
    try {
      mkdirSync(root, { recursive: true, mode: 0o700 });
    } catch {
      // The caches are optional, and each ignores a failure to write.
    }
  }
  return join(root, ...names);
}

function home(): string {
  return isAbsolute(homedir()) ? homedir() : userInfo().homedir;
}
