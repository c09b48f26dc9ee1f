import { Argument, InvalidArgumentError, Option, type Command } from "commander";
import { targets } from "../../core/target.ts";
import { readDuration } from "../../core/units.ts";
import { statuses } from "../../features/tasks/queue/task.ts";
import { addListingFlags, addServerFlags, AUDIT, collect, lazyAction, STORE, toPort } from "./common.ts";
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
    .description("write a tool, prompt, resource or manifest action with its test, or the files for publishing")
    .addArgument(new Argument("<kind>", "what to write").choices(["tool", "prompt", "resource", "action", "publish"]))
    .argument("[name]", "SendEmail becomes send_email; for publish, the name in the MCP registry")
    .argument("[fields...]", "arguments, such as to:string cc:string[] limit:number?")
    .addOption(new Option("--read-only", "it changes nothing").conflicts("destructive"))
    .option("--destructive", "it may delete or overwrite")
    .option("--idempotent", "calling it again has no further effect")
    .option("--open-world", "it reaches outside systems")
    .option("--title <title>", "a name for people")
    .option("--manifest <path>", "for an action: its manifest (default: manifest.yml, here or in .mcp/)")
    .option("--view", "give the tool a view, which a chat shows for each call")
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
  const withHint = (error: string): string =>
    error.includes("unknown option")
      ? `${error.trim().replace(/'$/, "'.")} A tool's arguments are written key=value.`
      : error;
  call
    .argument("<name>", "the tool")
    .argument("[key=value...]", "its arguments; repeat a key to make a list")
    .option("--args <json>", "its arguments as a JSON object")
    .option("--from <source>", SOURCES)
    .option("--store <store>", STORE)
    .option("--yes", "give any consent that the tool asks for")
    .option("--dry-run", "print the request that a tool of an OpenAPI document would send, and send nothing")
    .option("--json", "print the MCP result object")
    .configureOutput({ outputError: (text, write) => output.outputError!(withHint(text), write) })
    .action(lazyAction(() => import("../commands/call.ts")));

  const lint = add("lint", "report what providers and clients would refuse or lose")
    .argument("[source...]", `${SOURCE}, or a JSON file of tools (default: ".")`)
    .option(
      "--target <target>",
      "providers or clients to check for, with commas between; may be repeated (default: all)",
      collect,
    )
    .option("--all", "also show what only a restricted mode refuses, and keywords that a client may ignore")
    .option("--search", "also name the tools that search cannot find or tell apart (default: if search is on)")
    .option("--no-search", "leave those checks out")
    .option("--json", "print the findings as JSON")
    .action(lazyAction(() => import("../commands/lint.ts")));

  const diff = add("diff", "compare two versions of a server; exit 1 if the change may break callers")
    .argument("<old>", `${SOURCE}, or a JSON file of tools`)
    .argument("<new>", "the version to compare it with")
    .addOption(new Option("--target <target>", "the target that a saved list was made for").choices(targets))
    .option("--json", "print the changes as JSON")
    .action(lazyAction(() => import("../commands/diff.ts")));

  [list, call, lint, diff].forEach(addSourceFlags);
}

const NO_WORKER = "only accept tasks, and leave running them to other processes";

const TREE = "a .gramps or .gpkg file, or a desktop tree by its name or folder";

const ENVIRONMENT = `
Environment:
  GRAMPS_FILE          the same as --file
  GRAMPS_API_URL       the address of Gramps Web
  GRAMPS_USERNAME      a user of it, with the role of editor to make changes
  GRAMPS_PASSWORD      that user's password
  GRAMPS_READ_ONLY     true offers no tool that writes
  GRAMPS_PRIVACY       show-living or show-all, to hide less
  GRAMPS_DATE_ORDER    DMY or MDY, for dates such as 3/4/1850
  MCP_API_KEY          the key that HTTP clients have to send

The profiles are full (the default), read and compact. docs/gramps-settings.md has the other settings.`;

