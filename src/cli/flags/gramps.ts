import type { Command } from "commander";
import { run, serving } from "./common.ts";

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
  serving(program.command("gramps").description("serve a Gramps Web family tree, on stdio unless --http is given"))
    .option("--settings <file>", "read the variables below from this file of NAME=value lines")
    .option("--check", "test the connection, explain a failure, and exit")
    .addHelpText("after", ENVIRONMENT)
    .action(run(() => import("../commands/gramps.ts")));
}
