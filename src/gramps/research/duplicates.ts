// Finds records that may be in the tree twice, by what is shown of them.
import type { Paging } from "../backend.ts";
import { asHandle, asHandles, asText, handleOf, idOf, type Data } from "../data.ts";
import { formatDate } from "../dates/date.ts";
import type { Kind } from "../model/kinds.ts";
import { parentsOf, placeNameOf } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { find, hiddenRemark } from "../read/find.ts";
import { itemsOnPage, pageOf } from "../read/pages.ts";
import type { Reader } from "../read/reader.ts";
import { joined } from "../wording.ts";
import { duplicatePeople, type Duplicates } from "./duplicate-people.ts";
import { livesOf } from "./lives.ts";
import { isSpeltAlike, soundexOf, wordsOf } from "./spelling.ts";

/** Each record is compared with this many of those before it that have the same key. */
const NEIGHBOURS = 20;

/** How to find the duplicates of a kind other than people. */
interface Rule {
  /** Only records with the same key are compared. An empty key is like no other. */
  keyOf(record: Data): string;
  /** Says why two records with one key may be the same, or returns false. */
  reason(one: Data, other: Data): string | false;
}

const plain = (value: unknown): string => wordsOf(asText(value)).join(" ");
const agree = (one: string, other: string): boolean => !one || !other || one === other;
const placeTypeOf = (place: Data): string => typeName(place["place_type"]).replace(/^Unknown$/, "");

const rules: Record<string, Rule> = {
  family: {
    keyOf: (family) => (parentsOf(family).length === 2 ? parentsOf(family).toSorted().join() : ""),
    reason: () => "the same two parents",
  },
  place: {
    keyOf: (place) => `${asHandles(place["placeref_list"])[0]} ${wordsOf(placeNameOf(place)).map(soundexOf).join()}`,
    reason(one, other) {
      const [ours, theirs] = [plain(placeNameOf(one)), plain(placeNameOf(other))];
      if (!agree(placeTypeOf(one), placeTypeOf(other)) || !isSpeltAlike(ours, theirs)) return false;
      const where = asHandles(one["placeref_list"]).length > 0 ? "inside the same place" : "inside no other place";
      return `${ours === theirs ? "the same name" : "nearly the same name"}, ${where}`;
    },
  },
  source: {
    keyOf: ({ title }) => plain(title),
    reason: (one, other) =>
      agree(plain(one["author"]), plain(other["author"])) && "the same title, and no other author",
  },
  citation: {
    keyOf: (citation) => plain(citation["page"]) && `${asHandle(citation["source_handle"])} ${plain(citation["page"])}`,
    reason: (one, other) => agree(formatDate(one["date"]), formatDate(other["date"])) && "the same source and page",
  },
};

export const kindsWithDuplicates = ["person", "event", ...Object.keys(rules)];

export async function findDuplicates(
  reader: Reader,
  kind: Kind,
  reference: string | undefined,
  paging: Paging,
): Promise<string> {
  const only = reference?.trim() ? handleOf(await find(reader, kind, reference)) : undefined;
  const all = await duplicatesOf(reader, kind, only);
  const pairs = all.filter(({ records }) => !only || records.some((record) => handleOf(record) === only));
  pairs.sort((one, other) => other.score - one.score);
  const lines = itemsOnPage(pairs, paging).map(async (pair) => {
    const labels = await Promise.all(pair.records.map((record) => reader.line(kind, record)));
    return `${labels.join(" | ")}\n${pair.explain()}`;
  });
  return joined(
    "\n",
    pageOf("possible duplicates", await Promise.all(lines), pairs.length, paging),
    hiddenRemark(reader),
  );
}

async function duplicatesOf(reader: Reader, kind: Kind, only: string | undefined): Promise<Duplicates[]> {
  if (kind.name === "person") return duplicatePeople(await livesOf(reader), only);
  if (kind.name === "event") return duplicateEvents(reader);
  return pairsBy(rules[kind.name]!, (await reader.table(kind.name)).values());
}

/** Pairs each record with one earlier record at most, so that a hundred copies make 99 pairs. */
function pairsBy(rule: Rule, records: Iterable<Data>): Duplicates[] {
  const earlier = new Map<string, Data[]>();
  const pairs: Duplicates[] = [];
  for (const record of records) {
    const key = rule.keyOf(record);
    if (!key) continue;
    const others = earlier.get(key) ?? [];
    const twin = others.find((other) => rule.reason(other, record));
    if (twin)
      pairs.push({ records: [twin, record], score: 1, explain: () => `Possibly: ${rule.reason(twin, record)}.` });
    else earlier.set(key, [...others, record].slice(-NEIGHBOURS));
  }
  return pairs;
}

/** Finds the events that one person has twice. A birth or a death happens once, whatever its date. */
async function duplicateEvents(reader: Reader): Promise<Duplicates[]> {
  const found = new Map<string, Duplicates>();
  for (const { person, events } of (await livesOf(reader)).values()) {
    const happensOnce = (event: Data): boolean => /^(?:Birth|Death)$/.test(typeName(event["type"]));
    const rule: Rule = {
      keyOf: (event) => joined(" ", typeName(event["type"]), !happensOnce(event) && formatDate(event["date"])),
      reason(one, other) {
        if (happensOnce(one)) return `${idOf(person)} has both as their ${typeName(one["type"]).toLowerCase()}`;
        const isSame =
          agree(asHandle(one["place"]), asHandle(other["place"])) &&
          agree(plain(one["description"]), plain(other["description"]));
        return isSame && `${idOf(person)} has both, of the same type and date`;
      },
    };
    const own = new Set(events.filter(({ isOwn }) => isOwn).map(({ event }) => event));
    for (const pair of pairsBy(rule, own)) found.set(pair.records.map(handleOf).toSorted().join(), pair);
  }
  return [...found.values()];
}
