import { asData, asEntries, asHandle, asHandles, asList, handleOf, idOf, type Data } from "../data.ts";
import { formatDate, isCertain, sortValueOf, toGregorian } from "../dates/date.ts";
import { kindOf } from "../model/kinds.ts";
import { childrenOf, nameOf, parentsOf, vitalEvents } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { bullets, joined, withRemarks } from "../wording.ts";
import { hiddenRemark } from "./find.ts";
import type { Reader } from "./reader.ts";

// The API has timelines of its own, but one damaged date fails them, and they leave undated events out.

interface TimelineEntry {
  readonly event: Data;
  /** Whose event it is, or the person's role in it. */
  readonly remark: string;
}

/** How long someone whose death is unknown is taken to have lived, in days. */
const LIFETIME_DAYS = 100 * 365;

const whenOf = (event: Data | undefined): number => sortValueOf(event?.["date"]);

async function eventsOf(reader: Reader, owner: Data, whose = ""): Promise<TimelineEntry[]> {
  const moments = asList(owner["event_ref_list"]).map(async (link) => {
    const event = await reader.get("event", asHandle(link));
    const role = typeName(asData(link)["role"]).replace(/^(?:Primary|Family)$/, "");
    return event ? [{ event, remark: joined(" ", whose, role && `as ${role}`) }] : [];
  });
  return (await Promise.all(moments)).flat();
}

async function vitalsOf(reader: Reader, handles: readonly string[], relation: string): Promise<TimelineEntry[]> {
  const moments = (await reader.all("person", handles)).map(async (person) => {
    const events = await vitalEvents(person, reader);
    const remark = `${relation} ${idOf(person)} ${nameOf(person)}`;
    return asEntries(events).map((event) => ({ event, remark }));
  });
  return (await Promise.all(moments)).flat();
}

export async function personTimeline(reader: Reader, person: Data, withRelatives: boolean): Promise<string> {
  const [own, above, [birth, death]] = await Promise.all([
    reader.all("family", asHandles(person["family_list"])),
    reader.all("family", asHandles(person["parent_family_list"])),
    vitalEvents(person, reader),
  ]);
  const relatives = {
    parent: above.flatMap(parentsOf),
    sibling: above.flatMap(childrenOf),
    partner: own.flatMap(parentsOf),
    child: own.flatMap(childrenOf),
  };
  const [mine, theirs] = await Promise.all([
    Promise.all([eventsOf(reader, person), ...own.map((family) => eventsOf(reader, family, `family ${idOf(family)}`))]),
    Promise.all(
      Object.entries(withRelatives ? relatives : {}).map(([relation, handles]) => vitalsOf(reader, handles, relation)),
    ),
  ]);
  const from = whenOf(birth) || (whenOf(death) ? whenOf(death) - LIFETIME_DAYS : 1);
  const until = whenOf(death) || (whenOf(birth) ? from + LIFETIME_DAYS : Infinity);
  const inLifetime = theirs.flat().filter(({ event }) => whenOf(event) >= from && whenOf(event) <= until);
  const age = (event: Data): string => (whenOf(event) <= until && event !== birth ? ageAt(birth, event) : "");
  return render(reader, await reader.label("person", handleOf(person)), [...mine.flat(), ...inLifetime], age);
}

export async function familyTimeline(reader: Reader, family: Data): Promise<string> {
  const [label, ...moments] = await Promise.all([
    reader.label("family", handleOf(family)),
    eventsOf(reader, family),
    vitalsOf(reader, parentsOf(family), "parent"),
    vitalsOf(reader, childrenOf(family), "child"),
  ]);
  return render(reader, label, moments.flat());
}

function ageAt(birth: Data | undefined, event: Data): string {
  if (!whenOf(birth) || whenOf(event) < whenOf(birth)) return "";
  const born = toGregorian(whenOf(birth));
  const then = toGregorian(whenOf(event));
  const isExact = [birth!, event].every(({ date }) => isCertain(date) && asList(asData(date)["dateval"])[0]);
  const beforeBirthday = isExact && (then[1] - born[1] || then[2] - born[2]) < 0;
  return `age ${isExact ? "" : "about "}${then[0] - born[0] - (beforeBirthday ? 1 : 0)}`;
}

type Age = (event: Data) => string;

async function render(reader: Reader, whose: string, moments: TimelineEntry[], age?: Age): Promise<string> {
  const byEvent = new Map<string, TimelineEntry>();
  for (const moment of moments) if (!byEvent.has(handleOf(moment.event))) byEvent.set(handleOf(moment.event), moment);
  const lines = [...byEvent.values()]
    .toSorted((one, other) => (whenOf(one.event) || Number.MAX_VALUE) - (whenOf(other.event) || Number.MAX_VALUE))
    .map(async ({ event, remark }) => {
      reader.noteShown(kindOf("event"), event, "summary");
      const place = asHandle(event["place"]);
      const what = joined(
        " ",
        idOf(event),
        typeName(event["type"]),
        place && `at ${await reader.label("place", place, event["date"])}`,
      );
      return `${formatDate(event["date"]) || "undated"}: ${withRemarks(what, remark || event["description"], age?.(event))}`;
    });
  return `Timeline of ${whose}:\n${bullets(await Promise.all(lines)) || joined(" ", "No events.", hiddenRemark(reader))}`;
}
