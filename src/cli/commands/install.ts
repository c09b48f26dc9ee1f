import { existsSync } from "node:fs";
import { extname, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Command } from "commander";
import { SetupError } from "../../core/errors.ts";
import { isFolder, packageRoot } from "../../sources/paths.ts";
import { INSTALL_FLAGS, type ClientName } from "../flags/commands.ts";
import type { SourceFlags } from "../flags/locations.ts";
import { chooseFile, clients, toLaunch, type ClientSpec } from "../install/clients.ts";
import { ConfigFile } from "../install/config-file.ts";
import { chooseDeployment } from "../install/deployment.ts";
import {
  DEPLOYMENT,
  describeLaunch,
  hasSecretArguments,
  isHeaderVariable,
  mayHoldSecrets,
  secretVariables,
  withoutSecrets,
} from "../install/entry.ts";
import { thisMachine, type Launch } from "../install/machine.ts";
import { checkPlaceholders, hasPlaceholder } from "../install/placeholders.ts";
import { findSlot, otherEntries, parseServerArguments, serves, type Slot } from "../install/slot.ts";
import { wouldBeCommitted } from "../packages/git.ts";
import { HIDDEN } from "../secrets.ts";
import { checkPresent, passedFlags, toServerSpec, type Flag, type ServerSpec } from "../server-spec.ts";
import { paint, print, UsageError, warn } from "../terminal.ts";

interface Flags extends SourceFlags {
  name?: string;
  env?: string[];
  scope?: "user" | "project";
  file?: string;
  dryRun?: boolean;
  remove?: boolean;
}

/** An entry that loses one of these flags offers more tools or records less. */
const GUARD_FLAGS = ["--profile", "--manifest-hash", "--audit"];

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
  const served = toServerSpec(sources, flags);
  // A tree must never be taken for a client's file, and be written to.
  if (served === "gramps" && flags.file !== undefined && isLikeATree(flags.file))
    throw new UsageError("For install, --file is the client's own JSON or TOML file. Name a family tree with --tree.");
  const valued = command.options.filter(({ required }) => required).map(({ long }) => long!);
  const file = openFile(client, flags, served, valued);

  const slot = findSlot(file, served, flags, valued);
  const { name, state } = slot;
  if (flags.remove)
    return state === "free"
      ? print(`${client.title} has no "${name}" in ${file.path}.`)
      : remove(file, name, client, flags);

  const fault = client.nameProblem?.(name);
  if (fault && state === "own") throw new SetupError(`${fault} Rename it in ${file.path}, and run this again.`);
  if (fault) throw new UsageError(fault);
  if (served !== "gramps") served.forEach(checkPresent);
  const given = describeLaunch(served, passedFlags(command, INSTALL_FLAGS, served === "gramps"), flags.env ?? []);
  checkPlaceholders(client, given, thisMachine());
  if (flags.scope === "project" || flags.file !== undefined) checkNotCommitted(client, file, given);

  const before = file.servers[name];
  const launch = completeLaunch(given, file, slot, valued);
  if (state === "own") checkGuardsKept(name, toLaunch(before)!, launch, valued);
  putEntry(file, slot, client, launch);
  for (const warning of warnings(client, given, flags)) warn(warning);

  const [verb, done, preposition] = wording[state];
  const what = `"${name}" ${preposition} ${client.title}`;
  const isPrivate = writtenSecrets(client, launch).length > 0;
  if (!file.isChanged) print(`${client.title} already has "${name}": ${file.path}`);
  else if (flags.dryRun) print(`Would ${verb} ${what}: ${file.path}`);
  else if (state === "free") save(file, `${done} ${what}`, isPrivate);
  if (flags.dryRun)
    return print(`\n${client.format.set("", file.pathOf(name), client.toEntry(withoutSecrets(launch)))}`);

  const { startTrial, reportTools, reportGrampsLogin } = await import("../install/trial.ts");
  const replaces = file.isChanged && state !== "free";
  const outcome = await startTrial(client, launch, flags.trustChanged);
  if ("fault" in outcome)
    throw new SetupError(
      replaces
        ? `"${name}" was left as it is, since the new entry's server ${outcome.fault} Mend that and run this again.`
        : `The entry is written, but its server ${outcome.fault} Mend that and run this again, or add --remove.`,
    );
  if (replaces) {
    // A client that is open may have written its other settings during the trial.
    const fresh = new ConfigFile(file.path, client);
    if (!isDeepStrictEqual(fresh.servers[name], before))
      throw new SetupError(`Another program has just changed "${name}" in ${file.path}. Run the command again.`);
    putEntry(fresh, slot, client, launch);
    save(fresh, `${done} ${what}`, isPrivate);
  }
  reportTools(outcome.tools);
  if (served === "gramps") reportGrampsLogin(client, launch);
  reportDeployment(launch, state === "own" ? toLaunch(before) : undefined);
  print(`\n${client.next}`);
}

/** A desktop tree is named by its folder, or by a name that is no file. */
function isLikeATree(path: string): boolean {
  return /\.(gramps|gpkg|ged|db)$/i.test(path) || isFolder(path) || (extname(path) === "" && !existsSync(path));
}

function openFile(client: ClientSpec, flags: Flags, served: ServerSpec, valued: readonly string[]): ConfigFile {
  if (flags.file !== undefined) return new ConfigFile(resolve(flags.file), client);
  const paths = flags.scope === "project" ? client.projectFiles : client.userFiles(thisMachine());
  const usual = chooseFile(paths);
  if (usual === undefined) throw new UsageError(`${client.title} has no settings for one project. Leave --scope out.`);
  const hasEntry = ({ servers }: ConfigFile): boolean =>
    flags.name === undefined
      ? Object.values(servers).some((entry) => serves(toLaunch(entry), served, valued))
      : Object.hasOwn(servers, flags.name);
  const merged = client.mergesFiles ? paths.map((path) => new ConfigFile(resolve(path), client)) : [];
  return merged.find(hasEntry) ?? new ConfigFile(resolve(usual), client);
}

