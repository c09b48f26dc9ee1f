import { findDesktopTrees, listDesktopTrees } from "./file/desktop-trees.ts";
import type { Environment, Settings } from "./settings.ts";
import { joined } from "./wording.ts";

/** Says which of the settings that name a tree are not set, if any. With none set, it also names the desktop's trees. */
export function missingSettings({ url, username, password, file, demo, env }: Settings): string | undefined {
  const needed: Environment = { GRAMPS_API_URL: url, GRAMPS_USERNAME: username, GRAMPS_PASSWORD: password };
  const names = Object.keys(needed).filter((name) => !needed[name]);
  if (file || demo || names.length === 0) return undefined;
  const fix = "Give the address of Gramps Web, and a user name and password for it, in the server's settings.";
  const missing = `${names.join(", ")} ${names.length > 1 ? "are" : "is"} not set. ${fix}`;
  if (url || username || password) return missing;
  return joined(
    "\n",
    "No family tree is set. Give --file or GRAMPS_FILE the name of a desktop tree, a .gramps file or a .gpkg package.",
    `For Gramps Web: ${missing}`,
    "To try an invented family, use --demo.",
    listDesktopTrees(findDesktopTrees(env)),
  );
}
