import type { Role } from "./api/login.ts";
import type { WholeTree } from "./backend.ts";
import { asData, asText, idOf } from "./data.ts";
import { locate } from "./file/locate.ts";
import { missingSettings } from "./missing-settings.ts";
import { kindOf } from "./model/kinds.ts";
import { treeStats } from "./read/overview.ts";
import { describePrivacy, type Settings } from "./settings.ts";
import { Tree } from "./tree.ts";
import { joined } from "./wording.ts";

const abilities: Readonly<Record<Role, string>> = {
  guest: "can only read what is not private, since this user is a guest",
  member: "can only read, since this user is a member",
  contributor: "can read and add but not edit or undo, since this user is a contributor",
  editor: "can read, add, edit, delete and undo",
};

/** Logs in or reads the file, and says what was found and what may be done. Throws an error that explains a failure. */
export function check(settings: Settings): Promise<string> {
  return settings.file || settings.demo ? checkFile(settings) : checkServer(settings);
}

/** Throws if the settings lack something, or name a file that cannot be served. It is quick, and sends no request. */
export async function checkSettings(settings: Settings): Promise<void> {
  const missing = missingSettings(settings);
  if (missing) throw new Error(missing);
  if (settings.file) await (await import("./file/tree-file.ts")).identify(locate(settings), settings);
}

async function checkFile(settings: Settings): Promise<string> {
  const reader = new Tree(settings).reader();
  const stats = await treeStats(reader);
  return joined(
    "\n",
    settings.demo ? "Opened the demo." : `Opened ${locate(settings)}.`,
    stats,
    await describeMedia(reader.tree),
    "The assistant can only read. The tree is never changed or locked.",
    describePrivacy(settings),
  );
}

/** Says whether the files of media are found, by trying the first. */
async function describeMedia(tree: WholeTree): Promise<string> {
  const [first] = await tree.scan(kindOf("media"));
  if (!first) return "";
  return tree.mediaFile(first).then(
    () => `Media: the file of ${idOf(first)} can be shown.`,
    (error: unknown) => `Media: ${asText(asData(error)["message"])}`,
  );
}

async function checkServer(settings: Settings): Promise<string> {
  const { url, username, readOnly, treeId } = settings;
  const tree = new Tree(settings);
  const { role, treeId: actualId } = await tree.api.login.session();
  const metadata = asData(await tree.api.get("/metadata/"));
  const [major = 0, minor = 0] = asText(asData(metadata["gramps_webapi"])["version"]).split(".").map(Number);
  const isAtLeast = (wanted: number): boolean => major > 3 || (major === 3 && minor >= wanted);
  if (!isAtLeast(14)) throw new Error(`Gramps Web API ${major}.${minor} is too old. Update it to 3.21 or later.`);

  const restriction = readOnly
    ? "since this server is set to be read-only"
    : !isAtLeast(21) && "until Gramps Web API is updated to 3.21 or later";
  const mayWrite = role === "contributor" || role === "editor";
  return joined(
    "\n",
    `Connected to ${url} as ${username}.`,
    await treeStats(tree.reader()),
    `The assistant ${mayWrite && restriction ? `can only read, ${restriction}` : abilities[role]}.`,
    describePrivacy(settings),
    treeId && treeId !== actualId && `GRAMPS_TREE_ID is not needed, and is ignored: this user's tree is ${actualId}.`,
  );
}
