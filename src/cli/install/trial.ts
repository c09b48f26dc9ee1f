import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { Client as McpClient } from "@modelcontextprotocol/client";
import { getDefaultEnvironment, StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { SetupError } from "../../core/errors.ts";
import { printable } from "../../core/printable.ts";
import { reasonOf } from "../../sources/upstream/faults.ts";
import { manifest } from "../package.ts";
import { print, remark } from "../terminal.ts";
import type { Client, Launch } from "./clients.ts";

const TIMEOUT = 60_000;
const NAMES_SHOWN = 12;

/** Starts an entry as `client` would, and reports what it has. Throws if it does not start. */
export async function tryOut(
  client: Client,
  entry: Launch,
  { isGramps, trustChanged }: { isGramps: boolean; trustChanged?: boolean },
): Promise<void> {
  const launch = asStartedBy(client, entry);
  // In the entry, this flag would accept every later change too.
  const args = trustChanged ? launch.args.toSpliced(2, 0, "--trust-changed") : launch.args;
  const tools = await listTools({ ...launch, args }).catch((error: unknown) => {
    const fix = "Mend that and run this again, or add --remove. Variables that it needs are given with --env.";
    throw new SetupError(`The entry is written, but its server does not start: ${reasonOf(error)} ${fix}`);
  });
  const more = tools.length > NAMES_SHOWN ? ` and ${tools.length - NAMES_SHOWN} more` : "";
  const names = tools.length > 0 ? `: ${printable(tools.slice(0, NAMES_SHOWN).join(", "))}${more}` : ".";
  print(`It starts, and has ${tools.length} ${tools.length === 1 ? "tool" : "tools"}${names}`);
  if (!isGramps) return;

  const { isConnected, report } = logInToGramps(launch);
  if (isConnected) print(printable(report));
  else remark(`warn: It cannot log in yet. ${report} Settings are given with --env NAME=value or --settings FILE.`);
}

/** A launch as `client` carries it out: with its placeholders filled, and no more of the environment than it passes on. */
function asStartedBy({ placeholder, passesEnvironment }: Client, launch: Launch): Launch {
  const fill = (text: string): string =>
    placeholder ? text.replace(placeholder, (whole, name?: string) => process.env[name ?? ""] ?? whole) : text;
  const own = Object.entries(launch.env).map(([name, value]) => [name, fill(value)] as const);
  const inherited = passesEnvironment ? (process.env as Record<string, string>) : getDefaultEnvironment();
  return { command: launch.command, args: launch.args.map(fill), env: { ...inherited, ...Object.fromEntries(own) } };
}

/** Starts a server outside its project, and gives the names of its tools. What it logs is shown. */
async function listTools({ command, args, env }: Launch): Promise<string[]> {
  const client = new McpClient({ name: "toolwright", version: manifest.version }, { logger: {} });
  try {
    await client.connect(new StdioClientTransport({ command, args: [...args], env, cwd: homedir() }), {
      timeout: TIMEOUT,
    });
    const { tools } = await client.listTools(undefined, { timeout: TIMEOUT });
    return tools.map(({ name }) => name);
  } finally {
    await client.close();
  }
}

/** Gramps lists its tools whatever its settings are, so only a login shows whether they are right. */
function logInToGramps({ command, args, env }: Launch): { isConnected: boolean; report: string } {
  const options = { env, cwd: homedir(), encoding: "utf8", timeout: TIMEOUT } as const;
  const { status, stdout, stderr } = spawnSync(command, [...args, "--check"], options);
  const report = status === 0 ? stdout.split("\n")[0]! : stderr.replace(/^error: /, "") || "Gramps Web did not answer.";
  return { isConnected: status === 0, report: report.trim() };
}
