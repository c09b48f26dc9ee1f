import { Option, type Command } from "commander";
import { lazyAction, addServerFlags, STORE, toPort } from "./common.ts";
import { addSourceFlags, SOURCES } from "./sources.ts";

const NO_WORKER = "only accept tasks, and leave running them to other processes";

/** Adds the commands that run until they are stopped. */
export function addServing(program: Command): void {
  const add = (name: string, description: string): Command =>
    program.command(name).description(description).argument("[source...]", SOURCES);

  const serve = addServerFlags(add("serve", "serve tools to MCP clients, on stdio unless --http is given"))
    .option("--no-worker", NO_WORKER)
    .action(lazyAction(() => import("../commands/serve.ts")));

  const dev = addServerFlags(add("dev", "serve tools on HTTP, reload them on save, and run the web console"))
    .option("--no-worker", NO_WORKER)
    .addOption(new Option("--stdio", "serve stdio instead of HTTP").conflicts(["port", "host", "path", "http"]))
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
}

const ENVIRONMENT = `
Environment:
  GRAMPS_API_URL       the address of Gramps Web
  GRAMPS_USERNAME      a user of it, with the role of editor to make changes
  GRAMPS_PASSWORD      that user's password
  GRAMPS_READ_ONLY     true offers no tool that writes
  GRAMPS_DATE_ORDER    DMY or MDY, for dates such as 3/4/1850
  MCP_API_KEY          the key that HTTP clients have to send

The profiles are full (the default), read and compact. docs/gramps-settings.md has the other settings.`;

export function addGramps(program: Command): void {
  addServerFlags(
    program.command("gramps").description("serve a Gramps Web family tree, on stdio unless --http is given"),
  )
    .option("--settings <file>", "read the variables below from this file of NAME=value lines")
    .option("--check", "test the connection, explain a failure, and exit")
    .addHelpText("after", ENVIRONMENT)
    .action(lazyAction(() => import("../commands/gramps.ts")));
}
