// What is shown of each person, gathered once for the tools that look at the whole tree.
import { getOrCreate } from "../collections.ts";
import { asData, asEntries, asHandle, asHandles, asList, asText, toTable, type Data, type Table } from "../data.ts";
import { extentOf, isRough, ROUGH_MARGIN, type Days } from "../dates/date.ts";
import { kindOf } from "../model/kinds.ts";
import { childrenOf } from "../model/summaries.ts";
import { isOwnRole, typeName } from "../model/types.ts";
import type { Reader } from "../read/reader.ts";
import { soundsOf, wordsOf } from "./spelling.ts";

export interface Name {
  readonly record: Data;
  readonly given: readonly string[];
  readonly surnames: readonly string[];
  /** Nicknames, call names, prefixes and suffixes. */
  readonly others: readonly string[];
  /** Each sound of the first given name, together with each sound of a surname. */
  readonly sounds: readonly string[];
}

export interface Participation {
  readonly event: Data;
  readonly link: Data;
  readonly isOwn: boolean;
}

export interface Life {
  readonly person: Data;
  /** The main name comes first. */
  readonly names: readonly Name[];
  /** The person's events, and those of the families in which they are a partner. */
  readonly events: readonly Participation[];
  /** The birth, or else a baptism. */
  readonly birth: Data | undefined;
  /** The death, or else a burial. */
  readonly death: Data | undefined;
  readonly families: readonly Data[];
  readonly parentFamilies: readonly Data[];
}

export type Lives = ReadonlyMap<string, Life>;

/** Reading everyone is quicker than reading more than this share of them, and their relatives, by their handles. */
const MAX_NAMED_SHARE = 1 / 20;

const cache = new WeakMap<Reader, Promise<Lives>>();

/** Returns everyone who is shown, by handle. */
export function livesOf(reader: Reader): Promise<Lives> {
  return getOrCreate(cache, reader, async () =>
    gather(await reader.table("person"), await reader.table("family"), await reader.table("event")),
  );
}

/**
 * Returns at least those whose names pass a test, and their children. That spares applying the privacy rule to the whole
 * tree. The test also sees hidden names here, so the caller has to apply it again to what is returned.
 */
export async function livesNamed(reader: Reader, test: (names: readonly Name[]) => unknown): Promise<Lives> {
  if (cache.has(reader)) return livesOf(reader);
  const everyone = await reader.tree.scan(kindOf("person"));
  const candidates = everyone.filter((person) => test(namesOf(person)));
  if (candidates.length > everyone.length * MAX_NAMED_SHARE) return livesOf(reader);

  const linkedFrom = (records: readonly Data[], kind: string, ...keys: string[]): Promise<Data[]> =>
    reader.all(kind, asHandles(records.flatMap((record) => keys.flatMap((key) => asList(record[key])))));
  const named = await reader.accept(kindOf("person"), candidates);
  const children = await reader.all("person", (await linkedFrom(named, "family", "family_list")).flatMap(childrenOf));
  const people = [...named, ...children];
  const families = await linkedFrom(people, "family", "family_list", "parent_family_list");
  const events = await linkedFrom([...people, ...families], "event", "event_ref_list");
  return gather(toTable(people), toTable(families), toTable(events));
}

function gather(people: Table, families: Table, events: Table): Lives {
  const familiesIn = (list: unknown): Data[] => asEntries(asHandles(list).map((handle) => families.get(handle)));
  const lives = new Map<string, Life>();
  for (const [handle, person] of people) {
    const own = familiesIn(person["family_list"]);
    const taken: Participation[] = [];
    for (const link of [person, ...own].flatMap((owner) => asEntries(owner["event_ref_list"]))) {
      const event = events.get(asHandle(link));
      if (event) taken.push({ event, link, isOwn: isOwnRole(link["role"]) });
    }
    const vital = (key: string, types: readonly string[]): Data | undefined => {
      const main = events.get(asHandle(asList(person["event_ref_list"])[Number(person[key] ?? -1)]));
      if (extentOf(main?.["date"])) return main;
      const standIn = taken.find(
        ({ event, isOwn }) => isOwn && types.includes(typeName(event["type"])) && extentOf(event["date"]),
      );
      return standIn?.event ?? main;
    };
    lives.set(handle, {
      person,
      names: namesOf(person),
      events: taken,
      birth: vital("birth_ref_index", ["Birth", "Baptism", "Christening"]),
      death: vital("death_ref_index", ["Death", "Burial", "Cremation"]),
      families: own,
      parentFamilies: familiesIn(person["parent_family_list"]),
    });
  }
  return lives;
}

function namesOf(person: Data): Name[] {
  return asEntries([person["primary_name"], ...asList(person["alternate_names"])]).map(toName);
}

function toName(record: Data): Name {
  const surnames = asEntries(record["surname_list"]);
  const words = (values: readonly unknown[]): string[] => wordsOf(values.map(asText).join(" "));
  // A private name is shown as a remark in brackets, which is no name to match.
  const given = "surname_list" in record ? words([record["first_name"]]) : [];
  const last = words(surnames.map(({ surname }) => surname));
  const givenSounds = given[0] ? soundsOf(given[0]) : [];
  return {
    record,
    given,
    surnames: last,
    sounds: last.flatMap(soundsOf).flatMap((sound) => givenSounds.map((first) => `${first} ${sound}`)),
    others: words([record["nick"], record["call"], record["suffix"], ...surnames.map(({ prefix }) => prefix)]),
  };
}

/** When an event may have happened, allowing for a date that is rough. */
export function daysAround(event: Data | undefined): Days | undefined {
  const date = asData(event?.["date"]);
  const days = extentOf(date);
  return days && isRough(date) ? { first: days.first - ROUGH_MARGIN, last: days.last + ROUGH_MARGIN } : days;
}
