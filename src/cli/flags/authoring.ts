import { Argument, Option, type Command } from "commander";
import { run } from "./common.ts";

/** The commands that write files. */
export function addAuthoring(program: Command): void {
  program
    .command("init")
    .description("make a new project")
    .argument("[dir]", "its folder", ".")
    .action(run(() => import("../commands/init.ts")));

  program
    .command("generate")
    .description("write a tool, prompt, resource or manifest action, and its test")
    .addArgument(new Argument("<kind>", "what to write").choices(["tool", "prompt", "resource", "action"]))
    .argument("<name>", "SendEmail becomes send_email")
    .argument("[fields...]", "arguments, such as to:string cc:string[] limit:number?")
    .addOption(new Option("--read-only", "it changes nothing").conflicts("destructive"))
    .option("--destructive", "it may delete or overwrite")
    .option("--idempotent", "calling it again has no further effect")
    .option("--open-world", "it reaches outside systems")
    .option("--title <title>", "a name for people")
    .option("--manifest <path>", "for an action: its manifest (default: manifest.yml, here or in .mcp/)")
    .option("--plugin", "write the tool in the form that MendCode and opencode load too")
    .action(run(() => import("../commands/generate.ts")));
}
