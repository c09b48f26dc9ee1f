import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Problem } from "../../core/source.ts";
import { orProblem } from "../load-error.ts";
import { installedPackages, packageFolder, STATE_FILE, verifyPin } from "../packages/installed.ts";
import { findPackageManifest, listedToolFiles, packageToolFiles, readPackageManifest } from "../packages/manifest.ts";
import {
  agentFolders,
  baseOfToolFile,
  basesOf,
  homeFolders,
  toolFilesIn,
  toolFoldersIn,
  worktreeOf,
} from "./folders.ts";

export interface Layer {
  readonly files: readonly string[];
  /** The folder that holds the files and their helpers. */
  readonly within: string;
  /** The project folder that the files belong to. The user's own files have none. */
  readonly base?: string;
}

/** Whether `base` has an agent's tool folder, or a package of tools. */
function hasAgentTools(base: string): boolean {
  const hasFolder = agentFolders(base).flatMap(toolFoldersIn).length > 0;
  return hasFolder || findPackageManifest(base) !== undefined || existsSync(join(base, STATE_FILE));
}

/** Whether an agent that is started in `folder` would find tools of the project's. */
export function isAgentProject(folder: string): boolean {
  return basesOf(folder).some(hasAgentTools);
}

/** Returns the tool files that an agent would load in `root`, weakest first. No file is in two layers. */
export function findLayers(root: string, home: boolean, problems: Problem[]): Layer[] {
  const within = worktreeOf(root);
  const own = home ? homeFolders().map((folder) => ({ files: agentToolFiles(folder), within: folder })) : [];
  const project = basesOf(root).flatMap((base) =>
    [...installedTools(base, problems), ...ownTools(base, problems)].map((files) => ({ files, within, base })),
  );
  const seen = new Set<string>();
  // `.mendcode` is often a link to `.opencode`.
  const isNew = (file: string): boolean => {
    const key = join(realpathSync(dirname(file)), basename(file));
    if (seen.has(key)) return false;
    seen.add(key);
    return true;
  };
  return [...own, ...project]
    .map((layer) => ({ ...layer, files: layer.files.filter(isNew) }))
    .filter(({ files }) => files.length > 0);
}

/** Returns the folders in which an agent's tool file may lie, whether or not `layers` has a file from there. */
export function agentToolFolders(root: string, home: boolean, layers: readonly Layer[]): string[] {
  const usual = [...(home ? homeFolders() : []), ...basesOf(root).flatMap(agentFolders)].flatMap(toolFoldersIn);
  const ofPackages = layers
    .flatMap(({ files }) => files.map((file) => dirname(file)))
    .filter((folder) => baseOfToolFile(join(folder, "any")));
  const byRealPath = new Map([...usual, ...ofPackages].toReversed().map((folder) => [realpathSync(folder), folder]));
  return [...byRealPath.values()].toReversed();
}

function agentToolFiles(agentFolder: string): string[] {
  return toolFoldersIn(agentFolder).flatMap(toolFilesIn);
}

function installedTools(base: string, problems: Problem[]): string[][] {
  const enabled = orProblem(problems, () => installedPackages(base)).filter(({ isEnabled }) => isEnabled);
  return enabled.map((installed) =>
    orProblem(problems, () => {
      verifyPin(base, installed);
      return packageToolFiles(packageFolder(base, installed.id), problems);
    }),
  );
}

/** Lists the files in the agents' folders, and then those that a manifest lists, under a package's rules. */
function ownTools(base: string, problems: Problem[]): string[][] {
  const [manifest] = orProblem(problems, () => [readPackageManifest(base)]);
  const listed = new Set(manifest?.tools?.map(({ path }) => path));
  const usual = agentFolders(base).map((folder) =>
    toolFoldersIn(folder)
      .filter((tools) => !listed.has(tools))
      .flatMap(toolFilesIn),
  );
  return [...usual, manifest ? listedToolFiles(manifest, problems) : []];
}