/** Adds the commands that run until they are stopped. */
export function addServing(program: Command): void {
  const add = (name: string, description: string): Command =>
    program.command(name).description(description).argument("[source...]", SOURCES);

  const serve = addServerFlags(add("serve", "serve tools to MCP clients, on stdio unless --http is given"))
    .option("--no-worker", NO_WORKER)
    .option("--strict", "do not start if any file fails to load")
    .action(lazyAction(() => import("../commands/serve.ts")));

  const dev = addServerFlags(add("dev", "serve tools on HTTP, reload them on save, and run the web console"))
    .option("--no-worker", NO_WORKER)
    .addOption(
      new Option("--stdio", "serve stdio instead of HTTP").conflicts([
        "port",
        "host",
        "path",
        "http",
        "allowedHost",
        "allowedOrigin",
      ]),
    )
    .addOption(
      new Option("--console-port <port>", "the console's port (default: 62771, or a free one if that is taken)")
        .argParser(toPort)
        .conflicts("console"),
    )
    .option("--no-console", "only reload")
    .action(lazyAction(() => import("../commands/dev.ts")));

  const worker = add("worker", "run tasks, and serve no clients")
    .option("--store <store>", STORE)
    .option("--audit <file>", "record how each task ends in this file")
    .action(lazyAction(() => import("../commands/worker.ts")));

  [serve, dev, worker].forEach(addSourceFlags);

  const host = new Option("--for <host>", "where it runs; index writes only a list of imports, for your own bundler");
  program
    .command("build")
    .description("compile a project into a folder that runs with nothing installed")
    .argument("[source]", "a project folder, a tool file or a manifest", ".")
    .requiredOption("-o, --out <dir>", "the folder to write")
    .addOption(host.choices(["node", "workerd", "index"]).default("node"))
    .action(lazyAction(() => import("../commands/build.ts")));

  addServerFlags(program.command("gramps"))
    .description("serve a Gramps family tree, on stdio unless --http is given")
    .option("--file <path>", `read ${TREE}, with no server`)
    .option("--media-dir <folder>", "the folder of that tree's pictures and other files")
    .option("--demo", "serve a small invented family")
    .option("--settings <file>", "read the variables below from this file of NAME=value lines")
    .option("--check", "test the connection or the file, explain a failure, and exit")
    .addHelpText("after", ENVIRONMENT)
    .action(lazyAction(() => import("../commands/gramps.ts")));
}

const clientNames = ["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini-cli", "opencode"] as const;
export type ClientName = (typeof clientNames)[number];

/** The flags of `install` itself. All others are for the server, and go into its entry. */
export const INSTALL_FLAGS = ["--name", "--env", "--scope", "--file", "--dry-run", "--remove"];

