import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve, win32 } from "node:path";
import { isRecord } from "../../core/json.ts";
import type { Problem } from "../../core/source.ts";
import { readJsonc } from "../data-file.ts";
import { LocatedError, orProblem } from "../load-error.ts";
import { displayPath, isFolder, isInside } from "../paths.ts";
import { agentFolders, toolFilesIn, toolFoldersIn } from "../plugin/folders.ts";
import { SCRIPT, TEST_OR_TYPES } from "../project/scan.ts";

/** The names that a package's manifest can have. The first that exists is used. */
const manifestNames: readonly string[] = ["mend-package.json", ".mendcode/package.json"];

export interface PackageManifest {
  readonly root: string;
  readonly id: string | undefined;
  readonly version: string | undefined;
  readonly description: string | undefined;
  /** The entries of `artifacts.tools`, if it is given. */
  readonly tools: readonly ListedPath[] | undefined;
}

interface ListedPath {
  /** An absolute path, which has not yet been checked to be inside the package. */
  readonly path: string;
  readonly mistake: (what: string) => LocatedError;
}

export function findPackageManifest(root: string): string | undefined {
  return manifestNames.map((name) => join(root, name)).find((file) => existsSync(file));
}

/** Returns the package's folder, if `path` is its manifest. */
export function packageOfManifest(path: string): string | undefined {
  const folder = dirname(resolve(path));
  return [folder, dirname(folder)].find((root) => findPackageManifest(root) === join(folder, basename(path)));
}

/** Reads a package's manifest, if it has one. The file may also be npm's, so only the needed fields are checked. */
export function readPackageManifest(root: string): PackageManifest | undefined {
  const path = findPackageManifest(root);
  if (!path) return undefined;
  const file = readJsonc(path);
  const text = (key: string): string | undefined => {
    const value = file.value[key];
    return typeof value === "string" && value.trim() !== "" ? value : undefined;
  };
  const artifacts = file.value["artifacts"] ?? {};
  if (!isRecord(artifacts)) throw file.mistake(["artifacts"], '"artifacts" must be an object.');
  if ("tool" in artifacts) throw file.mistake(["artifacts", "tool"], 'Write "tools", also for a folder named tool.');
  const given = artifacts["tools"] ?? undefined;
  if (given !== undefined && !Array.isArray(given)) {
    throw file.mistake(["artifacts", "tools"], '"tools" must be a list of paths, such as [".mendcode/tools"].');
  }
  const tools = given?.map((entry: unknown, index): ListedPath => {
    const mistake = (what: string): LocatedError =>
      file.mistake(["artifacts", "tools", index], `${JSON.stringify(entry)} ${what}`);
    if (typeof entry !== "string" || entry.includes("\0")) throw mistake("is not a path.");
    const slashed = entry.replaceAll("\\", "/");
    // An absolute path could hold on one machine only, so it counts as outside on all.
    return { path: win32.isAbsolute(slashed) ? dirname(root) : resolve(root, slashed), mistake };
  });
  return { root, id: text("id"), version: text("packageVersion"), description: text("description"), tools };
}

/** Returns the files that a manifest lists. An entry that cannot be used is a problem, and the others still count. */
export function listedToolFiles({ root, tools = [] }: PackageManifest, problems: Problem[]): string[] {
  const files = tools.flatMap(({ path, mistake }) =>
    orProblem(problems, () => {
      if (!isInside(root, path) || leavesPackage(root, path))
        throw mistake("leads out of the package. Give a path inside it.");
      if (!existsSync(path)) throw mistake("does not exist. Give a file or folder, starting from the package's root.");
      if (/\.[jt]sx$/.test(path)) throw mistake("is not loaded. Give it the extension .ts or .js.");
      // MendCode lists a tool's text files beside it.
      return isFolder(path) ? toolFilesIn(path) : SCRIPT.test(path) && !TEST_OR_TYPES.test(path) ? [path] : [];
    }),
  );
  return confined(root, [...new Set(files)], problems);
}

/** Returns a package's tool files: those that its manifest lists, or else those in the agents' folders. */
export function packageToolFiles(root: string, problems: Problem[]): string[] {
  const manifest = readPackageManifest(root);
  if (manifest?.tools) return listedToolFiles(manifest, problems);
  return confined(root, agentFolders(root).flatMap(toolFoldersIn).flatMap(toolFilesIn), problems);
}

function confined(root: string, files: readonly string[], problems: Problem[]): string[] {
  const outside = files.filter((file) => leavesPackage(root, file));
  problems.push(...outside.map((file) => linkOut(file).problem));
  return files.filter((file) => !outside.includes(file));
}

export function leavesPackage(root: string, path: string): boolean {
  return existsSync(path) && !isInside(realpathSync(root), realpathSync(path));
}

export function linkOut(path: string): LocatedError {
  return new LocatedError(displayPath(path), "This is a link that leads out of the package.");
}