/** Throws if the new flags drop a guard. A second run replaces the entry's flags, and renewing a key must not expose every tool. */
function checkGuardsKept(name: string, before: Launch, after: Launch, valued: readonly string[]): void {
  const guardsOf = (launch: Launch): Flag[] =>
    parseServerArguments(launch, valued)?.flags.filter(([flag]) => GUARD_FLAGS.includes(flag)) ?? [];
  const kept = guardsOf(after).map(([flag]) => flag);
  const lost = guardsOf(before).filter(([flag]) => !kept.includes(flag));
  if (lost.length === 0) return;
  throw new SetupError(
    `"${name}" has ${lost.flat().join(" ")}, which this command would take away. Give that again, or --remove the entry first.`,
  );
}

function checkNotCommitted(client: ClientSpec, { path }: ConfigFile, launch: Launch): void {
  const [secret] = writtenSecrets(client, launch);
  if (secret === undefined || !wouldBeCommitted(path)) return;
  const placeholder = client.placeholders && `, or write ${client.placeholders.referTo("NAME")} in place of the value`;
  throw new SetupError(
    `${secret} is a secret, and git would commit it with ${path}. Have git ignore that file${placeholder ?? ""}.`,
  );
}

/** Names the secrets whose values are written into the entry, as opposed to those that a placeholder refers to. */
function writtenSecrets(client: ClientSpec, launch: Launch): string[] {
  const machine = thisMachine();
  const variables = secretVariables(launch).filter(([, value]) => !hasPlaceholder(client, value, machine, true));
  const args = launch.args.map((arg) => (hasPlaceholder(client, arg, machine, false) ? HIDDEN : arg));
  return [...variables.map(([name]) => name), ...(hasSecretArguments({ ...launch, args }) ? ["An argument"] : [])];
}

/** Adds the variables that are kept from the existing entry. It also adds a deployment, unless the user has named one. */
function completeLaunch(given: Launch, file: ConfigFile, { name, state }: Slot, valued: readonly string[]): Launch {
  const previous = toLaunch(file.servers[name]);
  // Another server's variables must not pass to this one, and a header's variable goes with its flag.
  const kept = Object.entries((state === "own" && previous?.env) || {}).filter(
    ([variable]) => variable !== DEPLOYMENT && !isHeaderVariable(variable),
  );
  const { [DEPLOYMENT]: named, ...env } = { ...Object.fromEntries(kept), ...given.env };
  const launch = { ...given, env };
  const others = (): Launch[] => otherEntries(file, name);
  const deployment = named ?? chooseDeployment({ file: file.path, name, launch, previous, others, valued });
  return deployment ? { ...launch, env: { ...env, [DEPLOYMENT]: deployment } } : launch;
}

function putEntry(file: ConfigFile, { name, state }: Slot, client: ClientSpec, launch: Launch): void {
  // Another server's permissions must not pass to this one.
  if (state === "foreign") file.remove(name);
  for (const variable of Object.keys(toLaunch(file.servers[name])?.env ?? {}))
    if (!Object.hasOwn(launch.env, variable)) file.removeField(name, [client.variablesKey ?? "env", variable]);
  file.merge(name, client.toEntry(launch));
}

function reportDeployment({ env }: Launch, previous: Launch | undefined): void {
  const deployment = env[DEPLOYMENT];
  const earlier = previous?.env[DEPLOYMENT];
  if (deployment) print(`It has tasks and consents of its own, as ${DEPLOYMENT}=${deployment}.`);
  if (previous && earlier !== deployment)
    print(`Those that it had stay where they are. To keep using them, add --env ${DEPLOYMENT}=${earlier ?? ""}`);
}

function remove(file: ConfigFile, name: string, client: ClientSpec, { dryRun }: Flags): void {
  const launch = toLaunch(file.servers[name]);
  file.remove(name);
  if (dryRun) return print(`Would remove "${name}" from ${client.title}: ${file.path}`);
  const backup = save(file, `Removed "${name}" from ${client.title}`, false);
  if (!launch || mayHoldSecrets(launch))
    warn(`The entry's values, which may be secrets, are still in ${backup}. Delete it if they are.`);
}

/** Saves the file, reports that, and returns the path of the backup. */
function save(file: ConfigFile, what: string, isPrivate: boolean): string | undefined {
  const backup = file.save({ isPrivate });
  print(`${paint("green", what)}: ${file.path}`);
  if (backup) print(paint("dim", `The file as it was: ${backup}`));
  return backup;
}

function* warnings(client: ClientSpec, launch: Launch, { scope }: Flags): Generator<string> {
  if (/[\\/](_npx|dlx)[\\/]/.test(packageRoot))
    yield "This copy of Toolwright is in a cache, and the entry ends with it. Install Toolwright, and run this again.";
  if (scope === "project" && mayHoldSecrets(launch))
    yield "The entry may hold secrets, and is in a file of the project. Keep it and its backup out of version control.";
  const replaced = (part: string): string => `${client.title} reads a part of ${part} as a variable, and replaces it.`;
  if (hasPlaceholder(client, launch.args.join(" "), thisMachine(), false)) yield replaced("an argument");
  for (const [name, value] of Object.entries(launch.env))
    if (hasPlaceholder(client, value, thisMachine(), true)) yield replaced(name);
}
