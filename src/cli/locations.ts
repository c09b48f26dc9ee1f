import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { SetupError } from "../core/errors.ts";
import type { SourceLocation } from "../core/location.ts";
import { isWebUrl } from "../sources/locations.ts";
import { UsageError } from "./usage.ts";

/** The flags of every command that reads tools. */
export interface SourceFlags {
  header?: readonly string[];
  prefix?: string;
  /** What came after `--`. */
  command?: readonly string[];
}

/** A command line's sources; the current folder if it names none. */
export function toLocations(
  sources: readonly string[],
  { header = [], prefix, command }: SourceFlags,
): SourceLocation[] {
  if (command?.length === 0) throw new UsageError('Put the command that starts the server after "--".');
  if (prefix !== undefined && !command)
    throw new UsageError('--prefix is for the server after "--". For another source, write PREFIX=SOURCE.');
  const headers = Object.fromEntries(header.map(toHeader));
  const locations = sources.map((source): Exclude<SourceLocation, string | URL> => {
    const [, name, target = source] = (!existsSync(source) && /^(\w+)=(.+)$/s.exec(source)) || [];
    if (isWebUrl(target)) return { url: target, headers, prefix: name };
    const hint = existsSync(target) ? undefined : hintFor(target);
    if (hint) throw new SetupError(`${target} does not exist. ${hint}`);
    return { path: target, prefix: name };
  });
  if (header.length > 0)
    checkOneServer(locations.flatMap((location) => ("url" in location ? String(location.url) : [])));
  if (command) locations.push({ command, prefix });
  return locations.length > 0 ? locations : ["."];
}

/** A header is usually one server's token, which no other may see. */
function checkOneServer(urls: readonly string[]): void {
  const origins = new Set(urls.map((url) => (URL.canParse(url) ? new URL(url).origin : url)));
  if (origins.size === 0) throw new UsageError("--header is for a source that is a URL.");
  if (origins.size > 1) {
    throw new UsageError(
      '--header would be sent to each of these servers. Give each its own "headers" under "sources" in toolwright.config.ts.',
    );
  }
}

/** What a path that does not exist may have been meant as. */
function hintFor(target: string): string | undefined {
  if (/^(localhost|[\w.-]+:\d+|\[[\da-f:]+\](:\d+)?|\d+(\.\d+){3})(\/|$)|^\w[\w-]*(\.[\w-]+)+\//i.test(target)) {
    return "For a server's URL, start with http:// or https://.";
  }
  const [program = ""] = target.split(" ");
  return isProgram(program) ? `To start a server, put its command after "--", as in: -- ${program} …` : undefined;
}

function isProgram(name: string): boolean {
  // The usual launchers count even where they are not installed.
  if (/^(python3?|uvx?|npx|node|deno|bunx?|docker)$/.test(name)) return true;
  const folders = /^[\w.-]+$/.test(name) ? (process.env["PATH"] ?? "").split(delimiter) : [];
  return folders.some((folder) => ["", ".exe", ".cmd"].some((end) => existsSync(join(folder, name + end))));
}

function toHeader(text: string): [string, string] {
  const [, name, value] = /^([\w-]+):\s*(.*)$/.exec(text) ?? [];
  if (name === undefined) throw new UsageError('Write a header as --header "Name: value".');
  return [name, value!];
}
