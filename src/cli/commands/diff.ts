import type { Target } from "../../core/target.ts";
import { printable } from "../../core/text.ts";
import { estimateTokens } from "../../schema/lint/index.ts";
import { toLocation } from "../../sources/kinds.ts";
import type { Location } from "../../sources/locations.ts";
import { findChanges, type Change } from "../diff/changes.ts";
import { isSavedList, loadSnapshot, readSavedList, type Snapshot } from "../diff/snapshot.ts";
import { toLocations, toManifestOptions, type SourceFlags } from "../flags/locations.ts";
import { loadEnvFile } from "../open/env-file.ts";
import { guardProcess } from "../open/sources.ts";
import { paint, plural, print, printJson, printNote, UsageError } from "../terminal.ts";

type Flags = SourceFlags & { target?: Target; json?: boolean };

export default async function diff(oldSource: string, newSource: string, flags: Flags): Promise<void> {
  if (flags.command || flags.manifest !== undefined)
    throw new UsageError('diff takes only OLD and NEW. Save any other list first, with "toolwright list --json".');
  const [oldLocation, newLocation] = toLocationPair([oldSource, newSource], flags);
  const asListed = [oldLocation!, newLocation!].some((location) => isSavedList(location) || "url" in location);
  const options = { asListed, target: flags.target, manifests: toManifestOptions(flags) };
  const read = async (location: Location, name: string): Promise<Snapshot> =>
    isSavedList(location) ? readSavedList(location.path) : loadSnapshot(location, name, options);
  // A checkout of the old version seldom has a .env, so the new one is read first and serves both.
  for (const location of [newLocation!, oldLocation!]) {
    if ("path" in location && !isSavedList(location)) loadEnvFile(location.path);
  }
  guardProcess();
  const before = await read(oldLocation!, oldSource);
  const after = await read(newLocation!, newSource);

  const changes = findChanges(before, after);
  const ok = changes.every(({ verdict }) => verdict === "safe");
  const tokens = { before: tokensOf(before), after: tokensOf(after) };
  if (!ok) process.exitCode = 1;
  if (flags.json) return printJson({ ok, guardsCompared: !asListed, tokens, changes });

  changes.forEach(printChange);
  const counts = Object.keys(colours).map(
    (name) => `${changes.filter(({ verdict }) => verdict === name).length} ${name}`,
  );
  const growth = tokens.after - tokens.before;
  const cost = `~${plural(tokens.after, "token")} (${growth < 0 ? "" : "+"}${growth})`;
  print(changes.length > 0 ? `\n${counts.join(", ")}; ${cost}` : `No changes; ${cost}`);
  if (asListed) printNote("Guards were not compared, since a list does not show them.");
}

function toLocationPair(sources: readonly string[], flags: Flags): Location[] {
  // Two versions of an OpenAPI document share one address, which a command line otherwise gives to a single document.
  const given =
    flags.baseUrl === undefined ? toLocations(sources, flags) : sources.flatMap((one) => toLocations([one], flags));
  return given.map((location) => toLocation(location));
}

function tokensOf({ lists }: Snapshot): number {
  return [...(lists.tools?.values() ?? [])].reduce((sum, tool) => sum + estimateTokens(tool), 0);
}

const colours = { breaking: "red", undecided: "yellow", safe: "green" } as const;

function printChange({ verdict, kind, name, path, message, before, after }: Change): void {
  const what = `${kind} ${name}: ${path && `${path} `}${message}`.replace(/\s+/g, " ");
  print(`${paint(colours[verdict], verdict.padEnd(9))}  ${printable(what)}`);
  printVersion("-", before);
  printVersion("+", after);
}

function printVersion(sign: string, value: unknown): void {
  if (value === undefined) return;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  for (const line of text.split(/\r?\n/)) print(`           ${sign} ${printable(line)}`);
}
