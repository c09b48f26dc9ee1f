import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { Client } from "@modelcontextprotocol/client";
import { getDefaultEnvironment, StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { printable } from "../../core/text.ts";
import { packageJson } from "../../sources/paths.ts";
import { reasonOf } from "../../sources/upstream/failures.ts";
import { firstLine, plural, print, printError, printNote, warn } from "../terminal.ts";
import type { ClientSpec } from "./clients.ts";
import { maskSecrets } from "./entry.ts";
import { thisMachine, type Launch } from "./machine.ts";
import { fillPlaceholders } from "./placeholders.ts";

const TIMEOUT_MS = 60_000;
const NAMES_SHOWN = 12;
/** Matches the start of a line of `stderrLogger`'s JSON. */
const LOG_RECORD = /^\{"time":"[^"]+","level":"\w+","message":"/;

/** The names of a server's tools, or a fault that completes the sentence "The server …". */
export type TrialResult = { readonly tools: readonly string[] } | { readonly fault: string };

/** Starts an entry as `client` would, and prints what the server logs. */
export async function startTrial(client: ClientSpec, entry: Launch, trustChanged = false): Promise<TrialResult> {
  const launch = asStartedBy(client, entry);
  // The flag is passed for this start only. In the entry, it would accept every later change too.
  const args = trustChanged ? launch.args.toSpliced(2, 0, "--trust-changed") : launch.args;
  // A server starts even if a file fails to load, and only its log shows the failure.
  let errors = 0;
  try {
    const tools = await listTools({ ...launch, args, env: { ...launch.env, TOOLWRIGHT_LOG: "json" } }, (line) => {
      const { level, text: logged } = readLogLine(line);
      const text = maskSecrets(logged, launch);
      if (level !== "error") return printNote(level ? `${level}: ${text}` : text);
      errors++;
      printError(text);
    });
    return errors === 0 ? { tools } : { fault: `starts with ${errors === 1 ? "an error" : plural(errors, "error")}.` };
  } catch (error) {
    const reason = maskSecrets(reasonOf(error), launch);
    return { fault: `does not start: ${reason} Variables that it needs are given with --env.` };
  }
}

export function reportTools(tools: readonly string[]): void {
  const more = tools.length > NAMES_SHOWN ? ` and ${tools.length - NAMES_SHOWN} more` : "";
  const names = tools.length > 0 ? `: ${printable(tools.slice(0, NAMES_SHOWN).join(", "))}${more}` : ".";
  print(`It starts, and has ${plural(tools.length, "tool")}${names}`);
}

/** Gramps lists its tools whatever its settings are, so only a login, or reading its file, shows whether they are right. */
export function reportGrampsLogin(client: ClientSpec, entry: Launch): void {
  const { command, args, env } = asStartedBy(client, entry);
  const options = { env, cwd: homedir(), encoding: "utf8", timeout: TIMEOUT_MS } as const;
  const { status, stdout, stderr } = spawnSync(command, [...args, "--check"], options);
  if (status === 0) {
    print(printable(firstLine(stdout)));
    return print(printable(/^Privacy: .*/m.exec(stdout)?.[0] ?? ""));
  }
  const reason = stderr.replace(/^error: /, "").trim() || "Gramps Web did not answer.";
  if (args.includes("--file") || env["GRAMPS_FILE"]) warn(`It cannot read the tree yet. ${reason}`);
  else
    warn(`It cannot log in yet. Settings are given with --tree PATH, --env NAME=value or --settings FILE. ${reason}`);
  print(
    "Privacy: what is marked private, and the details of the living, are hidden unless GRAMPS_PRIVACY says otherwise.",
  );
}

/** Returns the launch as `client` runs it, with its placeholders filled in and only the environment that the client passes on. */
function asStartedBy(client: ClientSpec, entry: Launch): Launch {
  const launch = fillPlaceholders(client, entry, thisMachine());
  const inherited = client.passesEnvironment ? (process.env as Record<string, string>) : getDefaultEnvironment();
  return { ...launch, env: { ...inherited, ...launch.env } };
}

/** A line that the server's own code printed has no level. */
function readLogLine(line: string): { level?: string; text: string } {
  if (!LOG_RECORD.test(line)) return { text: line };
  try {
    const { level, message, error, data } = JSON.parse(line) as Record<string, unknown>;
    return { level: String(level), text: [message, error ?? JSON.stringify(data)].filter(Boolean).join("\n") };
  } catch {
    return { text: line };
  }
}

/** Starts a server outside its project, and returns the names of its tools. */
async function listTools({ command, args, env }: Launch, onLog: (line: string) => void): Promise<string[]> {
  const client = new Client({ name: "toolwright", version: packageJson.version }, { logger: {} });
  const transport = new StdioClientTransport({ command, args: [...args], env, cwd: homedir(), stderr: "pipe" });
  createInterface({ input: transport.stderr as Readable }).on("line", onLog);
  try {
    await client.connect(transport, { timeout: TIMEOUT_MS });
    const { tools } = await client.listTools(undefined, { timeout: TIMEOUT_MS });
    return tools.map(({ name }) => name);
  } finally {
    await client.close();
  }
}
