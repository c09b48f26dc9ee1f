import { existsSync } from "node:fs";
import { join } from "node:path";
import { is } from "../../core/fields.ts";
import { isRecord, member } from "../../core/json.ts";
import type { ClientName } from "../flags/install.ts";
import { claudeFolders, vscodeData, xdgConfig, type Machine } from "./machine.ts";

/** How a server is started. */
export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

export interface Client {
  readonly title: string;
  /** The files that it reads, for every project and for one. The first that exists is used, or else the last. */
  userFiles(machine: Machine): readonly string[];
  readonly projectFiles: readonly string[];
  readonly format: "json" | "toml";
  /** The member of the file that holds the servers by name. */
  readonly key: string;
  toEntry(launch: Launch): Record<string, unknown>;
  /** What it replaces in an entry. The group, where it matches, is the name of an environment variable. */
  readonly placeholder?: RegExp;
  /** Its servers get the whole environment of the terminal that it runs in. */
  readonly passesEnvironment?: boolean;
  /** What makes it notice a change. */
  readonly next: string;
}

const plain = ({ command, args, env }: Launch): Record<string, unknown> => ({
  command,
  args,
  ...unlessEmpty("env", env),
});
const typed = (launch: Launch): Record<string, unknown> => ({ type: "stdio", ...plain(launch) });
const EDITOR_VARIABLE = /\$\{(?:env:(\w+)|[^}]+)\}/g;

export const clients: Readonly<Record<ClientName, Client>> = {
  "claude-code": {
    title: "Claude Code",
    userFiles: ({ home, env }) => [join(env["CLAUDE_CONFIG_DIR"] || home, ".claude.json")],
    projectFiles: [".mcp.json"],
    format: "json",
    key: "mcpServers",
    toEntry: typed,
    placeholder: /\$\{(\w+)(?::-[^}]*)?\}/g,
    passesEnvironment: true,
    next: "Start a new session of Claude Code, in a folder that it trusts. /mcp shows the server.",
  },
  "claude-desktop": {
    title: "Claude Desktop",
    userFiles: (machine) => claudeFolders(machine).map((folder) => join(folder, "claude_desktop_config.json")),
    projectFiles: [],
    format: "json",
    key: "mcpServers",
    toEntry: plain,
    next: "Quit Claude Desktop and open it again. Closing its window is not enough.",
  },
  cursor: {
    title: "Cursor",
    userFiles: ({ home }) => [join(home, ".cursor", "mcp.json")],
    projectFiles: [".cursor/mcp.json"],
    format: "json",
    key: "mcpServers",
    toEntry: typed,
    placeholder: EDITOR_VARIABLE,
    next: "Restart Cursor. Its MCP settings show the server.",
  },
  vscode: {
    title: "VS Code",
    userFiles: (machine) => [join(vscodeData(machine), "User", "mcp.json")],
    projectFiles: [".vscode/mcp.json"],
    format: "json",
    key: "servers",
    toEntry: typed,
    placeholder: EDITOR_VARIABLE,
    next: 'In VS Code, run "MCP: List Servers" and start it.',
  },
  codex: {
    title: "Codex",
    userFiles: ({ home, env }) => [join(env["CODEX_HOME"] || join(home, ".codex"), "config.toml")],
    projectFiles: [".codex/config.toml"],
    format: "toml",
    key: "mcp_servers",
    toEntry: plain,
    next: "Start a new session of Codex. /mcp shows the server.",
  },
  "gemini-cli": {
    title: "Gemini CLI",
    userFiles: ({ home, env }) => [join(env["GEMINI_CLI_HOME"] || home, ".gemini", "settings.json")],
    projectFiles: [".gemini/settings.json"],
    format: "json",
    key: "mcpServers",
    toEntry: plain,
    placeholder: /\$\{?([A-Za-z_]\w*)\}?/g,
    next: "Start a new session of Gemini CLI, in a folder that it trusts. /mcp shows the server.",
  },
  opencode: {
    title: "opencode",
    userFiles: (machine) =>
      ["opencode.jsonc", "opencode.json"].map((name) => join(xdgConfig(machine), "opencode", name)),
    projectFiles: ["opencode.jsonc", "opencode.json"],
    format: "json",
    key: "mcp",
    toEntry: ({ command, args, env }) => ({
      type: "local",
      command: [command, ...args],
      ...unlessEmpty("environment", env),
    }),
    placeholder: /\{(?:env:(\w+)|file:[^}]+)\}/g,
    passesEnvironment: true,
    next: 'Start a new session of opencode. "opencode mcp list" shows the server.',
  },
};

export function chooseFile(files: readonly string[]): string | undefined {
  return files.find((file) => existsSync(file)) ?? files.at(-1);
}

/** Reads an entry of any of the clients. One that starts no program has no launch. */
export function toLaunch(entry: unknown): Launch | undefined {
  const words = [member(entry, "command"), member(entry, "args") ?? []].flat();
  if (!is.strings[1](words)) return undefined;
  const [command = "", ...args] = words as string[];
  const env = member(entry, "env") ?? member(entry, "environment");
  const variables = Object.entries(isRecord(env) ? env : {}).map(([name, value]) => [name, String(value)] as const);
  return { command, args, env: Object.fromEntries(variables) };
}

function unlessEmpty(field: string, values: object): Record<string, object> {
  return Object.keys(values).length > 0 ? { [field]: values } : {};
}
