// The command line as it is declared. Of a description, only the default that it states is kept.
import { createProgram } from "../../src/cli/program.ts";

export function describeCommands(command: any = createProgram(), parents = []) {
  const path = [...parents, command.name()];
  const flags = command.options.toSorted((a, b) => a.long.localeCompare(b.long, "en"));
  const own = [
    [path.join(" "), ...command.aliases()].join(" | "),
    ...command.registeredArguments.map((argument) => lineFor(nameOf(argument), argument)),
    ...flags.map((option) => lineFor(option.flags, option)),
  ].join("\n");
  const commands = command.commands.toSorted((a, b) => a.name().localeCompare(b.name(), "en"));
  return [own, ...commands.map((child) => describeCommands(child, path))].join("\n\n");
}

function nameOf(argument) {
  const name = `${argument.name()}${argument.variadic ? "..." : ""}`;
  return argument.required ? `<${name}>` : `[${name}]`;
}

function lineFor(name, { description, defaultValue, argChoices, implied, conflictsWith, mandatory }) {
  const fallback =
    defaultValue === undefined ? /\(default: (.*)\)/.exec(description)?.[1] : JSON.stringify(defaultValue);
  const facts = [
    mandatory && "required",
    argChoices && `one of ${argChoices.join(", ")}`,
    fallback && `default: ${fallback}`,
    description.includes("may be repeated") && "repeats",
    implied && `implies ${Object.keys(implied).join(", ")}`,
    conflictsWith?.length > 0 && `not with ${conflictsWith.join(", ")}`,
  ].filter(Boolean);
  return `  ${name}${facts.length > 0 ? `  (${facts.join("; ")})` : ""}`;
}
