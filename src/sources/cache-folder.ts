import { homedir } from "node:os";
import { join } from "node:path";

/** Where compiled code is kept. It is the user's own: in the temporary folder, another user could plant code. */
export function cacheFolder(...names: string[]): string {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  return join(XDG_CACHE_HOME || LOCALAPPDATA || join(homedir(), ".cache"), "toolwright", ...names);
}
