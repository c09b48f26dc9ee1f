import { Option, type Command } from "commander";
import { run, serving, toPort } from "./common.ts";
import { readingSources, SOURCE } from "./sources.ts";

export function addDev(program: Command, afterDashes: readonly string[] | undefined): void {
  const command = program.command("dev").description("serve tools, reload them on save, and run the web console");
  serving(readingSources(command, afterDashes))
    .argument("[source...]", `${SOURCE} (default: ".")`)
    .addOption(new Option("--stdio", "serve stdio instead of HTTP").conflicts(["port", "host", "path", "http"]))
    .option("--no-worker", "only accept tasks, and leave running them to other processes")
    .option("--console-port <port>", "the console's port (default: 62771, or a free one if that is taken)", toPort)
    .option("--no-console", "only reload")
    .action(run(() => import("../commands/dev.ts")));
}
