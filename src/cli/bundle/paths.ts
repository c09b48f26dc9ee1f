import { isAbsolute, relative, sep } from "node:path";

/** From `root`, with forward slashes. */
export function pathIn(root: string, file: string): string {
  return relative(root, file).replaceAll(sep, "/");
}

export function isInside(root: string, file: string): boolean {
  return !/^\.\.(\/|$)/.test(pathIn(root, file)) && !isAbsolute(relative(root, file));
}
