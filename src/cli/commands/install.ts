import { resolve } from "node:path";
import type { Command } from "commander";
import { SetupError } from "../../core/errors.ts";
import { member } from "../../core/json.ts";
import { printable } from "../../core/printable.ts";
import { reasonOf } from "../../sources/upstream/faults.ts";
import { INSTALL_FLAGS, type ClientName } from "../flags/install.ts";
import { chooseFile, clients, thisMachine, toLaunch, type Client, type Launch } from "../install/clients.ts";
import { ConfigFile } from "../install/config-file.ts";
import { describeLaunch, serves, withoutSecrets } from "../install/entry.ts";
import { json } from "../install/json.ts";
import { passedFlags } from "../install/passed-flags.ts";
import { checkPresent, defaultName, toServed, type Served } from "../install/served.ts";
import { toml } from "../install/toml.ts";
import { asStartedBy, listTools, logInToGramps } from "../install/trial.ts";
import type { SourceFlags } from "../locations.ts";
import { packageRoot } from "../package.ts";
import { paint, print, remark } from "../terminal.ts";
import { UsageError } from "../usage.ts";

interface Flags extends SourceFlags {
  name?: string;
  env?: string[];
  scope?: "user" | "project";
  file?: string;
  dryRun?: boolean;
  remove?: boolean;
}

const formats = { json, toml };
const NAMES_SHOWN = 12;

export default async function install(
  id: ClientName,
  sources: string[],
  flags: Flags,
  command: Command,
): Promise<void> {
  const client = clients[id];
  const served = toServed(sources, flags);
  const format = formats[client.format];
  const file = new ConfigFile(locate(client, flags), format, client.key);

  // An entry for these sources is found again, under whatever name it was given.
  const own = Object.entries(file.servers).flatMap(([key, entry]) => (serves(toLaunch(entry), served) ? key : []));
  const name = flags.name ?? (own.length === 1 ? own[0]! : defaultName(served));
  const isTaken = member(file.servers, name) !== undefined;
  const isOwn = own.includes(name);
  if (isTaken && !isOwn && flags.name === undefined) {
    const fix = flags.remove ? "to remove it all the same" : "to replace it, or another name to keep both";
    throw new SetupError(`"${name}" in ${file.path} is another server. Pass --name ${name} ${fix}.`);
  }
  if (flags.remove) {
    if (!isTaken && own.length > 1 && flags.name === undefined)
      throw new SetupError(`${client.title} has this server as ${own.join(" and ")}. Choose one with --name.`);
    return isTaken ? remove(file, name, client, flags) : print(`${client.title} has no "${name}" in ${file.path}.`);
  }

  if (served !== "gramps") served.forEach(checkPresent);
  const launch = describeLaunch(served, passedFlags(command, INSTALL_FLAGS, served === "gramps"), flags.env ?? []);
  // Another server's variables and permissions must not pass to this one.
  if (isTaken && !isOwn) file.remove(name);
  file.merge(name, client.toEntry(launch));
  for (const warning of warnings(client, launch, flags)) remark(`warn: ${warning}`);

  const [verb, done, preposition] = !isTaken
    ? ["add", "Added", "to"]
    : isOwn
      ? ["update", "Updated", "in"]
      : ["replace", "Replaced", "in"];
  const what = `"${name}" ${preposition} ${client.title}`;
  if (!file.isChanged) print(`${client.title} already has "${name}": ${file.path}`);
  else if (flags.dryRun) print(`Would ${verb} ${what}: ${file.path}`);
  else save(file, `${done} ${what}`);
  if (flags.dryRun) return print(`\n${format.set("", [client.key, name], client.toEntry(withoutSecrets(launch)))}`);

  await tryOut(asStartedBy(client, toLaunch(file.servers[name])!), served, flags);
  print(`\n${client.next}`);
}

function locate(client: Client, { file, scope }: Flags): string {
  const chosen = file ?? chooseFile(scope === "project" ? client.projectFiles : client.userFiles(thisMachine()));
  if (chosen === undefined) throw new UsageError(`${client.title} has no settings for one project. Leave --scope out.`);
  return resolve(chosen);
}

function remove(file: ConfigFile, name: string, client: Client, { dryRun }: Flags): void {
  file.remove(name);
  if (dryRun) print(`Would remove "${name}" from ${client.title}: ${file.path}`);
  else save(file, `Removed "${name}" from ${client.title}`);
}

function save(file: ConfigFile, what: string): void {
  const backup = file.save();
  print(`${paint("green", what)}: ${file.path}`);
  if (backup) print(paint("dim", `The file as it was: ${backup}`));
}

function* warnings({ title, placeholder }: Client, { args, env }: Launch, { scope }: Flags): Generator<string> {
  if (/[\\/](_npx|dlx)[\\/]/.test(packageRoot))
    yield "This copy of Toolwright is in a cache, and the entry ends with it. Install Toolwright, and run this again.";
  if (scope === "project" && Object.keys(env).length > 0)
    yield "The variables' values are in a file of the project. Keep it and its backup out of version control.";
  for (const [name, value] of Object.entries({ "an argument": args.join(" "), ...env }))
    if (placeholder && value.match(placeholder))
      yield `${title} reads a part of ${name} as a variable, and replaces it.`;
}

async function tryOut(launch: Launch, served: Served, { trustChanged }: Flags): Promise<void> {
  // In the entry, this flag would accept every later change too.
  const args = trustChanged ? launch.args.toSpliced(2, 0, "--trust-changed") : launch.args;
  const tools = await listTools({ ...launch, args }).catch((error: unknown) => {
    const fix = "Mend that and run this again, or add --remove. Variables that it needs are given with --env.";
    throw new SetupError(`The entry is written, but its server does not start: ${reasonOf(error)} ${fix}`);
  });
  const more = tools.length > NAMES_SHOWN ? ` and ${tools.length - NAMES_SHOWN} more` : "";
  const names = tools.length > 0 ? `: ${printable(tools.slice(0, NAMES_SHOWN).join(", "))}${more}` : ".";
  print(`It starts, and has ${tools.length} ${tools.length === 1 ? "tool" : "tools"}${names}`);
  if (served !== "gramps") return;

  const { isConnected, report } = logInToGramps(launch);
  if (isConnected) print(printable(report));
  else remark(`warn: It cannot log in yet. ${report} Settings are given with --env NAME=value or --settings FILE.`);
}
