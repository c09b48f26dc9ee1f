import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { periods } from "../core/access.ts";
import { targets } from "../core/target.ts";
import { manifest } from "./package.ts";

const SOURCE = "a project folder, a tool file or an MCP server's URL, as SOURCE or PREFIX=SOURCE";

const STORE = "a SQLite file or a postgres:// URL (default: TOOLWRIGHT_STORE, the app's, or .toolwright/)";

/** Every command's flags. A command's code is loaded only when it runs. */
export function createProgram(afterDashes: readonly string[] | undefined): Command {
  const program = new Command("toolwright")
    .description("Write a tool for a language model as one small file, and serve it to every MCP client.")
    .version(manifest.version)
    .configureOutput({ outputError: (text, write) => write(`${oneLine(text)}\n`) })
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
    .option("--profile <name>", "offer only this profile")
    .argument("[source...]", `${SOURCE} (default: ".")`)
    .option("--store <store>", STORE)
    .option("--audit <file>", "record each call, refusal and consent in this file")
    .option("--http", "serve HTTP")
    .option("--allow-anonymous", "listen beyond loopback without authentication")
    .addOption(httpOption("--port <port>", "0 takes a free one (default: 62770)").argParser(toPort))
    .addOption(httpOption("--host <host>", "the address to listen on (default: 127.0.0.1)"))
    .addOption(httpOption("--path <path>", "the endpoint's path (default: /mcp)"))
    .action(run(() => import("./commands/serve.ts")));

  reading("list", "show the tools, prompts and resources")
    .addOption(targetOption())
    .option("--profile <name>", "offer only this profile")
    .argument("[source...]", `${SOURCE} (default: ".")`)
    .option("--json", "print them as clients receive them")
    .action(run(() => import("./commands/list.ts")));

  reading("call", "call a tool")
    .addOption(targetOption())
    .option("--profile <name>", "offer only this profile")
    .argument("<name>", "the tool")
    .argument("[key=value...]", "its arguments; repeat a key to make a list")
    .option("--args <json>", "its arguments as a JSON object")
    .option("--from <source>", `${SOURCE} (default: ".")`)
    .option("--store <store>", STORE)
    .option("--yes", "give any consent that the tool asks for")
    .option("--json", "print the MCP result object")
    .configureOutput({
      outputError: (text, write) =>
        write(
          `${oneLine(text)}${text.includes("unknown option") ? " A tool's arguments are written key=value." : ""}\n`,
        ),
    })
    .action(run(() => import("./commands/call.ts")));

  reading("lint", "report what providers and clients would refuse or lose")
    .argument("[source...]", `${SOURCE}, or a JSON file of tools (default: ".")`)
    .option("--target <target>", "a provider or client to check for; may be repeated (default: all)", collect)
    .option("--json", "print the findings as JSON")
    .action(run(() => import("./commands/lint.ts")));

  const operating = (parent: Command, usage: string, description: string): Command =>
    parent
      .command(usage)
      .description(description)
      .option("--store <store>", STORE)
      .option("--from <folder>", 'the project (default: ".")');

  const consent = program.command("consent").description("approve calls, and manage standing consent");
  const consentCommands = () => import("./commands/consent.ts");
  operating(consent, "list", "show the requests and grants")
    .option("--json", "print them as JSON")
    .action(run(consentCommands, "list"));
  operating(consent, "approve <id>", "show a call, and let it through once")
    .option("--yes", "do not ask first")
    .action(run(consentCommands, "approve"));
  operating(consent, "deny <id>", "remove a request").action(run(consentCommands, "deny"));
  operating(consent, "grant <tool>", "let a tool run without asking")
    .option("--user <id>", "for this user (default: local callers)")
    .option("--ttl <duration>", "for this long, such as 30m, 8h or 7d (default: 24h)", toMilliseconds)
    .action(run(consentCommands, "grant"));
  operating(consent, "revoke <tool>", "remove a tool's grants and unused approvals")
    .option("--user <id>", "only this user's")
    .action(run(consentCommands, "revoke"));

  operating(program, "migrate", "bring the store up to date")
    .option("--check", "change nothing; exit 1 if it is not up to date")
    .action(run(() => import("./commands/migrate.ts")));

  return program;
}

function run(load: () => Promise<object>, name = "default"): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const commands = (await load()) as Record<string, (...args: unknown[]) => unknown>;
    await commands[name]!(...args);
  };
}

function oneLine(text: string): string {
  return text.trim().replaceAll("\n", " ");
}

function toMilliseconds(text: string): number {
  const [, amount, unit] = /^([1-9]\d*)([smhd])$/.exec(text) ?? [];
  const period = Object.entries(periods).find(([name]) => name[0] === unit)?.[1];
  if (period) return Number(amount) * period;
  throw new InvalidArgumentError("Give a number and a unit, such as 30m, 8h or 7d.");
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
