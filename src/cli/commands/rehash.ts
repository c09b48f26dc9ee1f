import { dirname, resolve } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { Network } from "../../sandbox/net/network.ts";
import { findManifest, isWebUrl } from "../../sources/locations.ts";
import { listTools, withHash } from "../../sources/manifest/edit.ts";
import { hashOf } from "../../sources/manifest/hash.ts";
import { checkHeaders, headerOrigins } from "../../sources/manifest/headers.ts";
import { openDraft } from "../../sources/manifest/local.ts";
import { toPlace } from "../../sources/manifest/place.ts";
import { Reader } from "../../sources/manifest/reader.ts";
import { toDownloadOptions, type ManifestFlags } from "../flags/manifest-options.ts";
import { paint, print, remark } from "../terminal.ts";
import { UsageError } from "../usage.ts";

export default async function rehash(
  given: string | undefined,
  options: ManifestFlags & { check?: boolean; remote?: boolean },
): Promise<void> {
  if (isWebUrl(given)) throw new UsageError("rehash changes a file. Give the manifest's path, not its URL.");
  const path = given === undefined ? findManifest(process.cwd()) : resolve(given);
  if (path === undefined) throw new SetupError("There is no manifest.yml here or in .mcp/. Give the manifest's path.");
  const draft = openDraft(path);
  const all = listTools(draft.text, draft.label);
  // A new hash approves a script, and that is not done for someone else's server without being asked.
  const tools = all.filter(({ action }) => options.remote || !isWebUrl(action));

  const reader = new Reader(new Network(options.allowHost ?? []), {
    headers: checkHeaders(toDownloadOptions(options).actionHeaders),
    origins: headerOrigins(
      path,
      all.map(({ action }) => action),
      options.headerOrigin,
    ),
  });
  let { text } = draft;
  const lines: string[] = [];
  for (const { index, name, action, origin } of tools) {
    let hash: string;
    try {
      hash = hashOf(await reader.text(toPlace(action, dirname(path))));
    } catch (error) {
      throw new SetupError(`${origin}: ${messageOf(error)} Nothing was changed.`);
    }
    // Read again, since the last change may have been to an anchor that this tool refers to.
    if (listTools(text, draft.label)[index]!.hash === hash) continue;
    text = withHash(text, draft.label, index, hash);
    lines.push(`${options.check ? paint("red", "stale ") : paint("green", "update")}  ${name}  ${hash}`);
  }

  const wasEdited = !options.check && draft.save(text);
  if (options.check && lines.length > 0) process.exitCode = 1;
  print(lines.join("\n") || `No hash in ${draft.label} is out of date.`);
  if (wasEdited) remark(`${draft.label} had changed since it was last used. It is now trusted as it is.`);
  if (tools.length < all.length)
    remark(`Scripts given by URL were not checked (${all.length - tools.length}). To download them, add --remote.`);
}
