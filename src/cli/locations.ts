import { existsSync } from "node:fs";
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
    return isWebUrl(target) ? { url: target, headers, prefix: name } : { path: target, prefix: name };
  });
  if (header.length > 0 && !locations.some((location) => "url" in location))
    throw new UsageError("--header is for a source that is a URL.");
  if (command) locations.push({ command, prefix });
  return locations.length > 0 ? locations : ["."];
}

function toHeader(text: string): [string, string] {
  const [, name, value] = /^([\w-]+):\s*(.*)$/.exec(text) ?? [];
  if (name === undefined) throw new UsageError('Write a header as --header "Name: value".');
  return [name, value!];
}
