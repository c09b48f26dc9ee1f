import { existsSync, realpathSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { check, checkSettings } from "../../gramps/check.ts";
import { gramps, type GrampsOptions } from "../../gramps/index.ts";
import {
  ignoredVariables,
  parseSettings,
  resolveSettings,
  textOf,
  valueOf,
  type Environment,
} from "../../gramps/settings.ts";
import { isPublicHost } from "../../mcp/http/endpoint.ts";
import { createServer, type ListenOptions } from "../../server/index.ts";
import { readTextFile } from "../../sources/text-file.ts";
import { readPort, type AllowFlags } from "../flags/common.ts";
import type { OpenFlags } from "../open/sources.ts";
import { withAbsolutePath, type Flag } from "../server-spec.ts";
import { print, UsageError, warn } from "../terminal.ts";
import { runServer } from "./serve.ts";

interface Flags extends OpenFlags, AllowFlags, ListenOptions {
  http?: boolean;
  check?: boolean;
  settings?: string;
  file?: string;
  mediaDir?: string;
  demo?: boolean;
}

export default async function serveGramps(flags: Flags): Promise<void> {
  const { settings: settingsFile, file, demo, mediaDir, profile, target, search, code, store, audit } = flags;
  // An empty value, as from a variable that is not set, must not fall back to a tree that can be written to.
  if (file === "") throw new UsageError("--file needs a path, or the name of a desktop tree.");
  const env = { ...process.env, ...(settingsFile && readSettings(settingsFile)) };
  const options = { env, file, demo, media: { dir: mediaDir }, profile: profile as GrampsOptions["profile"] };
  const settings = resolveSettings(options);
  if (flags.check) {
    print([await check(settings), ...ignoredVariables(env)].join("\n"));
    if (settingsFile ?? file ?? demo) print(`\nGive your assistant this configuration:\n\n${clientConfig(flags)}`);
    return;
  }

  const listening = toListenOptions(flags, env);
  const fault = await checkSettings(settings).catch(messageOf);
  // On stdio, a failure to start is hidden in the client's log. So the server starts, and each tool reports what is wrong.
  if (fault && listening) throw new SetupError(fault);
  const allowedHosts = flags.allowedHost ?? textOf(env, "MCP_ALLOWED_HOSTS")?.match(/[^\s,]+/g) ?? undefined;
  const exposed = [listening?.host, ...(allowedHosts ?? [])].find((host) => host && isPublicHost(host));
  if (listening && exposed && !settings.apiKey && !flags.allowAnonymous) {
    const fix = "Set MCP_API_KEY to a long random text, or pass --allow-anonymous.";
    throw new SetupError(`On ${exposed} anyone on the network could use your family tree. ${fix}`);
  }
  if (fault) warn(fault);
  for (const ignored of ignoredVariables(env)) warn(ignored);

  const served = gramps(options);
  const server = await createServer({
    ...served,
    target,
    search,
    code,
    store,
    audit,
    allowedHosts,
    allowedOrigins: flags.allowedOrigin,
  });
  await runServer(server, "gramps", served.tools.length, listening);
}

/** A tree or its media may be named from the folder of the settings file, since a client starts the server elsewhere. */
function readSettings(path: string): Environment {
  const settings = { ...parseSettings(readTextFile(path), path) };
  for (const name of ["GRAMPS_FILE", "GRAMPS_MEDIA_DIR"]) {
    const beside = settings[name] && resolve(dirname(path), settings[name]);
    if (beside && existsSync(beside)) settings[name] = beside;
  }
  return settings;
}

/** Returns a client's configuration. Its paths are absolute, since a desktop client has neither the user's PATH nor their folder. */
function clientConfig({ settings, file, mediaDir, demo, profile }: Flags): string {
  const given: Flag[] = [
    ["--settings", settings],
    ["--file", file],
    ["--media-dir", mediaDir],
    ["--profile", profile],
  ];
  const flags = [...given.filter(([, value]) => value).flatMap(withAbsolutePath), ...(demo ? ["--demo"] : [])];
  const args = [realpathSync(process.argv[1]!), "gramps", ...flags];
  return JSON.stringify({ mcpServers: { gramps: { command: process.execPath, args } } }, null, 2);
}

/** Returns undefined for stdio. A flag wins over its environment variable. */
function toListenOptions(flags: Flags, env: Environment): ListenOptions | undefined {
  if (!(flags.http ?? valueOf(env, "MCP_TRANSPORT", "stdio or http", isHttp))) return undefined;
  return {
    host: flags.host ?? textOf(env, "MCP_HOST"),
    port: flags.port ?? valueOf(env, "MCP_PORT", "a number from 0 to 65535", readPort),
    path: flags.path ?? textOf(env, "MCP_PATH"),
    allowAnonymous: flags.allowAnonymous,
  };
}

function isHttp(transport: string): boolean | undefined {
  return /^(?:stdio|(?:streamable[-_]?)?http)$/i.test(transport) ? /http/i.test(transport) : undefined;
}
