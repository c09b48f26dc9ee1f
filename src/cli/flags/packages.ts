import type { Command } from "commander";
import { run } from "./common.ts";

/** The commands for packages of tools. None of them runs a package's code. */
export function addPackages(program: Command): void {
  const packages = program.command("package").description("add, list, remove and check packages of tools");
  const commands = (): Promise<object> => import("../commands/package.ts");
  const inProject = (usage: string, description: string): Command =>
    packages.command(usage).description(description).option("--from <folder>", 'the project (default: ".")');

  inProject("add", "show a package's files, ask, and pin what was approved")
    .argument("<source>", "a folder, or a git URL with an optional #branch, #tag or #commit")
    .option("--yes", "do not ask first")
    .action(run(commands, "add"));
  inProject("list", "show the installed packages").option("--json", "print them as JSON").action(run(commands, "list"));
  inProject("remove <id>", "delete an installed package").action(run(commands, "remove"));
  packages
    .command("check")
    .description("look for secrets, machine-specific paths and mistakes before you share a package")
    .argument("[folder]", "the package", ".")
    .action(run(commands, "check"));
}
