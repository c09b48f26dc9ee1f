// What is shown of each person, gathered once for the tools that look at the whole tree.
import { asData, asEntries, asHandle, asHandles, asList, asText, type Data } from "../data.ts";
import { extentOf, isRough, ROUGH_MARGIN, type Days } from "../dates/date.ts";
import { isOwnRole, typeName } from "../model/types.ts";
import type { Reader } from "../read/reader.ts";
import { soundOf, wordsOf } from "./spelling.ts";

export interface Name {
  readonly record: Data;
  readonly given: readonly string[];
  readonly surnames: readonly string[];
  /** Nicknames, call names, prefixes and suffixes. */
  readonly others: readonly string[];
  /** The sound of the first given name, together with that of each surname. */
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

const cache = new WeakMap<Reader, Promise<ReadonlyMap<string, Life>>>();

/** Returns everyone who is shown, by handle. */
export function livesOf(reader: Reader): Promise<ReadonlyMap<string, Life>> {
  if (!cache.has(reader)) cache.set(reader, gather(reader));
  return cache.get(reader)!;
}

async function gather(reader: Reader): Promise<Map<string, Life>> {
  const people = await reader.table("person");
  const families = await reader.table("family");
  const events = await reader.table("event");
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
      names: asEntries([person["primary_name"], ...asList(person["alternate_names"])]).map(toName),
      events: taken,
      birth: vital("birth_ref_index", ["Birth", "Baptism", "Christening"]),
      death: vital("death_ref_index", ["Death", "Burial", "Cremation"]),
      families: own,
      parentFamilies: familiesIn(person["parent_family_list"]),
    });
  }
  return lives;
}

function toName(record: Data): Name {
  const surnames = asEntries(record["surname_list"]);
  const words = (values: readonly unknown[]): string[] => wordsOf(values.map(asText).join(" "));
  // A private name is shown as a remark in brackets, which is no name to match.
  const given = "surname_list" in record ? words([record["first_name"]]) : [];
  const last = words(surnames.map(({ surname }) => surname));
  return {
    record,
    given,
    surnames: last,
    sounds: given[0] ? last.map((surname) => `${soundOf(given[0]!)} ${soundOf(surname)}`) : [],
    others: words([record["nick"], record["call"], record["suffix"], ...surnames.map(({ prefix }) => prefix)]),
  };
}

/** When an event may have happened, allowing for a date that is rough. */
export function daysAround(event: Data | undefined): Days | undefined {
  const date = asData(event?.["date"]);
  const days = extentOf(date);
  return days && isRough(date) ? { first: days.first - ROUGH_MARGIN, last: days.last + ROUGH_MARGIN } : days;
}
