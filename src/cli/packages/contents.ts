import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { SetupError } from "../../core/errors.ts";
import type { Problem } from "../../core/source.ts";
import { writeFileAtomically } from "../../sources/atomic-write.ts";
import { orProblem } from "../../sources/load-error.ts";
import {
  filesUnder,
  fingerprint,
  isExcluded,
  packageFolder,
  readState,
  STATE_FILE,
  type State,
} from "../../sources/packages/installed.ts";
import {
  findPackageManifest,
  leavesPackage,
  linkOut,
  packageToolFiles,
  readPackageManifest,
  type PackageManifest,
} from "../../sources/packages/manifest.ts";
import { displayPath, pathIn } from "../../sources/paths.ts";
import { unignoredFiles } from "./git.ts";

const MAX_FILES = 5000;
const MAX_MIB = 64;

export interface PackageFile {
  /** The path from the package's root, with forward slashes. */
  readonly path: string;
  readonly bytes: Buffer;
  readonly isExecutable: boolean;
  /** True if the file is run when the package loads. */
  readonly isTool: boolean;
}

/** A package that has been read into memory, so that the files that are installed are the ones that were shown. */
export interface PackageContents {
  readonly manifest: PackageManifest | undefined;
  readonly files: readonly PackageFile[];
  readonly problems: readonly Problem[];
}

/** Reads the files that sharing the folder would share. In a repository, those are all that git does not ignore. Nothing is run. */
export function readContents(root: string): PackageContents {
  const problems: Problem[] = [];
  const inPackage = (file: string): string => pathIn(root, file);
  const [manifest] = orProblem(problems, () => [readPackageManifest(root)]);
  const tools = new Set(problems.length > 0 ? [] : packageToolFiles(root, problems).map(inPackage));
  if (tools.size + problems.length === 0) {
    const message =
      'It has no tool files. Put them in .mendcode/tools, or list them under "artifacts.tools" in mend-package.json.';
    problems.push({ origin: displayPath(root), message });
  }
  for (const path of [...tools].filter(isExcluded)) {
    const message = "This tool is in a folder that is never shared, such as node_modules. Move it.";
    problems.push({ origin: displayPath(join(root, path)), message });
  }

  const files = new Map<string, PackageFile>();
  let size = 0;
  const add = (path: string, followed: readonly string[]): void => {
    const file = join(root, path);
    if (files.has(path) || isExcluded(path) || !existsSync(file)) return;
    const real = realpathSync(file);
    if (leavesPackage(root, file) || isExcluded(inPackage(real))) return void problems.push(linkOut(file).problem);
    const stats = statSync(file);
    if (stats.isDirectory() && !followed.includes(real)) {
      for (const inner of filesUnder(root, `${path.replace(/\/$/, "")}/`)) add(inner, [...followed, real]);
    }
    if (!stats.isFile()) return;
    size += stats.size;
    if (size > MAX_MIB * 2 ** 20 || files.size >= MAX_FILES) {
      throw new SetupError(
        `A package may have ${MAX_FILES} files and ${MAX_MIB} MiB, and this has more. Give the tools a folder of their own.`,
      );
    }
    const isExecutable = (stats.mode & 0o100) !== 0;
    files.set(path, { path, bytes: readFileSync(file), isExecutable, isTool: tools.has(path) });
  };

  const unignored = unignoredFiles(root);
  // The package's manifest is added by name, because the agents make git ignore the package.json in their folders.
  const needed = [...tools, ...[findPackageManifest(root) ?? []].flat().map(inPackage)];
  for (const path of [...needed, ...(unignored.length > 0 ? unignored : filesUnder(root))]) add(path, [root]);
  const unique = new Map(problems.map((problem) => [problem.origin + problem.message, problem]));
  return { manifest, files: [...files.values()], problems: [...unique.values()] };
}

/** Where a package came from. */
export interface PackageOrigin {
  /** A URL without credentials, or a path from the project. */
  readonly url: string;
  readonly commit?: string;
}

/** Copies a package into the project, in place of any with that id, and enables it. */
export function install(base: string, id: string, { manifest, files }: PackageContents, origin: PackageOrigin): void {
  const state = readState(base);
  const folder = packageFolder(base, id);
  mkdirSync(dirname(folder), { recursive: true });
  // The old version stays until the new one is whole.
  const staged = mkdtempSync(`${folder}.new-`);
  try {
    for (const { path, bytes, isExecutable } of files) {
      mkdirSync(dirname(join(staged, path)), { recursive: true });
      writeFileSync(join(staged, path), bytes, { mode: isExecutable ? 0o755 : 0o644, flag: "wx" });
    }
    chmodSync(staged, 0o755);

    const pin = Object.fromEntries(files.map(({ path, bytes }) => [path, fingerprint(bytes)]));
    const now = new Date().toISOString();
    // MendCode expects all of these fields except `pin` and `commit`.
    const record = {
      id,
      enabled: true,
      source: id,
      sourceType: origin.commit ? "private-git" : "local",
      trust: origin.commit ? "private" : "local",
      ...origin,
      version: manifest?.version,
      description: manifest?.description,
      installedAt: state.installed[id]?.["installedAt"] ?? now,
      updatedAt: now,
      root: pathIn(base, folder),
      digest: { algorithm: "sha256", value: fingerprint(Buffer.from(JSON.stringify(pin))) },
      copied: Object.keys(pin),
      skipped: [],
      pin,
    };
    const others = without(state, id);
    writeState(base, { ...others, active: [...others.active, id], installed: { ...others.installed, [id]: record } });
    rmSync(folder, { recursive: true, force: true });
    renameSync(staged, folder);
  } finally {
    rmSync(staged, { recursive: true, force: true });
  }
}

export function uninstall(base: string, id: string): void {
  writeState(base, without(readState(base), id));
  rmSync(packageFolder(base, id), { recursive: true, force: true });
}

function without(state: State, id: string): State {
  const { [id]: _removed, ...installed } = state.installed;
  return { ...state, active: state.active.filter((other) => other !== id), installed };
}

function writeState(base: string, state: State): void {
  writeFileAtomically(join(base, STATE_FILE), `${JSON.stringify({ version: 0, ...state }, null, 2)}\n`, 0o644);
}
