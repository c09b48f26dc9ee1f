import { Argument, InvalidArgumentError, Option, type Command } from "commander";
import { AUDIT, collect, offering, run, STORE } from "./common.ts";
import { readingSources, SOURCES } from "./sources.ts";

const clientNames = ["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini-cli", "opencode"] as const;
export type ClientName = (typeof clientNames)[number];

/** All other flags are for the server, and go into its entry. */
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
  offering(install)
    .option("--settings <file>", "for gramps: a file of its settings, as NAME=value lines")
    .option("--store <store>", STORE)
    .option("--audit <file>", AUDIT)
    .action(run(() => import("../commands/install.ts")));
  readingSources(install);
}

/** Also takes "gemini", "VS Code" and the like. */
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