export function addInstall(program: Command): void {
  const scope = "for all of your projects, or for the current folder (default: user)";
  const install = program
    .command("install")
    .description("add a server to an MCP client, and check that it starts")
    .addArgument(new Argument("<client>", clientNames.join(", ")).argParser(toClientName))
    .argument("[source...]", `gramps, or ${SOURCES}`)
    .option("--name <name>", "what the client calls it (default: after the source)", toName)
    .option("--env <name[=value]>", "a variable for it, by default with its present value; may be repeated", collect)
    .addOption(new Option("--scope <scope>", scope).choices(["user", "project"]))
    .addOption(new Option("--file <file>", "the client's file, if it is not in its usual place").conflicts("scope"))
    .option("--dry-run", "show the change; write and start nothing")
    .option("--remove", "take it out again");
  addListingFlags(install)
    .option("--settings <file>", "for gramps: a file of its settings, as NAME=value lines")
    .option("--tree <path>", `for gramps: ${TREE}`)
    .option("--media-dir <folder>", "for gramps: the folder of that tree's pictures and other files")
    .option("--demo", "for gramps: a small invented family")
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
    .option(
      "--tree [path]",
      "for gramps: ask for a tree on the computer, with this as the default, and not for Gramps Web",
    )
    .option("--demo", "for gramps: a small invented family")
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

/** Adds the commands that operate a store. */
export function addOperating(program: Command): void {
  const tasks = program.command("tasks").description("show, answer and cancel tasks");
  const taskCommands = (): Promise<object> => import("../commands/tasks.ts");
  addStoreCommand(tasks, "list", "show the newest tasks")
    .addOption(new Option("--status <status>", "only those in this state").choices(statuses))
    .option("--limit <count>", "how many", toCount, 50)
    .option("--json", "print them as JSON")
    .action(lazyAction(taskCommands, "list"));
  addStoreCommand(tasks, "show <id>", "show a task with its steps; the start of an id will do")
    .option("--json", "print it as JSON")
    .action(lazyAction(taskCommands, "show"));
  addStoreCommand(tasks, "answer <id> [key=value...]", "answer a task's question, or give it consent")
    .option("--args <json>", "the answer as a JSON object")
    .option("--key <key>", "which question, if it has several")
    .option("--yes", "give consent, and do not ask first")
    .addOption(new Option("--decline", "say no").conflicts(["yes", "args"]))
    .action(lazyAction(taskCommands, "answer"));
  addStoreCommand(tasks, "cancel <id>", "stop a task").action(lazyAction(taskCommands, "cancel"));

  const consent = program.command("consent").description("approve calls, and manage standing consent");
  const consentCommands = (): Promise<object> => import("../commands/consent.ts");
  addStoreCommand(consent, "list", "show the requests and grants")
    .option("--json", "print them as JSON")
    .action(lazyAction(consentCommands, "list"));
  addStoreCommand(consent, "approve <id>", "show a call or a task, ask, and let it through once")
    .option("--yes", "do not ask first")
    .action(lazyAction(consentCommands, "approve"));
  addStoreCommand(consent, "deny <id>", "remove a request, or tell a task no").action(
    lazyAction(consentCommands, "deny"),
  );
  addStoreCommand(consent, "grant <tool>", "let a tool run without asking")
    .option("--user <id>", "for this user (default: local callers)")
    .option("--ttl <duration>", "for this long, such as 30m, 8h or 7d (default: 24h)", toMilliseconds)
    .action(lazyAction(consentCommands, "grant"));
  addStoreCommand(consent, "revoke <tool>", "remove a tool's grants and unused approvals")
    .option("--user <id>", "only this user's")
    .action(lazyAction(consentCommands, "revoke"));

  const signIn = program.command("sign-in").description("list and revoke the grants of users who have signed in");
  const signInCommands = (): Promise<object> => import("../commands/sign-in.ts");
  addStoreCommand(signIn, "list", "show which clients each user has signed in with")
    .option("--user <id>", "only this user's, by id or email address")
    .option("--json", "print them as JSON")
    .action(lazyAction(signInCommands, "list"));
  addStoreCommand(signIn, "revoke <user>", "sign a user out of every client, by id or email address")
    .option("--grant <id>", "only this grant")
    .action(lazyAction(signInCommands, "revoke"));
  addStoreCommand(
    signIn,
    "disconnect <user>",
    "delete a user's tokens for the app's accounts, by the user's id",
  ).action(lazyAction(signInCommands, "disconnect"));

  addStoreCommand(program, "migrate", "bring the store up to date")
    .option("--check", "change nothing; exit 1 if it is not up to date")
    .addOption(
      new Option("--rename-from <name>", "give this app the state that it had under another name").conflicts("check"),
    )
    .action(lazyAction(() => import("../commands/migrate.ts")));
}

function addStoreCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--store <store>", `${STORE}; or d1://ACCOUNT_ID/DATABASE_ID`)
    .option("--from <folder>", 'the project (default: ".")')
    .option("--app <name>", "which of the store's apps (default: the project's)");
}

function toMilliseconds(text: string): number {
  const milliseconds = readDuration(text);
  if (milliseconds) return milliseconds;
  throw new InvalidArgumentError("Give a number and a unit, such as 30m, 8h or 7d.");
}

function toCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number above 0.");
}
