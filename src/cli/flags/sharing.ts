import { Argument, InvalidArgumentError, Option, type Command } from "commander";
import { AUDIT, collect, addListingFlags, lazyAction, STORE } from "./common.ts";
import { addSourceFlags, SOURCES } from "./sources.ts";

const clientNames = ["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini-cli", "opencode"] as const;
export type ClientName = (typeof clientNames)[number];

/** The flags of `install` itself. All others are for the server, and go into its entry. */
export const INSTALL_FLAGS = ["--name", "--env", "--scope", "--file", "--dry-run", "--remove"];

export function addInstall(program: Command): void {
  const install = program
    .command("install")
    .description("add a server to an MCP client, and check that it starts")
    .addArgument(new Argument("<client>", clientNames.join(", ")).argParser(toClientName))
    .argument("[source...]", `gramps, or ${SOURCES}`)
    .option("--name <name>", "what the client calls it (default: after the source)", toName)
    .option("--env <name[=value]>", "a variable for it, by default with its present value; may be repeated", collect)
    .addOption(
      new Option("--scope <scope>", "for all of your projects, or for the current folder (default: user)").choices([
        "user",
        "project",
      ]),
    )
    .addOption(new Option("--file <file>", "the client's file, if it is not in its usual place").conflicts("scope"))
    .option("--dry-run", "show the change; write and start nothing")
    .option("--remove", "take it out again");
  addListingFlags(install)
    .option("--settings <file>", "for gramps: a file of its settings, as NAME=value lines")
    .option("--store <store>", STORE)
    .option("--audit <file>", AUDIT)
    .action(lazyAction(() => import("../commands/install.ts")));
  addSourceFlags(install);
}

/** Finds a client by its name. It also accepts spellings such as "gemini" and "VS Code". */
function toClientName(text: string): ClientName {
  const letters = (name: string): string => name.toLowerCase().replace(/[^a-z]|cli$/g, "");
  const found = clientNames.find((name) => letters(name) === letters(text));
  if (found) return found;
  throw new InvalidArgumentError(`The clients are ${clientNames.join(", ")}.`);
}

function toName(text: string): string {
  if (/^[a-z\d][\w-]{0,63}$/i.test(text)) return text;
  throw new InvalidArgumentError("Give up to 64 letters, digits, - and _.");
}

/** The flags of `bundle` itself. All others are for the server, and go into the bundle. */
export const BUNDLE_FLAGS = ["--out", "--env", "--dry-run"];

export function addBundle(program: Command): void {
  const bundle = program
    .command("bundle")
    .description("build an .mcpb file, which Claude Desktop installs with a double click")
    .argument("[source]", `gramps, or ${SOURCES}`)
    .option("-o, --out <file>", "where to write it (default: NAME.mcpb)")
    .option("--env <name>", "a variable to ask its user for, optional if it ends in ?; may be repeated", collect)
    .option("--dry-run", "list what would be packed, and write nothing");
  addSourceFlags(addListingFlags(bundle)).action(lazyAction(() => import("../commands/bundle.ts")));
}

/** Adds the commands for packages of tools. None of them runs a package's code. */
export function addPackages(program: Command): void {
  const packages = program.command("package").description("add, list, remove and check packages of tools");
  const commands = (): Promise<object> => import("../commands/package.ts");
  const inProject = (usage: string, description: string): Command =>
    packages.command(usage).description(description).option("--from <folder>", 'the project (default: ".")');

  inProject("add", "show a package's files, ask, and pin what was approved")
    .argument("<source>", "a folder, or a git URL with an optional #branch, #tag or #commit")
    .option("--yes", "do not ask first")
    .action(lazyAction(commands, "add"));
  inProject("list", "show the installed packages")
    .option("--json", "print them as JSON")
    .action(lazyAction(commands, "list"));
  inProject("remove <id>", "delete an installed package").action(lazyAction(commands, "remove"));
  packages
    .command("check")
    .description("look for secrets, machine-specific paths and mistakes before you share a package")
    .argument("[folder]", "the package", ".")
    .action(lazyAction(commands, "check"));
}
