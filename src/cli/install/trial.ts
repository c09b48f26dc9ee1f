import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { Client as McpClient } from "@modelcontextprotocol/client";
import { getDefaultEnvironment, StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { manifest } from "../package.ts";
import type { Client, Launch } from "./clients.ts";

const TIMEOUT = 60_000;

/** A launch as `client` carries it out: with its placeholders filled, and no more of the environment than it passes on. */
export function asStartedBy({ placeholder, passesEnvironment }: Client, launch: Launch): Launch {
  const fill = (text: string): string =>
    placeholder ? text.replace(placeholder, (whole, name?: string) => process.env[name ?? ""] ?? whole) : text;
  const own = Object.entries(launch.env).map(([name, value]) => [name, fill(value)] as const);
  const inherited = passesEnvironment ? (process.env as Record<string, string>) : getDefaultEnvironment();
  return { command: launch.command, args: launch.args.map(fill), env: { ...inherited, ...Object.fromEntries(own) } };
}

/** Starts a server outside its project, and gives the names of its tools. What it logs is shown. */
export async function listTools({ command, args, env }: Launch): Promise<string[]> {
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
export function logInToGramps({ command, args, env }: Launch): { isConnected: boolean; report: string } {
  const options = { env, cwd: homedir(), encoding: "utf8", timeout: TIMEOUT } as const;
  const { status, stdout, stderr } = spawnSync(command, [...args, "--check"], options);
  const report = status === 0 ? stdout.split("\n")[0]! : stderr.replace(/^error: /, "") || "Gramps Web did not answer.";
  return { isConnected: status === 0, report: report.trim() };
}
