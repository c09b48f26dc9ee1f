import { relative, sep } from "node:path";

/** From `root`, with forward slashes. */
export function pathIn(root: string, file: string): string {
  return relative(root, file).replaceAll(sep, "/");
}
