import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Command } from "commander";
import { SetupError } from "../../core/errors.ts";
import { packageRoot } from "../../sources/own-package.ts";
import { json } from "../edit/json.ts";
import { toml } from "../edit/toml.ts";
import { INSTALL_FLAGS, type ClientName } from "../flags/install.ts";
import type { SourceFlags } from "../flags/locations.ts";
import { chooseFile, clients, toLaunch, type Client, type Launch } from "../install/clients.ts";
import { BACKUP, ConfigFile } from "../install/config-file.ts";
import { describeLaunch, mayHoldSecrets, withoutSecrets } from "../install/entry.ts";
import { thisMachine } from "../install/machine.ts";
import { findSlot } from "../install/slot.ts";
import { passedFlags } from "../served/flags.ts";
import { checkPresent, toServed } from "../served/sources.ts";
import { paint, print, warn } from "../terminal.ts";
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
const wording = {
  free: ["add", "Added", "to"],
  own: ["update", "Updated", "in"],
  foreign: ["replace", "Replaced", "in"],
} as const;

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

  const { name, state } = findSlot(file, served, flags, command);
  if (flags.remove)
    return state === "free"
      ? print(`${client.title} has no "${name}" in ${file.path}.`)
      : remove(file, name, client, flags);

  if (served !== "gramps") served.forEach(checkPresent);
  const launch = describeLaunch(served, passedFlags(command, INSTALL_FLAGS, served === "gramps"), flags.env ?? []);
  const before = file.servers[name];
  const put = (into: ConfigFile): ConfigFile => {
    // Another server's variables and permissions must not pass to this one.
    if (state === "foreign") into.remove(name);
    into.merge(name, client.toEntry(launch));
    return into;
  };
  put(file);
  for (const warning of warnings(client, launch, flags)) warn(warning);

  const [verb, done, preposition] = wording[state];
  const what = `"${name}" ${preposition} ${client.title}`;
  if (!file.isChanged) print(`${client.title} already has "${name}": ${file.path}`);
  else if (flags.dryRun) print(`Would ${verb} ${what}: ${file.path}`);
  else if (state === "free") save(file, `${done} ${what}`);
  if (flags.dryRun) return print(`\n${format.set("", [client.key, name], client.toEntry(withoutSecrets(launch)))}`);

  const { tryOut, reportTools, reportGrampsLogin } = await import("../install/trial.ts");
  const entry = toLaunch(file.servers[name])!;
  const replaces = file.isChanged && state !== "free";
  const outcome = await tryOut(client, entry, flags.trustChanged);
  if ("fault" in outcome)
    throw new SetupError(
      replaces
        ? `"${name}" was left as it is, since the new entry's server ${outcome.fault} Mend that and run this again.`
        : `The entry is written, but its server ${outcome.fault} Mend that and run this again, or add --remove.`,
    );
  if (replaces) {
    // A client that is open may have written its other settings during the trial.
    const fresh = new ConfigFile(file.path, format, client.key);
    if (!isDeepStrictEqual(fresh.servers[name], before))
      throw new SetupError(`Another program has just changed "${name}" in ${file.path}. Run the command again.`);
    save(put(fresh), `${done} ${what}`);
  }
  reportTools(outcome.tools);
  if (served === "gramps") reportGrampsLogin(client, entry);
  print(`\n${client.next}`);
}

function locate(client: Client, { file, scope }: Flags): string {
  const chosen = file ?? chooseFile(scope === "project" ? client.projectFiles : client.userFiles(thisMachine()));
  if (chosen === undefined) throw new UsageError(`${client.title} has no settings for one project. Leave --scope out.`);
  return resolve(chosen);
}

function remove(file: ConfigFile, name: string, client: Client, { dryRun }: Flags): void {
  const launch = toLaunch(file.servers[name]);
  file.remove(name);
  if (dryRun) return print(`Would remove "${name}" from ${client.title}: ${file.path}`);
  save(file, `Removed "${name}" from ${client.title}`);
  if (!launch || mayHoldSecrets(launch))
    warn(`The entry's values, which may be secrets, are still in ${file.path}${BACKUP}. Delete it if they are.`);
}

function save(file: ConfigFile, what: string): void {
  const backup = file.save();
  print(`${paint("green", what)}: ${file.path}`);
  if (backup) print(paint("dim", `The file as it was: ${backup}`));
}

function* warnings({ title, placeholder }: Client, launch: Launch, { scope }: Flags): Generator<string> {
  const { args, env } = launch;
  if (/[\\/](_npx|dlx)[\\/]/.test(packageRoot))
    yield "This copy of Toolwright is in a cache, and the entry ends with it. Install Toolwright, and run this again.";
  if (scope === "project" && mayHoldSecrets(launch))
    yield "The entry may hold secrets, and is in a file of the project. Keep it and its backup out of version control.";
  for (const [name, value] of Object.entries({ "an argument": args.join(" "), ...env }))
    if (placeholder && value.match(placeholder))
      yield `${title} reads a part of ${name} as a variable, and replaces it.`;
}
