import { asHandle, asList, asText, handleOf, idOf, type Data, type Link } from "../data.ts";
import type { Field, View } from "../model/fields.ts";
import { kindOf, type Kind } from "../model/kinds.ts";
import { keyOf, linksIn } from "../model/links.ts";
import { reachable } from "../model/rules.ts";
import { isOutline } from "../privacy/privacy.ts";
import { bullets, capitalised, joined, someBullets } from "../wording.ts";
import type { Reader } from "./reader.ts";

/** How many of the records that use a record are listed with it. The others are on further pages. */
export const MAX_REFERRERS = 15;

export function labelOf(name: string): string {
  return capitalised(name.replaceAll("_", " ")).replace("Urls", "URLs").replace(/ id$/, " ID");
}

/** A field's value in words: a line for each item, or one line, or none. */
export async function showField({ key, fieldType, isList }: Field, record: Data, view: View): Promise<string[]> {
  if (key === "place" && asHandle(record[key]))
    return [await view.label("place", asHandle(record[key]), record["date"])];
  const values = isList ? asList(record[key]) : [record[key]];
  return (await Promise.all(values.map(async (value) => fieldType.show(value, view)))).filter(Boolean);
}

async function showFields(fields: [string, Field][], record: Data, view: View): Promise<string[]> {
  const lines = fields.map(async ([name, field]) => {
    const items = await showField(field, record, view);
    if (items.length === 0) return "";
    const isShort = items.length === 1 && !(field.isList && items[0]!.includes("\n"));
    return `${labelOf(name)}:${isShort ? ` ${items[0]}` : `\n${bullets(items)}`}`;
  });
  return (await Promise.all(lines)).filter(Boolean);
}

/** All that a record holds, with a line for each record that it refers to or that refers to it. */
export async function describe(reader: Reader, kind: Kind, record: Data): Promise<string> {
  const fields = Object.entries(kind.fields).filter(([name]) => name !== "gramps_id");
  reader.noteShown(kind, record, "whole");
  const usedBy = async (): Promise<string> => {
    const links = await otherUsersOf(reader, kind, record);
    return links.length > 0 ? `Used by:\n${await listLinks(reader, links, MAX_REFERRERS)}` : "";
  };
  const [lines, users] = await Promise.all([showFields(fields, record, reader), usedBy()]);
  const heading = joined(" ", capitalised(kind.name), asText(record["gramps_id"]), `(handle ${handleOf(record)})`);
  const who = kind.name === "person" ? "This person may be alive" : "A parent may be alive or private";
  return joined(
    "\n",
    heading,
    ...lines,
    users,
    isOutline(record) && `${who}, so all else is hidden by GRAMPS_PRIVACY.`,
  );
}

/** What refers to a record, apart from the records that it mentions itself. */
export async function otherUsersOf(reader: Reader, kind: Kind, record: Data): Promise<Link[]> {
  const mentioned = new Set(linksIn(record).map(keyOf));
  return (await reader.referrers(kind.name, handleOf(record))).filter((link) => !mentioned.has(keyOf(link)));
}

export function listLinks(view: View, links: readonly Link[], most: number): Promise<string> {
  return someBullets(links, most, async ({ kind, handle }) => `${kind} ${await view.label(kind, handle)}`);
}

export function listRecords(view: View, kind: string, records: readonly Data[], most: number): Promise<string> {
  return someBullets(records, most, async (record) => `${kind} ${await view.label(kind, handleOf(record))}`);
}

/** The kinds that hold the evidence for a record, as opposed to its relatives. */
const evidence = new Set(["event", "citation", "source", "media", "note"]);

/** The details of a record's events, citations, sources, media and notes, and of theirs in turn. */
export async function describeEvidence(reader: Reader, record: Data): Promise<string> {
  const ownFamilies = linksIn({ family_list: record["family_list"] });
  const next = async ({ kind, handle }: Link): Promise<Link[]> =>
    linksIn(await reader.get(kind, handle)).filter(isEvidence);
  const found = await reachable([...ownFamilies, ...linksIn(record).filter(isEvidence)], next, keyOf);

  const sections = ["family", ...evidence].map(async (name) => {
    const handles = found.filter(({ kind }) => kind === name).map(({ handle }) => handle);
    const members = await reader.all(name, handles);
    // Events and families keep the record's own order. The rest come from many lists, whose order depends on the back end.
    if (name !== "event" && name !== "family") members.sort((one, other) => (idOf(one) < idOf(other) ? -1 : 1));
    const items = await Promise.all(members.map((member) => details(reader, kindOf(name), member)));
    return items.length > 0 ? `${capitalised(kindOf(name).plural)} in detail:\n${bullets(items)}` : "";
  });
  return joined("\n\n", ...(await Promise.all(sections)));
}

function isEvidence({ kind }: Link): boolean {
  return evidence.has(kind);
}

/** A record's summary, and what that leaves out. Evidence that it refers to has its own entry, so an ID will do. */
async function details(reader: Reader, kind: Kind, record: Data): Promise<string> {
  reader.noteShown(kind, record, "whole");
  const brief: View = {
    get: (other, handle) => reader.get(other, handle),
    label: async (other, handle) =>
      (evidence.has(other) && asText((await reader.get(other, handle))?.["gramps_id"])) || reader.label(other, handle),
  };
  const fields = Object.entries(kind.fields).filter(([, { inSummary }]) => !inSummary);
  const [line, lines] = await Promise.all([reader.line(kind, record), showFields(fields, record, brief)]);
  return [line, ...lines].join("\n");
}
