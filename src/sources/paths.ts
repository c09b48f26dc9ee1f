import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

/** Returns the relative path from `root` to `path`, with forward slashes on every system. */
export function pathIn(root: string, path: string): string {
  return relative(root, path).replaceAll(sep, "/");
}

/** Returns `folder` and those above it, the nearest first. */
export function ancestry(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...ancestry(dirname(folder))];
}

/** Whether `path` is `folder` or lies in it, going by their names alone. */
export function isInside(folder: string, path: string): boolean {
  const steps = relative(folder, path);
  return !isAbsolute(steps) && steps.split(sep)[0] !== "..";
}

export function isInProject(root: string, file: string): boolean {
  return isInside(root, file) && !relative(root, file).split(sep).includes("node_modules");
}

/** Returns a path as a person would type it from where they are. */
export function displayPath(path: string): string {
  const near = relative(process.cwd(), path);
  return near.startsWith("..") || isAbsolute(near) ? path : near || ".";
}

interface PackageJson {
  version: string;
  files: string[];
  exports: Record<string, string | { default: string }>;
  scripts?: Record<string, string>;
  devDependencies?: Record<string, string>;
  [field: string]: unknown;
}

export const packageRoot: string = join(import.meta.dirname, "..", "..");

export const packageJson = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")) as PackageJson;
