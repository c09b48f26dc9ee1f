// How two records become one. These functions change records in place, in the stored form or the fetched one.
import { asData, asEntries, asHandle, asList, asNumber, asText, isData, type Data } from "../data.ts";
import { formatDate } from "../dates/date.ts";
import type { Kind } from "../model/kinds.ts";
import { kindReferredToBy } from "../model/links.ts";
import { genders } from "../model/rules.ts";
import { typeName } from "../model/types.ts";
import { noteText } from "../model/values.ts";
import { capitalised } from "../wording.ts";
import { isSameStored } from "./changes.ts";

/** The keys that identify a record, or that are worked out from the others. */
const ownKeys = new Set(["_class", "handle", "gramps_id", "change", "thumb", "birth_ref_index", "death_ref_index"]);

/** What supports an item, as opposed to what the item says. */
const evidenceKeys = ["citation_list", "note_list", "attribute_list"];

/** For the kinds that can have several names: the key of the main one, and the key of the others. */
const nameKeys = new Map([
  ["person", ["primary_name", "alternate_names"]],
  ["place", ["name", "alt_names"]],
]);

/** Adds to `kept` all that `other` holds. Returns the single values of `other` that differ, for which it has no room. */
export function combine(kind: Kind, kept: Data, other: Data): Data {
  const [mainName, otherNames = ""] = nameKeys.get(kind.name) ?? [];
  const differences: Data = {};
  for (const [key, value] of Object.entries(other)) {
    if (ownKeys.has(key) || isBlank(key, value)) continue;
    if (Array.isArray(value)) kept[key] = withItems(key, kept[key], value);
    else if (isBlank(key, kept[key])) kept[key] = value;
    else if (key === mainName && isSameFact(key, kept[key], value)) kept[key] = withEvidence(kept[key], value);
    else if (key === mainName) kept[otherNames] = withItems(otherNames, kept[otherNames], [value]);
    else if (isSameValue(key, kept[key], value)) continue;
    else if (kind.name === "note" && key === "text") kept[key] = joinTexts(asData(kept[key]), asData(value));
    else differences[key] = value;
  }
  return differences;
}

/** Whether a value is what Gramps stores where nothing is known. */
export function isBlank(key: string, value: unknown): boolean {
  if (key === "gender") return value === null || value === genders.indexOf("unknown");
  if (key === "confidence") return value === null;
  if (key === "date") return formatDate(value) === "";
  if (key === "type" || key === "place_type") return !value || typeName(value) === "Unknown";
  return Array.isArray(value) ? value.length === 0 : !value;
}

function isSameValue(key: string, one: unknown, other: unknown): boolean {
  return key === "date" ? formatDate(one) === formatDate(other) : isSameStored(one, other);
}

/**
 * Whether two items say the same, whatever supports them. A private value stays apart from its public twin, but a
 * record is not linked twice for the sake of the mark.
 */
function isSameFact(key: string, one: unknown, other: unknown): boolean {
  if (asHandle(one) !== asHandle(other)) return false;
  if (!isData(one) || !isData(other)) return one === other;
  const ignored = kindReferredToBy(key) ? [...evidenceKeys, "private"] : evidenceKeys;
  const factOf = (item: Data): Data =>
    Object.fromEntries(Object.entries(item).filter(([name]) => !ignored.includes(name)));
  return isSameStored(factOf(one), factOf(other));
}

function withEvidence(item: unknown, twin: unknown): unknown {
  if (!isData(item) || !isData(twin)) return item;
  const lists = evidenceKeys.filter((key) => key in twin).map((key) => [key, withItems(key, item[key], twin[key])]);
  return { ...item, ...Object.fromEntries(lists), ...(twin["private"] === true && { private: true }) };
}

function withItems(key: string, list: unknown, added: unknown): unknown[] {
  const items = [...asList(list)];
  for (const item of asList(added)) {
    const at = items.findIndex((had) => isSameFact(key, had, item));
    if (at < 0) items.push(item);
    else items[at] = withEvidence(items[at], item);
  }
  return items;
}

/** Puts one text below another. Its styles and links are ranges of code points, which move with it. */
function joinTexts(first: Data, second: Data): Data {
  const isSame = noteText(first) === noteText(second);
  const head = isSame || noteText(first) === "" ? "" : `${noteText(first)}\n\n`;
  const offset = Array.from(head).length;
  const moved = asEntries(second["tags"]).map((tag) => ({
    ...tag,
    ranges: asList(tag["ranges"]).map((range) => asList(range).map((end) => asNumber(end) + offset)),
  }));
  return { ...first, string: head + noteText(second), tags: withItems("tags", first["tags"], moved) };
}

/** Makes every reference to one record, at any depth of another, lead to `to`. Links that become alike are combined. */
export function redirect(record: Data, kind: Kind, from: string, to: string): void {
  const urlOf = (handle: string): string => `gramps://${capitalised(kind.name)}/handle/${handle}`;
  for (const [key, member] of Object.entries(record)) {
    const moved = (item: unknown): unknown =>
      asHandle(item) !== from ? item : isData(item) ? { ...item, ref: to } : to;
    if (kindReferredToBy(key) === kind.name && [member].flat().some((item) => asHandle(item) === from))
      record[key] = Array.isArray(member) ? withoutRepeats(key, member.map(moved), to) : moved(member);
    // This is a link in the text of a note.
    if (key === "value" && "ranges" in record && asText(member) === urlOf(from)) record[key] = urlOf(to);
    for (const part of asEntries([record[key]].flat())) redirect(part, kind, from, to);
  }
}

function withoutRepeats(key: string, list: readonly unknown[], handle: string): unknown[] {
  let items: unknown[] = [];
  for (const item of list) {
    if (asHandle(item) === handle) items = withItems(key, items, [item]);
    else items.push(item);
  }
  return items;
}
