import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

/** `folder` and those above it, the nearest first. */
export function ancestry(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...ancestry(dirname(folder))];
}
