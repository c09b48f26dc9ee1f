import { readdirSync } from "node:fs";
import { join } from "node:path";

/** Paths with forward slashes, in order. Links are not followed, and what is installed or recorded there is left out. */
export function filesUnder(root: string, folder = ""): string[] {
  return readdirSync(join(root, folder), { withFileTypes: true })
    .map((entry) => ({ path: folder + entry.name, isFolder: entry.isDirectory() }))
    .filter(({ path }) => !isExcluded(path))
    .flatMap(({ path, isFolder }) => (isFolder ? filesUnder(root, `${path}/`) : path))
    .toSorted();
}

/** Whether a path is no part of the package that it lies in. */
export function isExcluded(path: string): boolean {
  return /(^|\/)(\.git|node_modules|\.toolwright|\.mendcode\/packages)(\/|$)/i.test(path);
}
