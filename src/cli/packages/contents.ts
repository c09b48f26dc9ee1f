import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../../core/errors.ts";
import type { Problem } from "../../core/source.ts";
import { displayPath } from "../../sources/display-path.ts";
import { orProblem } from "../../sources/load-error.ts";
import { filesUnder, isApart } from "../../sources/packages/files.ts";
import {
  findPackageManifest,
  leavesPackage,
  linkOut,
  packageToolFiles,
  readPackageManifest,
  type PackageManifest,
} from "../../sources/packages/manifest.ts";
import { pathIn } from "../../sources/paths.ts";
import { unignoredFiles } from "./git.ts";

const MAX_FILES = 5000;
const MAX_MIB = 64;

export interface PackageFile {
  /** From the package's root, with forward slashes. */
  readonly path: string;
  readonly bytes: Buffer;
  readonly isExecutable: boolean;
  /** It is run when the package loads. */
  readonly isTool: boolean;
}

/** A package, read whole, so that what is installed is what was shown. */
export interface Contents {
  readonly manifest: PackageManifest | undefined;
  readonly files: readonly PackageFile[];
  readonly problems: readonly Problem[];
}

/** What sharing the folder would share: in a repository, all that git does not ignore. Nothing is run. */
export function readContents(root: string): Contents {
  const problems: Problem[] = [];
  const inPackage = (file: string): string => pathIn(root, file);
  const [manifest] = orProblem(problems, () => [readPackageManifest(root)]);
  const tools = new Set(problems.length > 0 ? [] : packageToolFiles(root, problems).map(inPackage));
  if (tools.size + problems.length === 0) {
    const message =
      'It has no tool files. Put them in .mendcode/tools, or list them under "artifacts.tools" in mend-package.json.';
    problems.push({ origin: displayPath(root), message });
  }
  for (const path of [...tools].filter(isApart)) {
    const message = "This tool is in a folder that is never shared, such as node_modules. Move it.";
    problems.push({ origin: displayPath(join(root, path)), message });
  }

  const files = new Map<string, PackageFile>();
  let size = 0;
  const add = (path: string, followed: readonly string[]): void => {
    const file = join(root, path);
    if (files.has(path) || isApart(path) || !existsSync(file)) return;
    const real = realpathSync(file);
    if (leavesPackage(root, file) || isApart(inPackage(real))) return void problems.push(linkOut(file).problem);
    const stats = statSync(file);
    if (stats.isDirectory() && !followed.includes(real)) {
      for (const inner of filesUnder(root, `${path.replace(/\/$/, "")}/`)) add(inner, [...followed, real]);
    }
    if (!stats.isFile()) return;
    if ((size += stats.size) > MAX_MIB * 2 ** 20 || files.size >= MAX_FILES) {
      throw new SetupError(
        `A package may have ${MAX_FILES} files and ${MAX_MIB} MiB, and this has more. Give the tools a folder of their own.`,
      );
    }
    files.set(path, {
      path,
      bytes: readFileSync(file),
      isExecutable: (stats.mode & 0o100) !== 0,
      isTool: tools.has(path),
    });
  };

  const unignored = unignoredFiles(root);
  // The agents have git ignore the package.json in their folders.
  const needed = [...tools, ...[findPackageManifest(root) ?? []].flat().map(inPackage)];
  for (const path of [...needed, ...(unignored.length > 0 ? unignored : filesUnder(root))]) add(path, [root]);
  const unique = new Map(problems.map((problem) => [problem.origin + problem.message, problem]));
  return { manifest, files: [...files.values()], problems: [...unique.values()] };
}
