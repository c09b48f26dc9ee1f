import { InvalidArgumentError, Option, type Command } from "commander";
import { readDuration } from "../../core/units.ts";
import { statuses } from "../../features/tasks/queue/task.ts";
import { lazyAction, STORE } from "./common.ts";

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
    .option("--store <store>", STORE)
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
