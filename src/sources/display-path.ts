import { isAbsolute, relative } from "node:path";

/** A path as a person would type it from where they are. */
export function displayPath(path: string): string {
  const near = relative(process.cwd(), path);
  return near.startsWith("..") || isAbsolute(near) ? path : near || ".";
}
