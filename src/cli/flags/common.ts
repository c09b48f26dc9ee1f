import { InvalidArgumentError, Option, type Command } from "commander";
import { targets } from "../../core/target.ts";

export const STORE = "a SQLite file or a postgres:// URL (default: TOOLWRIGHT_STORE, the app's, or .toolwright/)";
export const AUDIT = "record each call, refusal and consent in this file";

/** Returns an action whose code is loaded only when it runs. */
export function lazyAction(load: () => Promise<object>, name = "default"): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const commands = (await load()) as Record<string, (...args: unknown[]) => unknown>;
    await commands[name]!(...args);
  };
}

/** Adds the flags that say which tools are offered, and how they are listed. */
export function addListingFlags(command: Command): Command {
  const target = new Option("--target <target>", "how schemas are listed (default: the app's, or portable)");
  return command
    .addOption(target.choices(targets))
    .option("--profile <name>", "offer only this profile")
    .option("--search", "list four tools that find and call the others (default: for a large OpenAPI source)")
    .option("--no-search", "list every tool")
    .option("--code", "add run_code, with which a model calls many tools from one script");
}

/** The values of the repeatable flags that add to the app's `allowedHosts` and `allowedOrigins`. */
export interface AllowFlags {
  allowedHost?: string[];
  allowedOrigin?: string[];
}

/** Adds the flags of every command that is a server. */
export function addServerFlags(command: Command): Command {
  const httpOption = (flags: string, about: string): Option => new Option(flags, about).implies({ http: true });
  return addListingFlags(command)
    .option("--store <store>", STORE)
    .option("--audit <file>", AUDIT)
    .option("--http", "serve HTTP")
    .option("--allow-anonymous", "listen beyond loopback without authentication")
    .addOption(httpOption("--port <port>", "0 takes a free one (default: 62770)").argParser(toPort))
    .addOption(httpOption("--host <host>", "the address to listen on (default: 127.0.0.1)"))
    .addOption(httpOption("--path <path>", "the endpoint's path (default: /mcp)"))
    .addOption(
      httpOption("--allowed-host <name>", "accept this Host, as behind a proxy; may be repeated").argParser(collect),
    )
    .addOption(httpOption("--allowed-origin <origin>", "let this web origin call; may be repeated").argParser(collect));
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Returns undefined if `text` is not a port number. */
export function readPort(text: string): number | undefined {
  return /^\d+$/.test(text) && Number(text) <= 65_535 ? Number(text) : undefined;
}

export function toPort(text: string): number {
  const port = readPort(text);
  if (port === undefined) throw new InvalidArgumentError("Give a number from 0 to 65535.");
  return port;
}
