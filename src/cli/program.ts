import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { targets } from "../core/target.ts";
import { manifest } from "./package.ts";

const SOURCE = "a project folder, a tool file or an MCP server's URL, as SOURCE or PREFIX=SOURCE";

/** Every command's flags. A command's code is loaded only when it runs. */
export function createProgram(afterDashes: readonly string[] | undefined): Command {
  const program = new Command("toolwright")
    .description("Write a tool for a language model as one small file, and serve it to every MCP client.")
    .version(manifest.version)
    .configureOutput({ outputError: (text, write) => write(`${text.trim().replaceAll("\n", " ")}\n`) })
    .exitOverride();

  /** A command that reads tools, from its sources or from the server that `-- command…` starts. */
  const reading = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .option("--header <name:value>", "a header for the servers given by URL; may be repeated", collect)
      .option("--prefix <prefix>", "a prefix for the names of the server given after --")
      .setOptionValue("command", afterDashes)
      .addHelpText("after", "\nEnd with -- and a command to use the MCP server that it starts.");

  program.hook("preAction", (_, command) => {
    if (afterDashes && !command.getOptionValue("command")) command.error(`error: ${command.name()} takes no "--"`);
  });

  program
    .command("init")
    .description("make a new project")
    .argument("[dir]", "its folder", ".")
    .action(run(() => import("./commands/init.ts")));

  program
    .command("generate")
    .description("write a tool, prompt or resource, and its test")
    .addArgument(new Argument("<kind>", "what to write").choices(["tool", "prompt", "resource"]))
    .argument("<name>", "SendEmail becomes send_email")
    .argument("[fields...]", "arguments, such as to:string cc:string[] limit:number?")
    .addOption(new Option("--read-only", "it changes nothing").conflicts("destructive"))
    .option("--destructive", "it may delete or overwrite")
    .option("--idempotent", "calling it again has no further effect")
    .option("--open-world", "it reaches outside systems")
    .option("--title <title>", "a name for people")
    .action(run(() => import("./commands/generate.ts")));

  reading("serve", "serve tools to MCP clients, on stdio unless --http is given")
    .addOption(targetOption())
    .argument("[source...]", `${SOURCE} (default: ".")`)
    .option("--http", "serve HTTP")
    .addOption(httpOption("--port <port>", "0 takes a free one (default: 62770)").argParser(toPort))
    .addOption(httpOption("--host <host>", "the address to listen on (default: 127.0.0.1)"))
    .addOption(httpOption("--path <path>", "the endpoint's path (default: /mcp)"))
    .action(run(() => import("./commands/serve.ts")));

  reading("list", "show the tools, prompts and resources")
    .addOption(targetOption())
    .argument("[source...]", `${SOURCE} (default: ".")`)
    .option("--json", "print them as clients receive them")
    .action(run(() => import("./commands/list.ts")));

  reading("call", "call a tool")
    .addOption(targetOption())
    .argument("<name>", "the tool")
    .argument("[key=value...]", "its arguments; repeat a key to make a list")
    .option("--args <json>", "its arguments as a JSON object")
    .option("--from <source>", `${SOURCE} (default: ".")`)
    .option("--json", "print the MCP result object")
    .action(run(() => import("./commands/call.ts")));

  reading("lint", "report what providers and clients would refuse or lose")
    .argument("[source...]", `${SOURCE}, or a JSON file of tools (default: ".")`)
    .option("--target <target>", "a provider or client to check for; may be repeated (default: all)", collect)
    .option("--json", "print the findings as JSON")
    .action(run(() => import("./commands/lint.ts")));

  return program;
}

function run(load: () => Promise<{ default: (...args: never[]) => unknown }>): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const { default: command } = await load();
    await command(...(args as never[]));
  };
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function targetOption(): Option {
  return new Option("--target <target>", "how schemas are listed (default: the app's, or portable)").choices(targets);
}

function httpOption(flags: string, description: string): Option {
  return new Option(flags, description).implies({ http: true });
}

function toPort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a number from 0 to 65535.");
}
