import { asData, asText } from "./data.ts";
import { treeStats } from "./read/overview.ts";
import type { Tree } from "./tree.ts";
import { joined } from "./wording.ts";

/** Logs in, and says what was found and what may be done. Throws an error that explains a failure. */
export async function check(tree: Tree): Promise<string> {
  const { url, username, readOnly, treeId } = tree.settings;
  const { permissions, tree: actualTree } = await tree.api.session();
  const metadata = asData(await tree.api.get("/metadata/"));
  const [major = 0, minor = 0] = asText(asData(metadata["gramps_webapi"])["version"]).split(".").map(Number);
  const isAtLeast = (wanted: number): boolean => major > 3 || (major === 3 && minor >= wanted);
  if (!isAtLeast(14)) throw new Error(`Gramps Web API ${major}.${minor} is too old. Update it to 3.21 or later.`);

  const may = (permission: string): boolean => permissions?.includes(permission) ?? true;
  const limits: [applies: boolean, sentence: string][] = [
    [readOnly, "can only read, since this server is set to be read-only"],
    [!may("ViewPrivate"), "can only read what is not private, since this user is a guest"],
    [!may("AddObject"), "can only read, since this user is a member"],
    [!isAtLeast(21), "can only read, until Gramps Web API is updated to 3.21 or later"],
    [!may("DeleteObject"), "can read and add but not edit or undo, since this user is a contributor"],
  ];
  return joined(
    "\n",
    `Connected to ${url} as ${username}.`,
    await treeStats(tree.reader()),
    `The assistant ${limits.find(([applies]) => applies)?.[1] ?? "can read, add, edit, delete and undo"}.`,
    treeId &&
      treeId !== actualTree &&
      `GRAMPS_TREE_ID is not needed, and is ignored: this user's tree is ${actualTree}.`,
  );
}
