// Says where to find a tool that `toolwright call` was not offered. This names hidden tools and local files, so it is
// never used to answer a client.
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { permits } from "../access/rules.ts";
import type { User } from "../core/access.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Catalog } from "../runtime/catalog/catalog.ts";
import type { ToolEntry } from "../runtime/catalog/entries.ts";
import { viewOf } from "../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { findManifest } from "../sources/locations.ts";
import { listTools } from "../sources/manifest/edit.ts";
import { displayPath } from "../sources/paths.ts";
import { agentFolders, homeFolders, toolFilesIn, toolFoldersIn } from "../sources/plugin/folders.ts";
import { findScripts, SCRIPT } from "../sources/project/scan.ts";
import { readTextFile } from "../sources/text-file.ts";
import { entriesOf, unlessUnreadable } from "./files.ts";

/** Other sources are looked for in this many folders: the current one, and those one and two levels below it. */
const MAX_FOLDERS = 200;

/** Adds the profile or the source that has a tool to an error, if one is found. `runtime` is what the command has loaded. */
export async function withLocation(error: unknown, name: string, runtime?: Runtime, user?: User): Promise<unknown> {
  const hint = (runtime && suggestInCatalog(name, runtime, user)) ?? (await suggestSource(name, runtime?.catalog));
  return hint === undefined ? error : new SetupError(`${messageOf(error)}\n${hint}`);
}

function suggestInCatalog(name: string, runtime: Runtime, user: User | undefined): string | undefined {
  const hidden = viewOf(runtime.catalog, runtime.target).byName.get(name);
  if (hidden) return explainHidden(hidden.entry, runtime, user);
  const longer = runtime.visibleTo({ remote: false, user }).modelTools.find((tool) => tool.name.endsWith(`_${name}`));
  return longer && `A tool's name starts with the name of its file or the prefix of its source. Try ${longer.name}`;
}

function explainHidden(entry: ToolEntry, { catalog, deps }: Runtime, user: User | undefined): string {
  if (!permits(entry.rules, user, entry.subject, deps.log)) {
    return user
      ? `It exists, but its rules do not allow the app's "localUser", ${user.id}.`
      : 'It exists, but needs a user. Set "localUser" on the app.';
  }
  const profiles = [...catalog.profiles].filter(([, members]) => members.has(entry)).map(([profile]) => profile);
  if (profiles.length === 0) return "It exists, but is in no profile. Add it to one.";
  const where = `It is in the ${profiles.length > 1 ? "profiles" : "profile"} ${profiles.join(", ")}.`;
  return typeof catalog.app.config.profile === "function"
    ? `${where} The app's profile() has to choose that for its "localUser", and --profile can only narrow the choice.`
    : `${where} Try --profile ${profiles[0]}`;
}

/** Goes by the names of files and by manifests. It loads no source, since that would run code which the user did not ask for. */
async function suggestSource(name: string, catalog: Catalog | undefined): Promise<string | undefined> {
  // A folder or a manifest that cannot be read must not replace the error about the tool.
  for (const folder of nearbyFolders()) {
    const manifest = unlessUnreadable(() => manifestWith(name, folder));
    if (manifest) return `The manifest ${displayPath(manifest)} has ${name}. Try --from ${asArgument(manifest)}`;
    if (catalog?.sources.some(({ root }) => root === folder)) continue;
    const files = unlessUnreadable(() => [...findScripts(join(folder, "tools")), ...agentFiles(agentFolders(folder))]);
    const file = files?.find((candidate) => mayDefine(candidate, name));
    if (file) return `${displayPath(file)} may define ${name}. Try --from ${asArgument(folder)}`;
  }
  const personal = unlessUnreadable(() => agentFiles(homeFolders()))?.find((file) => mayDefine(file, name));
  if (personal) return `${personal} may define ${name}. Try --home`;
  // Some of its names, such as "search", would mislead someone who has tools of their own.
  return catalog?.tools.size ? undefined : suggestGramps(name);
}

async function suggestGramps(name: string): Promise<string | undefined> {
  const { gramps } = await import("../gramps/index.ts");
  const hasTool = gramps({ demo: true, env: {} }).tools.some((tool) => tool.name === name);
  return hasTool ? `The family tree server has ${name}. Try -- toolwright gramps --demo` : undefined;
}

function nearbyFolders(): string[] {
  const children = subfoldersOf(process.cwd()).slice(0, MAX_FOLDERS);
  const folders = [process.cwd(), ...children, ...children.flatMap(subfoldersOf)];
  // The agents' folders in the home folder are for --home.
  return folders.filter((folder) => folder !== homedir()).slice(0, MAX_FOLDERS);
}

function subfoldersOf(folder: string): string[] {
  return entriesOf(folder)
    .filter((entry) => entry.isDirectory() && !/^\.|^node_modules$/.test(entry.name))
    .map((entry) => join(folder, entry.name));
}

function manifestWith(name: string, folder: string): string | undefined {
  const path = findManifest(folder);
  return path && listTools(readTextFile(path), path).some((tool) => tool.name === name) ? path : undefined;
}

function agentFiles(folders: readonly string[]): string[] {
  return folders.flatMap(toolFoldersIn).flatMap(toolFilesIn);
}

/** A default export is named after its file, and a named export adds its own name to that. */
function mayDefine(file: string, name: string): boolean {
  const stem = basename(file).replace(SCRIPT, "");
  return name === stem || name.startsWith(`${stem}_`);
}

function asArgument(path: string): string {
  const shown = displayPath(path);
  return /\s/.test(shown) ? `"${shown}"` : shown;
}
