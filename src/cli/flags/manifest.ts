import { Option, type Command } from "commander";
import { collect, run } from "./common.ts";

const REPEATS = "; may be repeated";

const options: readonly (readonly [flags: string, description: string])[] = [
  ["--manifest <location>", "a git-doc-mcp manifest, by path or URL"],
  ["--manifest-hash <hash>", "refuse it unless it has this sha256:… hash"],
  ["--trust-changed", "accept it although it has changed since it was last used"],
  ["--manifest-header <name:value>", `a header for downloading it${REPEATS}`],
  ["--action-code-header <name:value>", `a header for downloading its scripts${REPEATS}`],
  ["--resource-header <name:value>", `a header for downloading its resources${REPEATS}`],
  ["--header-origin <origin>", `an origin that may get the last two kinds of header${REPEATS}`],
  ["--secret <name=value>", `a secret's value (default: GIT_MCP_SECRET_NAME)${REPEATS}`],
  ["--allow-host <host[:port]>", `a private or plain-http host that may be reached${REPEATS}`],
  ["--allow-http", "permit downloads, but not ctx.fetch, over plain http"],
  ["--rate-limit <calls>", "tool calls a minute, or 0 for no limit (default: 60)"],
  ["--timeout <ms>", "how long an action may take (default: 60000)"],
  ["--cpu-limit <ms>", "how long an action may compute (default: 30000)"],
  ["--memory-limit <bytes>", "an action's memory, from 8 MiB to 1 GiB (default: 134217728)"],
  ["--max-response <bytes>", "the largest reply to ctx.fetch (default: 10485760)"],
  ["--max-concurrent <calls>", "actions that run at one time (default: 32)"],
  ["--max-queued <calls>", "actions that wait for those (default: 256)"],
];

/** The flags for manifests: all of git-doc-mcp's, and ours. */
export function readingManifests(command: Command): Command {
  for (const [flags, description] of options) {
    const option = new Option(flags, description).helpGroup("Options for manifests:");
    command.addOption(description.endsWith(REPEATS) ? option.argParser<string[]>(collect) : option);
  }
  return command;
}

export function addManifestCommands(program: Command): void {
  program
    .command("rehash")
    .description("bring the script hashes in a manifest up to date")
    .argument("[manifest]", "its path (default: manifest.yml, here or in .mcp/)")
    .option("--check", "change nothing; exit 1 if a hash is out of date")
    .option("--remote", "also download the scripts that are given by URL, and hash those")
    .option("--action-code-header <name:value>", `a header for those downloads${REPEATS}`, collect)
    .option("--header-origin <origin>", `an origin that may get the headers${REPEATS}`, collect)
    .option("--allow-host <host[:port]>", `a private or plain-http host that may be reached${REPEATS}`, collect)
    .action(run(() => import("../commands/rehash.ts")));

  program.addHelpText("after", "\nWith no command, --manifest <location> serves a git-doc-mcp manifest on stdio.");
}
