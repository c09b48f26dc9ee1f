// Reading, creating, updating and deleting one record, of any kind.
import { ToolError, type z } from "../index.ts";
import { idOf, type Data } from "./data.ts";
import { fileArguments } from "./media/files.ts";
import { upload } from "./media/upload.ts";
import { argumentsOf, writeFields } from "./model/fields.ts";
import { kinds, type Kind } from "./model/kinds.ts";
import { describe, describeEvidence, listLinks, MAX_REFERRERS, otherUsersOf } from "./read/describe.ts";
import { byId, find, readId } from "./read/find.ts";
import { pageFooter, splitIntoPages } from "./read/pages.ts";
import type { Reader } from "./read/reader.ts";
import type { Tree } from "./tree.ts";
import { joined } from "./wording.ts";
import { planDelete } from "./write/delete.ts";
import { warnOfDuplicates } from "./write/duplicates.ts";

/** Fetches a record with all that its description mentions. `all` would also fetch each record that uses it. */
const FULL_RECORD_QUERY = {
  backlinks: 1,
  extend:
    "event_ref_list,family_list,parent_family_list,father_handle,mother_handle,child_ref_list,person_ref_list," +
    "place,placeref_list,source_handle,reporef_list,citation_list,media_list,note_list,tag_list",
} as const;

const USERS_PER_PAGE = 200;

interface Extent {
  readonly extended?: boolean;
  readonly page?: number;
}

/** The first pages have the record's text. The others go on with the list of what uses it. */
async function showRecord(reader: Reader, kind: Kind, record: Data, { extended, page = 1 }: Extent): Promise<string> {
  const parts = await Promise.all([describe(reader, kind, record), extended && describeEvidence(reader, record)]);
  const pages = splitIntoPages(joined("\n\n", ...parts));
  const users = (await otherUsersOf(reader, kind, record)).slice(MAX_REFERRERS);
  const footer = pageFooter(page, pages.length + Math.ceil(users.length / USERS_PER_PAGE));
  if (page <= pages.length) return joined("\n", pages[page - 1], footer);
  const start = (page - pages.length - 1) * USERS_PER_PAGE;
  const list = await listLinks(reader, users.slice(start, start + USERS_PER_PAGE), USERS_PER_PAGE);
  return joined("\n", `${idOf(record)} is also used by:`, list, footer);
}

export async function getRecord(tree: Tree, kind: Kind, reference: string, extent: Extent): Promise<string> {
  const reader = tree.reader();
  return showRecord(reader, kind, await find(reader, kind, reference, FULL_RECORD_QUERY), extent);
}

export async function getRecordById(tree: Tree, id: string, extent: Extent): Promise<string> {
  const reader = tree.reader();
  // An ID is free text, so its letter only says where to look first.
  const likely = readId(id)?.kind;
  for (const kind of new Set([likely ?? [], kinds.filter(({ prefix }) => prefix)].flat())) {
    const record = await byId(reader, kind, id, FULL_RECORD_QUERY);
    if (record) return showRecord(reader, kind, record, extent);
  }
  // This call throws an error with a suggestion.
  if (likely) return getRecord(tree, likely, id, extent);
  throw new ToolError(`No record has the Gramps ID "${id}". Use search to find it by its words.`);
}

export function createArguments(kind: Kind): Record<string, z.ZodType> {
  return { ...(kind.name === "media" && fileArguments), ...argumentsOf(kind.fields, "create") };
}

export function createRecord(tree: Tree, kind: Kind, args: Data, signal: AbortSignal): Promise<string> {
  if (kind.name === "media") return upload(tree, args, signal);
  return tree.writer.write(signal, async (draft) => {
    await warnOfDuplicates(draft, kind.name, await draft.create(kind.name, args));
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
    const { fetched, stored } = await draft.target(kind, reference);
    const replaced = Object.keys(args).filter((name) => args[name] !== undefined);
    await tree.seen.check(kind, { fetched, stored }, replaced, draft.shown);
    await writeFields(kind.fields, args, stored, draft);
    return `update ${kind.name} ${idOf(fetched)}`;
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
    const { fetched, stored } = await draft.target(kind, reference);
    await planDelete(draft, kind, stored, isForced);
    await tree.seen.check(kind, { fetched, stored }, Object.keys(kind.fields), draft.shown);
    return `delete ${kind.name} ${idOf(fetched)}`;
  });
}
