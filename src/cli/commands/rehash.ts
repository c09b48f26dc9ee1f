import { dirname, resolve } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { printable } from "../../core/text.ts";
import { Network } from "../../sandbox/net/network.ts";
import { checkHeaders, findManifest, isWebUrl } from "../../sources/locations.ts";
import { listTools, openDraft, withHashes, type ToolEntry } from "../../sources/manifest/edit.ts";
import { toFileOrUrl } from "../../sources/manifest/file-or-url.ts";
import { headerOrigins, Reader } from "../../sources/manifest/reader.ts";
import { hashOf } from "../../sources/manifest/trust.ts";
import { toDownloadOptions, type ManifestFlags } from "../flags/locations.ts";
import { paint, print, printNote, UsageError } from "../terminal.ts";

export default async function rehash(
  given: string | undefined,
  flags: ManifestFlags & { check?: boolean; remote?: boolean },
): Promise<void> {
  if (isWebUrl(given)) throw new UsageError("rehash changes a file. Give the manifest's path, not its URL.");
  const path = given === undefined ? findManifest(process.cwd()) : resolve(given);
  if (path === undefined) throw new SetupError("There is no manifest.yml here or in .mcp/. Give the manifest's path.");
  const draft = openDraft(path);
  const all = listTools(draft.text, draft.label);
  // A new hash approves a script, so scripts on someone else's server are hashed only with --remote.
  const tools = all.filter(({ action }) => flags.remote || !isWebUrl(action));

  const hashes = await hashScripts(tools, path, flags);
  const stale = tools.filter(({ index, hash }) => hash !== hashes.get(index));
  const verb = flags.check ? paint("red", "stale ") : paint("green", "update");

  const wasEdited = !flags.check && draft.save(withHashes(draft.text, draft.label, hashes));
  if (flags.check && stale.length > 0) process.exitCode = 1;
  for (const { index, name } of stale) print(`${verb}  ${printable(name)}  ${hashes.get(index)}`);
  if (stale.length === 0) print(`No hash in ${draft.label} is out of date.`);
  if (wasEdited) printNote(`${draft.label} had changed since it was last used. It is now trusted as it is.`);
  if (tools.length < all.length)
    printNote(`Scripts given by URL were not checked (${all.length - tools.length}). To download them, add --remote.`);
}

/** Returns the hash of each tool's script, by the tool's index. */
async function hashScripts(
  tools: readonly ToolEntry[],
  path: string,
  flags: ManifestFlags,
): Promise<Map<number, string>> {
  const locations = tools.map(({ action }) => action);
  const reader = new Reader(new Network(flags.allowHost ?? []), {
    allowHttp: flags.allowHttp,
    headers: checkHeaders(toDownloadOptions(flags).actionHeaders),
    origins: headerOrigins(path, locations, flags.headerOrigin),
  });
  const hashes = new Map<number, string>();
  for (const { index, action, origin } of tools) {
    try {
      hashes.set(index, hashOf(await reader.text(toFileOrUrl(action, dirname(path)))));
    } catch (error) {
      throw new SetupError(`${origin}: ${messageOf(error)} Nothing was changed.`);
    }
  }
  return hashes;
}
