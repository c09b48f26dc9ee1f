import { readdirSync } from "node:fs";
import { join } from "node:path";
import { TEXT_FILE } from "../../sources/bun/syntax.ts";
import { folders } from "../../sources/layout.ts";
import { STATE_FILE } from "../../sources/packages/installed.ts";
import { agentFolders, basesOf, toolFilesIn, toolFoldersIn } from "../../sources/plugin/folders.ts";
import { ruleFiles } from "../../sources/plugin/settings.ts";
import { findScripts, SCRIPT, TEST_OR_TYPES } from "../../sources/scan.ts";

/** The files that decide what a project serves, or how its imports resolve. */
const SETTINGS =
  /^(toolwright\.config\.[cm]?[jt]s|(mend-)?package(-lock)?\.json|(pnpm-lock\.yaml|yarn\.lock|bun\.lock)|tsconfig\.json|(opencode|mendcode)\.jsonc?|mcp\.ya?ml)$/;

/** What loading the project at `root` would find now. */
export function projectFiles(root: string): string[] {
  const bases = basesOf(root);
  const agents = bases.flatMap(agentFolders);
  const settings = [...bases, ...agents, join(root, "config")].flatMap((folder) =>
    entriesOf(folder).flatMap(({ name }) => (SETTINGS.test(name) ? join(folder, name) : [])),
  );
  return [
    ...settings,
    ...(agents.length > 0 ? searched(root, ruleFiles) : []),
    ...bases.map((base) => join(base, STATE_FILE)),
    ...folders.flatMap((folder) => searched(join(root, folder), findScripts)),
    ...agents.flatMap(toolFoldersIn).flatMap((folder) => searched(folder, toolFilesIn)),
  ];
}

/** A folder that cannot be searched stands for its files. So the watch goes on, and a load says what is wrong. */
function searched(folder: string, find: (folder: string) => readonly string[]): readonly string[] {
  try {
    return find(folder);
  } catch {
    return [folder];
  }
}

/** The files that could be the missing import of a file that does not load. */
export function possibleHelpers(folder: string, depth = 3): string[] {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return isImportable(path) ? path : [];
    return depth > 0 && !/^(\.|node_modules$)/.test(entry.name) ? possibleHelpers(path, depth - 1) : [];
  });
}

function isImportable(file: string): boolean {
  return [SCRIPT, TEXT_FILE, /\.json$/].some((kind) => kind.test(file)) && !TEST_OR_TYPES.test(file);
}

function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
