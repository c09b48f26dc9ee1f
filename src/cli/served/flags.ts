import type { Command } from "commander";
import { UsageError } from "../usage.ts";

/** A flag of `serve`, with its value if it takes one. */
export type Flag = readonly [name: string, value?: string];

/** These are already part of the sources, or hold for one run only. */
const NOT_PASSED = ["--manifest", "--prefix", "--trust-changed"];
const OF_GRAMPS = ["--profile", "--target", "--store", "--audit", "--settings"];

/** The flags that were given for the server, which are all but the command's `own`. */
export function passedFlags(command: Command, own: readonly string[], isGramps: boolean): Flag[] {
  return command.options.flatMap((option): Flag[] => {
    const name = option.long!;
    const given = command.getOptionValue(option.attributeName()) as string | string[] | true | undefined;
    if (given === undefined || own.includes(name)) return [];
    if (isGramps && !OF_GRAMPS.includes(name)) throw new UsageError(`gramps takes no ${name}.`);
    if (!isGramps && name === "--settings")
      throw new UsageError("--settings is for gramps. Give variables with --env.");
    if (NOT_PASSED.includes(name)) return [];
    return given === true ? [[name]] : [given].flat().map((value) => [name, value]);
  });
}

/** Splits `NAME=value`. An error does not show the text, which may be a bare secret. */
export function toAssignment(text: string, flag: string): [name: string, value: string | undefined] {
  const [, name, value] = /^([A-Za-z_][\w-]*)(?:=(.*))?$/s.exec(text) ?? [];
  if (name === undefined) throw new UsageError(`Write ${flag} NAME=value.`);
  return [name, value];
}
