import { Argument, Option, type Command } from "commander";
import { collect, addListingFlags, lazyAction, STORE } from "./common.ts";
import { addSourceFlags, SOURCE, SOURCES } from "./sources.ts";

/** Adds the commands that write files. */
export function addAuthoring(program: Command): void {
  program
    .command("init")
    .description("make a new project")
    .argument("[dir]", "its folder", ".")
    .action(lazyAction(() => import("../commands/init.ts")));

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
    .action(lazyAction(() => import("../commands/generate.ts")));
}

/** Adds the commands that look at tools, or try one. */
export function addInspecting(program: Command): void {
  const add = (name: string, description: string): Command => program.command(name).description(description);

  const list = addListingFlags(add("list", "show the tools, prompts and resources"))
    .argument("[source...]", SOURCES)
    .option("--json", "print them as clients receive them")
    .action(lazyAction(() => import("../commands/list.ts")));

  const call = addListingFlags(add("call", "call a tool"));
  const output = call.configureOutput();
  call
    .argument("<name>", "the tool")
    .argument("[key=value...]", "its arguments; repeat a key to make a list")
    .option("--args <json>", "its arguments as a JSON object")
    .option("--from <source>", SOURCES)
    .option("--store <store>", STORE)
    .option("--yes", "give any consent that the tool asks for")
    .option("--json", "print the MCP result object")
    .configureOutput({
      outputError: (text, write) =>
        output.outputError!(
          text.includes("unknown option")
            ? `${text.trim().replace(/'$/, "'.")} A tool's arguments are written key=value.`
            : text,
          write,
        ),
    })
    .action(lazyAction(() => import("../commands/call.ts")));

  const lint = add("lint", "report what providers and clients would refuse or lose")
    .argument("[source...]", `${SOURCE}, or a JSON file of tools (default: ".")`)
    .option(
      "--target <target>",
      "providers or clients to check for, with commas between; may be repeated (default: all)",
      collect,
    )
    .option("--json", "print the findings as JSON")
    .action(lazyAction(() => import("../commands/lint.ts")));

  [list, call, lint].forEach(addSourceFlags);
}
