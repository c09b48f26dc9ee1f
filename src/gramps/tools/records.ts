// Reading, creating, updating and deleting one record, of any kind.
import { tool, z, type Tool } from "../../index.ts";
import { idOf, type Data } from "../data.ts";
import { upload, uploadArguments } from "../media/upload.ts";
import { argumentsOf, writeFields } from "../model/form.ts";
import type { Kind } from "../model/kinds.ts";
import { describe, describeEvidence } from "../read/describe.ts";
import { find } from "../read/find.ts";
import type { Reader } from "../read/reader.ts";
import type { Tree } from "../tree.ts";
import { joined } from "../wording.ts";
import { planDelete } from "../write/delete.ts";
import { adding, handle, overwriting, reading } from "./common.ts";

export const UPDATE_RULES =
  'What is omitted or null stays as it is; "" clears a value and [] a list. ' +
  "A list replaces the whole list: to keep the rest, use its add_ or remove_ argument. " +
  "Adding a child or event that is there already edits its relation or role.";

export const DELETE_RULES = "If it is in use, nothing is deleted and the answer says what would be affected.";

export const force = z.boolean().default(false).describe("Delete it even if it is in use, and every reference to it");

/** What a record's description mentions, in its first request. `all` would add the whole of everything that uses it. */
export const WHOLE = {
  backlinks: 1,
  extend:
    "event_ref_list,family_list,parent_family_list,father_handle,mother_handle,child_ref_list,person_ref_list," +
    "place,placeref_list,source_handle,reporef_list,citation_list,media_list,note_list,tag_list",
};

export async function showRecord(reader: Reader, kind: Kind, record: Data, extended = false): Promise<string> {
  const parts = await Promise.all([describe(reader, kind, record), extended && describeEvidence(reader, record)]);
  return joined("\n\n", ...parts);
}

export async function getRecord(tree: Tree, kind: Kind, reference: string, extended = false): Promise<string> {
  const reader = tree.reader();
  return showRecord(reader, kind, await find(reader, kind, reference, WHOLE), extended);
}

export function createArguments(kind: Kind): Record<string, z.ZodType> {
  return { ...(kind.name === "media" && uploadArguments), ...argumentsOf(kind.fields, "create") };
}

export function createRecord(tree: Tree, kind: Kind, args: Data, signal: AbortSignal): Promise<string> {
  if (kind.name === "media") return upload(tree, args, signal);
  return tree.writer.write(signal, async (draft) => {
    await draft.create(kind.name, args);
    return `add a ${kind.name}`;
  });
}

export function updateRecord(
  tree: Tree,
  kind: Kind,
  reference: string,
  args: Data,
  signal: AbortSignal,
): Promise<string> {
  return tree.writer.write(signal, async (draft) => {
    const found = await find(draft.view, kind, reference);
    const replaced = Object.keys(args).filter((name) => args[name] !== undefined);
    await tree.shown.check(kind, found, replaced, draft.view);
    await writeFields(kind.fields, args, await draft.target(kind, reference, found), draft);
    return `update ${kind.name} ${idOf(found)}`;
  });
}

export function deleteRecord(
  tree: Tree,
  kind: Kind,
  reference: string,
  isForced: boolean,
  signal: AbortSignal,
): Promise<string> {
  return tree.writer.write(signal, async (draft) => {
    const found = await find(draft.view, kind, reference);
    const record = await draft.target(kind, reference, found);
    await planDelete(draft, kind, record, isForced);
    await tree.shown.check(kind, found, Object.keys(kind.fields), draft.view);
    return `delete ${kind.name} ${idOf(record)}`;
  });
}

export function recordTools(tree: Tree, kind: Kind): Tool[] {
  const { name, about } = kind;
  const one = name === "media" ? "a media object" : `${/^[aeiou]/.test(name) ? "an" : "a"} ${name}`;
  const which = kind.prefix
    ? handle.describe(`A Gramps ID, such as ${kind.prefix}0001, or a handle`)
    : handle.describe("Its name or handle");
  return [
    tool({
      ...reading,
      name: `get_${name}`,
      title: `Get ${name}`,
      description: `Read ${one}: all its fields, what it refers to, and what uses it.`,
      args: { handle: which },
      execute: (args) => getRecord(tree, kind, args.handle),
    }),
    tool({
      ...adding,
      name: `create_${name}`,
      title: `Create ${name}`,
      description: `${name === "media" ? "Upload a file as" : "Add"} ${one}. ${about} References are Gramps IDs or handles.`,
      args: createArguments(kind),
      execute: (args, { signal }) => createRecord(tree, kind, args, signal),
    }),
    tool({
      ...overwriting,
      name: `update_${name}`,
      title: `Update ${name}`,
      description: `Change ${one}. ${about} ${UPDATE_RULES}`,
      args: { handle: which, ...argumentsOf(kind.fields, "update") },
      execute: ({ handle: reference, ...args }, { signal }) => updateRecord(tree, kind, reference, args, signal),
    }),
    tool({
      ...overwriting,
      name: `delete_${name}`,
      title: `Delete ${name}`,
      description: `Delete ${one}. ${DELETE_RULES}`,
      args: { handle: which, force },
      execute: (args, { signal }) => deleteRecord(tree, kind, args.handle, args.force, signal),
    }),
  ];
}
