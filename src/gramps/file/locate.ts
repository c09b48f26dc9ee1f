import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { ToolError } from "../../index.ts";
import type { Environment, Settings } from "../settings.ts";
import { foldText, joined } from "../wording.ts";
import { HOW_TO_EXPORT, olderTree } from "./contents.ts";
import { findDesktopTrees, listDesktopTrees } from "./desktop-trees.ts";

/** Returns the path of the file to read. The setting is a file, the folder of a desktop tree, or such a tree's name. */
export function locate({ file, env }: Settings): string {
  const given = resolve(file);
  const isTree = isFolder(given)
    ? ["name.txt", "sqlite.db"].some((name) => existsSync(join(given, name)))
    : existsSync(given);
  const path = isTree ? given : folderOfNamedTree(file, given, env);
  const database = isFolder(path) ? join(path, "sqlite.db") : path;
  // Before SQLite, Gramps kept a tree as one Berkeley DB file for each kind of record.
  if (!existsSync(database) && existsSync(join(path, "person.db"))) throw olderTree(path);
  if (!existsSync(database))
    throw new ToolError(`${path} has no sqlite.db, so its tree is kept elsewhere. ${HOW_TO_EXPORT}`);
  if (!statSync(database).isFile()) throw new ToolError(`${database} is not an ordinary file.`);
  return database;
}

function folderOfNamedTree(name: string, asPath: string, env: Environment): string {
  const trees = findDesktopTrees(env);
  const exact = trees.filter((tree) => tree.name === name);
  const named = exact.length > 0 ? exact : trees.filter((tree) => foldText(tree.name) === foldText(name));
  if (named.length === 1) return named[0]!.folder;
  // Gramps 6 copies the trees of an earlier version, and leaves the old ones behind, so a name may stand for two.
  if (named.length > 1)
    throw new ToolError(`Several trees are named "${name}", so give the folder of one. ${listDesktopTrees(named)}`);
  const reason = existsSync(asPath)
    ? `The folder ${asPath} is not a Gramps tree.`
    : `There is no file ${asPath}, and no tree of that name.`;
  throw new ToolError(joined(" ", reason, listDesktopTrees(trees)));
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}
