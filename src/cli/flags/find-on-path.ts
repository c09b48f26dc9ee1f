import { statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

const ENDINGS = process.platform === "win32" ? [".exe", ".cmd", ".bat", ""] : [""];

/** The file that a shell would run for `name`. */
export function findOnPath(name: string): string | undefined {
  return (process.env["PATH"] ?? "")
    .split(delimiter)
    .flatMap((folder) => ENDINGS.map((ending) => resolve(folder, name + ending)))
    .find(isFile);
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    // A PATH often names what is gone, or cannot be read.
    return false;
  }
}
