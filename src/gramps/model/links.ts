// The references from one record to another.
import { asData, asHandle, asHandles, asText, isData, type Data, type Link } from "../data.ts";
import { findKind, kinds } from "./kinds.ts";

const kindByKey = new Map(kinds.flatMap(({ name, referredToBy }) => referredToBy.map((key) => [key, name])));

/** The name of the kind that a key of a record refers to, if it holds references. */
export function kindReferredToBy(key: string): string | undefined {
  return kindByKey.get(key);
}

export function keyOf({ kind, handle }: Link): string {
  return `${kind}/${handle}`;
}

/** Every reference in a value, in order, some perhaps twice. Links in the text of notes are not among them. */
export function linksIn(value: unknown): Link[] {
  const links: Link[] = [];
  collectLinks(value, undefined, links);
  return links;
}

/** `kind` is what the value itself refers to, if anything. This runs on every record of a tree, so it makes no copies. */
function collectLinks(value: unknown, kind: string | undefined, links: Link[]): void {
  if (Array.isArray(value)) {
    for (const item of value) collectLinks(item, kind, links);
    return;
  }
  const handle = kind && asHandle(value);
  if (handle) links.push({ kind, handle });
  if (!isData(value)) return;
  for (const key in value) if (mayHoldLinks(key, value[key])) collectLinks(value[key], kindByKey.get(key), links);
}

/** Whether a member of a record is a reference or has parts. Most are neither, so a walk can pass over them. */
export function mayHoldLinks(key: string, member: unknown): boolean {
  if (!member || key === "date") return false;
  return typeof member === "object" ? !Array.isArray(member) || member.length > 0 : kindByKey.has(key);
}

/** Takes out of a stored record every reference for which `isGone` holds. */
export function unlink(record: Data, isGone: (link: Link) => boolean): void {
  for (const [key, member] of Object.entries(record)) {
    const kind = kindByKey.get(key);
    const refersToGone = (item: unknown): boolean =>
      kind ? asHandles([item]).some((handle) => isGone({ kind, handle })) : key === "tags" && linksToGone(item, isGone);

    if (Array.isArray(member)) record[key] = member.filter((item) => !refersToGone(item));
    else if (refersToGone(member)) record[key] = key === "place" ? "" : null;
    for (const part of [record[key]].flat()) if (isData(part)) unlink(part, isGone);
  }
}

function linksToGone(style: unknown, isGone: (link: Link) => boolean): boolean {
  const link = linkOfStyle(style);
  return link !== undefined && isGone(link);
}

/** A note's text links to a record with a style whose value is such a URL. */
export function linkOfStyle(style: unknown): Link | undefined {
  const [, className, handle = ""] = /^gramps:\/\/(\w+)\/handle\/(.+)$/.exec(asText(asData(style)["value"])) ?? [];
  const kind = findKind(className);
  return kind && { kind: kind.name, handle };
}
