import type { Command } from "commander";
import { collect } from "./common.ts";

export const SOURCE = "a project folder, a tool file or an MCP server's URL, as SOURCE or PREFIX=SOURCE";

/** The flags of a command that reads tools, from its sources or from the server that `-- command…` starts. */
export function readingSources(command: Command, afterDashes: readonly string[] | undefined): Command {
  return command
    .option("--header <name:value>", "a header for the servers given by URL; may be repeated", collect)
    .option("--prefix <prefix>", "a prefix for the names of the server given after --")
    .setOptionValue("command", afterDashes)
    .addHelpText("after", "\nEnd with -- and a command to use the MCP server that it starts.");
}
