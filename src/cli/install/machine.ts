import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** The command that starts a server, with its arguments and variables. */
export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

/** The facts that decide where a client keeps its files. */
export interface Machine {
  readonly platform: NodeJS.Platform;
  readonly home: string;
  readonly env: Readonly<Record<string, string | undefined>>;
}

export const thisMachine = (): Machine => ({ platform: process.platform, home: homedir(), env: process.env });

export function xdgConfig({ home, env }: Machine): string {
  return env["XDG_CONFIG_HOME"] || join(home, ".config");
}

/** Returns the folder in which Electron apps keep their data. */
function appData(machine: Machine): string {
  const { platform, home, env } = machine;
  if (platform === "win32") return env["APPDATA"] || join(home, "AppData", "Roaming");
  return platform === "darwin" ? join(home, "Library", "Application Support") : xdgConfig(machine);
}

export function vscodeData(machine: Machine): string {
  const { VSCODE_PORTABLE, VSCODE_APPDATA } = machine.env;
  return VSCODE_PORTABLE ? join(VSCODE_PORTABLE, "user-data") : join(VSCODE_APPDATA || appData(machine), "Code");
}

/** Windows gives a packaged app its own copy of AppData, and a file in that hides the one in the usual place. */
export function claudeFolders(machine: Machine): string[] {
  const usual = join(appData(machine), "Claude");
  const packages = join(machine.env["LOCALAPPDATA"] || join(machine.home, "AppData", "Local"), "Packages");
  const names = machine.platform === "win32" && existsSync(packages) ? readdirSync(packages) : [];
  const packaged = names
    .filter((name) => name.startsWith("Claude_"))
    .map((name) => join(packages, name, "LocalCache", "Roaming", "Claude"))
    .find((folder) => existsSync(folder));
  // The first file that exists is used, or else the last. So a new file goes into the package only if neither folder has one.
  return packaged ? [packaged, usual, packaged] : [usual];
}
