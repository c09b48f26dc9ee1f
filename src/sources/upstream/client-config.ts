// A client's own list of servers, such as `.mcp.json` or `claude_desktop_config.json`, as a source.
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import type { ClientConfigLocation, SourceLocation } from "../../core/location.ts";
import type { Problem } from "../../core/source.ts";
import { readJsonc } from "../data-file.ts";
import { toLocation } from "../kinds.ts";
import { checkHeaders, type LoadContext } from "../locations.ts";
import { isSetting } from "./environment.ts";

/** Where clients keep their servers: most, VS Code's `mcp.json`, Zed, and VS Code's settings. */
const TABLES = [["mcpServers"], ["servers"], ["context_servers"], ["mcp", "servers"]];
/** Lists the files that the Toolwrights above this process are serving. */
const SERVED_VARIABLE = "TOOLWRIGHT_CLIENT_CONFIGS";
const PLACEHOLDER = /\$\{(?:env:)?([^{}]+?)(?::-([^{}]*))?\}/g;

/** Serves each server of the file under its name as a prefix. An entry that cannot be used costs only itself. */
export async function load({ clientConfig }: ClientConfigLocation, context: LoadContext): Promise<void> {
  const path = resolve(clientConfig);
  const served = process.env[SERVED_VARIABLE]?.split("\n") ?? [];
  if (served.includes(path)) throw new SetupError(`${path} starts a Toolwright that serves the same file again.`);
  const file = readJsonc(path);
  const tableAt = (keys: string[]): unknown => keys.reduce<unknown>((parent, key) => getOwn(parent, key), file.value);
  const keys = TABLES.find((candidate) => isRecord(tableAt(candidate)));
  if (!keys) throw file.mistake([], 'There is no "mcpServers" or "servers" object.');
  // A file in a folder such as .vscode or .cursor belongs to the project above it.
  const folder = basename(dirname(path)).startsWith(".") ? dirname(dirname(path)) : dirname(path);
  const ownEnv = { [SERVED_VARIABLE]: [...served, path].join("\n") };

  const problems: Problem[] = [];
  const locations: SourceLocation[] = [];
  for (const [name, entry] of Object.entries(tableAt(keys) as object)) {
    const variables = variablesOf(entry);
    for (const variable of Object.keys(variables)) context.namedVariables.add(variable);
    if (getOwn(entry, "disabled") === true || getOwn(entry, "enabled") === false) continue;
    try {
      const location = toServer(name, entry, folder, variables, ownEnv);
      if (!servesFile(location, path)) locations.push(location);
    } catch (error) {
      problems.push({ origin: file.locate([...keys, name]), message: `The server "${name}": ${messageOf(error)}` });
    }
  }
  context.add({ name: "toolwright", folder: dirname(path), items: [], problems });
  context.given.push(...locations);
  for (const location of locations) await context.include(location);
}

function toServer(
  name: string,
  entry: unknown,
  folder: string,
  variables: Record<string, string>,
  ownEnv: Record<string, string>,
): SourceLocation {
  const text = (value: unknown): string => {
    if (typeof value === "object" || value === undefined) throw new Error("a value that should be text is not.");
    return expand(String(value as string), folder);
  };
  const texts = (field: string): Record<string, string> =>
    Object.fromEntries(Object.entries(getOwn(entry, field) ?? {}).map(([key, value]) => [key, text(value)]));
  const prefix = name.replace(/\W+/g, "_");
  const command = getOwn(entry, "command");
  const url = getOwn(entry, "url") ?? getOwn(entry, "serverUrl") ?? getOwn(entry, "httpUrl");
  if (url !== undefined) return toLocation({ url: text(url), headers: checkHeaders(texts("headers")), prefix });
  if (command === undefined) throw new Error('it has neither a "command" nor a "url".');
  if (getOwn(entry, "envFile") !== undefined) throw new Error('"envFile" is not read. Put its variables in "env".');
  const words = [command, getOwn(entry, "args") ?? []].flat().map(text);
  const cwd = text(getOwn(entry, "cwd") ?? ".");
  return toLocation({ command: words, env: { ...variables, ...texts("env"), ...ownEnv }, cwd, prefix }, folder);
}

/** Returns the variables that an entry's placeholders name, as far as they are set and may hold a secret. */
function variablesOf(entry: unknown): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const [, name = ""] of JSON.stringify(entry).matchAll(PLACEHOLDER)) {
    const value = process.env[name];
    if (typeof value === "string" && !isSetting(name, value)) variables[name] = value;
  }
  return variables;
}

/** Fills in `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${workspaceFolder}` and `${userHome}`. */
function expand(text: string, folder: string): string {
  const known = { workspaceFolder: folder, userHome: homedir() };
  return text.replace(PLACEHOLDER, (_whole, name: string, fallback?: string) => {
    const value = (getOwn(known, name) as string | undefined) ?? process.env[name];
    const filled = fallback === undefined ? value : value || fallback;
    if (filled !== undefined) return filled;
    if (name.startsWith("input:")) throw new Error(`only its client can ask for \${${name}}. Use \${env:NAME}.`);
    throw new Error(`the variable ${name} is not set.`);
  });
}

/** Whether an entry is the Toolwright that serves this very file, which would start itself without end. */
function servesFile(location: SourceLocation, path: string): boolean {
  if (typeof location !== "object" || !("command" in location)) return false;
  const { command, cwd = "." } = location;
  return command.includes("serve") && command.some((word) => resolve(cwd, word) === path);
}
