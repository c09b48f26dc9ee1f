import type { Command } from "commander";
import { collect, offering, run } from "./common.ts";
import { readingSources, SOURCES } from "./sources.ts";

/** All other flags are for the server, and go into the bundle. */
export const BUNDLE_FLAGS = ["--out", "--env", "--dry-run"];

export function addBundle(program: Command): void {
  const bundle = program
    .command("bundle")
    .description("build an .mcpb file, which Claude Desktop installs with a double click")
    .argument("[source]", `gramps, or ${SOURCES}`)
    .option("-o, --out <file>", "where to write it (default: NAME.mcpb)")
    .option("--env <name>", "a variable to ask its user for, optional if it ends in ?; may be repeated", collect)
    .option("--dry-run", "list what would be packed, and write nothing");
  readingSources(offering(bundle)).action(run(() => import("../commands/bundle.ts")));
}
