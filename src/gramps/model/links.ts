// References at any depth of a record, including the parts that no tool sets.
import { asData, asHandles, asText, isData, type Data } from "../data.ts";
import type { Link } from "./form.ts";
import { findKind, kinds } from "./kinds.ts";

const kindByKey = new Map(kinds.flatMap(({ name, referredToBy }) => referredToBy.map((key) => [key, name])));

export function keyOf({ kind, handle }: Link): string {
  return `${kind}/${handle}`;
}

/** Every reference in a value, in order, some perhaps twice. Links in the text of notes are not among them. */
export function linksIn(value: unknown): Link[] {
  if (Array.isArray(value)) return value.flatMap(linksIn);
  return Object.entries(asData(value)).flatMap(([key, member]) => {
    const kind = kindByKey.get(key);
    const own = kind ? asHandles([member].flat()).map((handle) => ({ kind, handle })) : [];
    return [...own, ...linksIn(member)];
  });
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

/** A note's text links to a record with a style whose value is such a URL. */
function linksToGone(style: unknown, isGone: (link: Link) => boolean): boolean {
  const [, className, handle = ""] = /^gramps:\/\/(\w+)\/handle\/(.+)$/.exec(asText(asData(style)["value"])) ?? [];
  const kind = findKind(className);
  return kind !== undefined && isGone({ kind: kind.name, handle });
}
