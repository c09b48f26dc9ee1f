import { existsSync } from "node:fs";
import { join } from "node:path";
import { is } from "../../core/fields.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import type { Format, Path } from "../edit/format.ts";
import { json, jsonFor } from "../edit/json.ts";
import { toml } from "../edit/toml.ts";
import type { ClientName } from "../flags/commands.ts";
import { claudeFolders, vscodeData, xdgConfig, type Launch, type Machine } from "./machine.ts";
import { placeholders, type PlaceholderSyntax } from "./placeholders.ts";

export interface ClientSpec {
  readonly title: string;
  /** Returns the client's files for all projects. Here and in `projectFiles`, the first that exists is used, or else the last. */
  userFiles(machine: Machine): readonly string[];
  readonly projectFiles: readonly string[];
  /** True if the client merges all of its files. An entry is then updated in the file that has it. */
  readonly mergesFiles?: boolean;
  /** The format of the client's files. It refuses what the client itself cannot parse. */
  readonly format: Format;
  /** The member of the file that holds the servers by name. */
  readonly key: string;
  /** The section in which a newer version keeps its servers. If the file has it, its entries win and new ones go there. */
  readonly newerSection?: Path;
  /** The member of an entry that holds its variables, if that is not `env`. */
  readonly variablesKey?: string;
  toEntry(launch: Launch): Record<string, unknown>;
  /** The syntax with which the client fills variables into an entry. */
  readonly placeholders?: PlaceholderSyntax;
  /** Returns the reason why the client cannot use a server of this name, if there is one. */
  nameProblem?(name: string): string | undefined;
  /** True if the client passes the whole environment of its terminal to its servers. */
  readonly passesEnvironment?: boolean;
  /** Tells the user how to make the client load the change. */
  readonly next: string;
}

const plain = ({ env, ...words }: Launch): Record<string, unknown> => ({ ...words, ...unlessEmpty("env", env) });
const typed = (launch: Launch): Record<string, unknown> => ({ type: "stdio", ...plain(launch) });

export const clients: Readonly<Record<ClientName, ClientSpec>> = {
  "claude-code": {
    title: "Claude Code",
    userFiles: ({ home, env }) => [join(env["CLAUDE_CONFIG_DIR"] || home, ".claude.json")],
    projectFiles: [".mcp.json"],
    format: jsonFor("Claude Code"),
    key: "mcpServers",
    toEntry: typed,
    placeholders: placeholders.claudeCode,
    passesEnvironment: true,
    next: "Start a new session of Claude Code, in a folder that it trusts. /mcp shows the server.",
  },
  "claude-desktop": {
    title: "Claude Desktop",
    userFiles: (machine) => claudeFolders(machine).map((folder) => join(folder, "claude_desktop_config.json")),
    projectFiles: [],
    format: jsonFor("Claude Desktop"),
    key: "mcpServers",
    toEntry: plain,
    next: "Quit Claude Desktop and open it again. Closing its window is not enough.",
  },
  cursor: {
    title: "Cursor",
    userFiles: ({ home }) => [join(home, ".cursor", "mcp.json")],
    projectFiles: [".cursor/mcp.json"],
    format: jsonFor("Cursor", { comments: true }),
    key: "mcpServers",
    toEntry: typed,
    placeholders: placeholders.editor,
    next: "Restart Cursor. Its MCP settings show the server.",
  },
  vscode: {
    title: "VS Code",
    userFiles: (machine) => [join(vscodeData(machine), "User", "mcp.json")],
    projectFiles: [".vscode/mcp.json"],
    format: json,
    key: "servers",
    toEntry: typed,
    placeholders: placeholders.editor,
    next: 'In VS Code, run "MCP: List Servers" and start it.',
  },
  codex: {
    title: "Codex",
    userFiles: ({ home, env }) => [join(env["CODEX_HOME"] || join(home, ".codex"), "config.toml")],
    projectFiles: [".codex/config.toml"],
    format: toml,
    key: "mcp_servers",
    toEntry: plain,
    next: "Start a new session of Codex. It reads a project's file only if it trusts that project. /mcp shows the server.",
  },
  "gemini-cli": {
    title: "Gemini CLI",
    userFiles: ({ home, env }) => [join(env["GEMINI_CLI_HOME"] || home, ".gemini", "settings.json")],
    projectFiles: [".gemini/settings.json"],
    format: jsonFor("Gemini CLI", { comments: true }),
    key: "mcpServers",
    toEntry: plain,
    placeholders: placeholders.gemini,
    nameProblem: (name) =>
      name.includes("_")
        ? `Gemini CLI's policies do not hold for a server with "_" in its name. Call it ${name.replaceAll("_", "-")}.`
        : undefined,
    next: "Start a new session of Gemini CLI, in a folder that it trusts. /mcp shows the server.",
  },
  opencode: {
    title: "opencode",
    userFiles: (machine) =>
      ["opencode.jsonc", "opencode.json"].map((name) => join(xdgConfig(machine), "opencode", name)),
    projectFiles: ["opencode.jsonc", "opencode.json"],
    mergesFiles: true,
    format: json,
    key: "mcp",
    newerSection: ["mcp", "servers"],
    variablesKey: "environment",
    toEntry: ({ command, args, env }) => ({
      type: "local",
      command: [command, ...args],
      ...unlessEmpty("environment", env),
    }),
    placeholders: placeholders.opencode,
    passesEnvironment: true,
    next: 'Start a new session of opencode. "opencode mcp list" shows the server.',
  },
};

export function chooseFile(files: readonly string[]): string | undefined {
  return files.find((file) => existsSync(file)) ?? files.at(-1);
}

/** Reads an entry of any client. Returns undefined for an entry that starts no program. */
export function toLaunch(entry: unknown): Launch | undefined {
  const words = [getOwn(entry, "command"), getOwn(entry, "args") ?? []].flat();
  if (!is.strings[1](words)) return undefined;
  const [command = "", ...args] = words as string[];
  const env = getOwn(entry, "env") ?? getOwn(entry, "environment");
  const variables = Object.entries(isRecord(env) ? env : {}).map(([name, value]) => [name, String(value)] as const);
  return { command, args, env: Object.fromEntries(variables) };
}

function unlessEmpty(field: string, values: object): Record<string, object> {
  return Object.keys(values).length > 0 ? { [field]: values } : {};
}
