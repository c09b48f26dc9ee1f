import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { didYouMean } from "../../core/spelling.ts";
import { check } from "../../gramps/check.ts";
import { gramps, type GrampsOptions } from "../../gramps/index.ts";
import { missingSettings, resolveSettings } from "../../gramps/settings.ts";
import { Tree } from "../../gramps/tree.ts";
import { isLoopback } from "../../mcp/http/guard.ts";
import { createServer, type ListenOptions } from "../../server/index.ts";
import { readTextFile } from "../../sources/text-file.ts";
import type { OpenFlags } from "../open.ts";
import { runServer } from "../run-server.ts";
import { print, remark } from "../terminal.ts";

type Flags = OpenFlags & ListenOptions & { http?: boolean; check?: boolean; settings?: string };

const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

export default async function serveGramps(flags: Flags): Promise<void> {
  if (flags.settings) Object.assign(process.env, readSettings(flags.settings));
  const options = { profile: flags.profile as GrampsOptions["profile"] };
  const settings = resolveSettings(options);
  if (flags.check) {
    print(await check(new Tree(settings)));
    const config = flags.settings && clientConfig(flags.settings, flags.profile);
    if (config) print(`\nGive your assistant this configuration:\n\n${config}`);
    return;
  }

  const listening = flags.http || wantsHttp() ? toListenOptions(flags) : undefined;
  const missing = missingSettings(settings);
  // On stdio a failure to start is buried in the client's log, whereas the assistant can pass a tool's error on.
  if (missing && listening) throw new SetupError(missing);
  if (missing) remark(missing);
  if (listening?.host && !isLoopback(listening.host) && !settings.apiKey && !flags.allowAnonymous) {
    const fix = "Set MCP_API_KEY to a long random text, or pass --allow-anonymous.";
    throw new SetupError(`On ${listening.host} anyone on the network could use your family tree. ${fix}`);
  }

  const served = gramps(options);
  const { target, store, audit } = flags;
  const allowedHosts = variable("MCP_ALLOWED_HOSTS")?.split(/[\s,]+/);
  const server = await createServer({ ...served, target, store, audit, allowedHosts });
  await runServer(server, "gramps", served.tools.length, listening);
}

const settingNames = `GRAMPS_API_URL GRAMPS_USERNAME GRAMPS_PASSWORD GRAMPS_TREE_ID GRAMPS_READ_ONLY GRAMPS_PROFILE
  GRAMPS_DATE_ORDER GRAMPS_MEDIA_MAX_BYTES GRAMPS_MEDIA_ALLOWED_TYPES GRAMPS_MEDIA_ALLOW_PRIVATE GRAMPS_MEDIA_UPLOAD_DIR
  MCP_TRANSPORT MCP_HOST MCP_PORT MCP_PATH MCP_API_KEY MCP_ALLOWED_HOSTS`.split(/\s+/);

/** Unlike in a shell's file, a value is the whole rest of its line, so that no character of a password needs care. */
function readSettings(path: string): Record<string, string> {
  const settings: Record<string, string> = {};
  const lines = readTextFile(path).split(/\r\n?|\n/);
  for (const [index, line] of lines.entries()) {
    if (/^\s*(?:#|$)/.test(line)) continue;
    const [, given = "", value = ""] = /^\s*(?:export )?(\w+)\s*=(.*)$/.exec(line) ?? [];
    const name = given.toUpperCase();
    // A misspelt GRAMPS_READ_ONLY must not pass. The line is not quoted, since it may hold the password.
    if (!settingNames.includes(name)) {
      const hint = didYouMean(name, settingNames) || " The file has to be plain text, with lines of NAME=value.";
      throw new SetupError(`Line ${index + 1} of ${path} is not a known setting.${hint}`);
    }
    settings[name] = value.trim().replace(/^(?:"(.*)"|'(.*)'|“(.*)”)$/, "$1$2$3");
  }
  return settings;
}

/** With full paths, since a desktop client has neither the user's PATH nor their folder. */
function clientConfig(settings: string, profile: string | undefined): string {
  const args = [
    realpathSync(process.argv[1]!),
    "gramps",
    "--settings",
    resolve(settings),
    ...(profile ? ["--profile", profile] : []),
  ];
  return JSON.stringify({ mcpServers: { gramps: { command: process.execPath, args } } }, null, 2);
}

function wantsHttp(): boolean {
  const transport = variable("MCP_TRANSPORT") ?? "stdio";
  if (/^(?:stdio|(?:streamable[-_]?)?http)$/i.test(transport)) return /http/i.test(transport);
  throw new SetupError(`MCP_TRANSPORT is "${transport}". It has to be stdio or http.`);
}

/** A flag wins over its variable. */
function toListenOptions({ host, port, path, allowAnonymous }: Flags): ListenOptions {
  const givenPort = variable("MCP_PORT");
  if (givenPort && !(/^\d+$/.test(givenPort) && Number(givenPort) <= 65_535)) {
    throw new SetupError(`MCP_PORT is "${givenPort}". It has to be a number from 0 to 65535.`);
  }
  return {
    host: host ?? variable("MCP_HOST"),
    port: port ?? (givenPort === undefined ? undefined : Number(givenPort)),
    path: path ?? variable("MCP_PATH"),
    allowAnonymous,
  };
}
