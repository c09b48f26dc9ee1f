import type { Command } from "commander";
import { UsageError } from "../usage.ts";
import { addAuthoring } from "./authoring.ts";
import { addBundle } from "./bundle.ts";
import { addGramps } from "./gramps.ts";
import { addInspecting } from "./inspecting.ts";
import { addInstall } from "./install.ts";
import { addManifestCommands } from "./manifest.ts";
import { addOperating } from "./operating.ts";
import { addPackages } from "./packages.ts";
import { addServing } from "./serving.ts";
import { passAfterDashes } from "./sources.ts";

type AddCommands = (program: Command) => void;

/** By their heading in the help. */
const groups: Readonly<Record<string, readonly AddCommands[]>> = {
  "Write tools:": [addAuthoring, addManifestCommands],
  "Try them:": [addInspecting],
  "Serve them:": [addServing, addGramps],
  "Share them:": [addInstall, addBundle, addPackages],
  "Operate a store:": [addOperating],
};

/**
 * Dropping an earlier value of these flags could do harm. A second `--args` would lose the `dry_run` of the first, a
 * second `--profile` could offer more tools, and a second `--user` would leave the first user's grant in force.
 */
const UNREPEATABLE_FLAGS = ["--args", "--profile", "--manifest-hash", "--audit", "--settings", "--user", "--app"];

/** Declares every command with its flags. A command's code is loaded only when it runs. */
export function addCommands(program: Command, afterDashes: readonly string[] | undefined): void {
  for (const [heading, adders] of Object.entries(groups)) {
    program.commandsGroup(heading);
    for (const add of adders) add(program);
  }
  refuseRepeatedValues(program);
  program.commandsGroup("Get help:").helpCommand(true);
  program.hook("preAction", (_, command) => {
    if (afterDashes) passAfterDashes(command, afterDashes);
    refuseEmptyValues(command);
  });
}

/** An empty value is mostly a shell variable that is not set. Taken as no flag, it could switch a safeguard off. */
function refuseEmptyValues(command: Command): void {
  const empty = command.options.find((option) => command.getOptionValue(option.attributeName()) === "");
  if (empty) throw new UsageError(`${empty.long} is empty. Give it a value, or leave it out.`);
}

/** When a flag that takes one value is repeated, the last value wins, unless the flag is one of `UNREPEATABLE_FLAGS`. */
function refuseRepeatedValues(command: Command): void {
  for (const option of command.options.filter(({ long }) => UNREPEATABLE_FLAGS.includes(long!))) {
    let first: string | undefined;
    command.on(`option:${option.name()}`, (value: string) => {
      first ??= value;
      if (value !== first) throw new UsageError(`${option.long} is given twice, but takes one value. Give it once.`);
    });
  }
  command.commands.forEach(refuseRepeatedValues);
}
