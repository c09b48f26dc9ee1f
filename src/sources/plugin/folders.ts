import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { ancestry, isFolder } from "../paths.ts";
import { TEST_OR_TYPES } from "../project/scan.ts";

/** MendCode comes last, so that its files win over opencode's, as they do in MendCode. */
export const agents = ["opencode", "mendcode"] as const;
const toolFolders = ["tool", "tools"];

/** Returns the `.opencode` and `.mendcode` folders that exist in `base`. */
export function agentFolders(base: string): string[] {
  return agents.map((agent) => join(base, `.${agent}`)).filter(isFolder);
}

export function globalFolders(): string[] {
  const config = process.env["XDG_CONFIG_HOME"] || join(homedir(), ".config");
  return agents.map((agent) => join(config, agent)).filter(isFolder);
}

/** Returns the user's own agent folders, the weakest first. */
export function homeFolders(): string[] {
  return [...globalFolders(), ...agentFolders(homedir())];
}

/** Returns the root of the git worktree that `folder` lies in, or else `folder`. */
export function worktreeOf(folder: string): string {
  return ancestry(folder).find((candidate) => existsSync(join(candidate, ".git"))) ?? folder;
}

/** Returns the folders from the worktree's root down to `folder`, but not the home folder, even if it is a repository. */
export function basesOf(folder: string): string[] {
  const folders = ancestry(folder);
  const home = existsSync(homedir()) ? realpathSync(homedir()) : undefined;
  const bases = folders.slice(0, folders.indexOf(worktreeOf(folder)) + 1);
  return bases.filter((base) => base === folder || base !== home).toReversed();
}

export function toolFoldersIn(agentFolder: string): string[] {
  return toolFolders.map((name) => join(agentFolder, name)).filter(isFolder);
}

/** Returns the scripts directly in `folder`. Whether one is a tool or a helper shows only in what it exports. */
export function toolFilesIn(folder: string): string[] {
  const names = readdirSync(folder).filter((name) => /^(?!\._|\.#).*\.[jt]s$/.test(name) && !TEST_OR_TYPES.test(name));
  return names
    .toSorted()
    .map((name) => join(folder, name))
    .filter((path) => !isFolder(path));
}

/** Returns the project folder, if `file` is in the tool folder of an agent. */
export function baseOfToolFile(file: string): string | undefined {
  const [, folder = "", agentFolder = "", base] = ancestry(file);
  const isAgents = agents.some((agent) => basename(agentFolder) === `.${agent}`);
  return isAgents && toolFolders.includes(basename(folder)) ? base : undefined;
}
