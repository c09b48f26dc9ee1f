import { existsSync, statSync } from "node:fs";
import { dirname, relative, sep } from "node:path";

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** The way from `root` to `path`, with forward slashes on every system. */
export function pathIn(root: string, path: string): string {
  return relative(root, path).replaceAll(sep, "/");
}

/** `folder` and those above it, the nearest first. */
export function ancestry(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...ancestry(dirname(folder))];
}
