// Dates that cannot all be true. A source may really say so, which is why they are saved, with a warning.
import { asData, asEntries, asHandle, asHandles, handleOf, idOf, type Data } from "../data.ts";
import { extentOf, formatDate, modifiers } from "../dates/date.ts";
import { childrenOf, parentsOf, vitalEvents } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import type { Reader } from "../read/reader.ts";
import type { Change } from "./changes.ts";

const YEAR = 365.25;
const MAX_AGE = 120;
const MIN_PARENT_AGE = 10;
const MAX_MOTHER_AGE = 65;
/** How many years a date that is "about", estimated or calculated may be out. */
const MARGIN = 5;
const MAX_WARNINGS = 5;

/** The events that only the living have. Others, such as a burial or a tree's own types, may follow a death. */
const NEEDS_LIFE = /^(?:Marriage|Engagement|Divorce|Baptism|Christening|Census|Residence|[EI]m?migration|Graduation)$/;

/** Two events that are in the wrong order, or too far apart, and the link that puts them together if there is one. */
interface Clash {
  readonly events: readonly [Data, Data];
  readonly problem: string;
  readonly link?: string;
}

/**
 * Describes the impossible dates that saved changes have brought about. `tree` holds the dates to compare, and `shown`
 * words them, so a warning about a living person gives no date.
 */
export async function impossibleDates(tree: Reader, shown: Reader, changes: readonly Change[]): Promise<string[]> {
  const { touched, people } = await affectedBy(tree, changes);
  const clashes = (await Promise.all(people.map((person) => clashesOf(tree, person)))).flat();
  const caused = clashes.filter(({ events, link = "" }) =>
    [link, ...events.map(handleOf)].some((key) => touched.has(key)),
  );
  const label = async (event: Data): Promise<string> =>
    (await shown.get("event", handleOf(event))) ? `${idOf(event)}, ${formatDate(event["date"])}` : "hidden";
  const lines = caused.map(
    async ({ events, problem }) =>
      `Check the dates: ${problem} (${(await Promise.all(events.map(label))).join("; ")}).`,
  );
  return [...new Set(await Promise.all(lines))].slice(0, MAX_WARNINGS);
}

/** Returns the events and the links of parent and child that are new or changed, and the people whom they concern. */
async function affectedBy(tree: Reader, changes: readonly Change[]): Promise<{ touched: Set<string>; people: Data[] }> {
  const touched = new Set<string>();
  const owners: { kind: string; handle: string }[] = [];
  const keysOf = (record: Data): string[] => [
    ...asHandles(record["event_ref_list"]),
    ...parentsOf(record).flatMap((parent) => childrenOf(record).map((child) => `${parent} ${child}`)),
  ];
  const factOf = ({ type, date }: Data): string => `${typeName(type)} ${formatDate(date)}`;
  for (const { kind, handle, old, now } of changes) {
    if (!now) continue;
    if (kind.name === "event" && old && factOf(old) !== factOf(now)) {
      touched.add(handle);
      owners.push(...(await tree.referrers("event", handle)));
    }
    const before = new Set(parentsOf(old ?? {}).join() === parentsOf(now).join() ? keysOf(old ?? {}) : []);
    const added = keysOf(now).filter((key) => !before.has(key));
    for (const key of added) touched.add(key);
    if (added.length > 0) owners.push({ kind: kind.name, handle });
  }
  const handlesOf = (name: string): string[] => owners.filter(({ kind }) => kind === name).map(({ handle }) => handle);
  const partners = (await tree.all("family", handlesOf("family"))).flatMap(parentsOf);
  // A child is checked with their parents, since a person's own check covers their children.
  const named = await tree.all("person", handlesOf("person"));
  const homes = await tree.all(
    "family",
    named.flatMap((person) => asHandles(person["parent_family_list"])),
  );
  const handles = new Set([...handlesOf("person"), ...partners, ...homes.flatMap(parentsOf)]);
  return { touched, people: await tree.all("person", [...handles]) };
}

async function clashesOf(tree: Reader, person: Data): Promise<Clash[]> {
  const id = idOf(person);
  const [birth, death] = await vitalEvents(person, tree);
  const families = await tree.all("family", asHandles(person["family_list"]));
  const links = [person, ...families].flatMap((owner) => asEntries(owner["event_ref_list"]));
  const own = links.filter(({ role }) => /^(?:Primary|Family)$/.test(typeName(role)));
  const clashes: Clash[] = [];
  /** Notes a problem if `later` is surely more than `years` after `earlier`. */
  const check = (
    later: Data | undefined,
    earlier: Data | undefined,
    years: number,
    problem: string,
    link?: string,
  ): void => {
    if (later && earlier && leastYearsBetween(earlier, later) > years)
      clashes.push({ events: [earlier, later], problem, link });
  };

  for (const event of await tree.all("event", asHandles(own))) {
    const type = typeName(event["type"]);
    const what = `the ${type.toLowerCase()} of ${id}`;
    if (type !== "Birth") check(birth, event, 0, `${what} is before the birth`);
    if (NEEDS_LIFE.test(type)) check(event, death, 0, `${what} is after the death`);
    if (/^(?:Burial|Cremation)$/.test(type)) check(death, event, 0, `${what} is before the death`);
    if (NEEDS_LIFE.test(type) || type === "Death")
      check(event, birth, MAX_AGE, `${what} is at an age above ${MAX_AGE}`);
  }
  for (const family of families) {
    const isMother = family["mother_handle"] === handleOf(person);
    const born = asEntries(family["child_ref_list"]).filter(
      (link) => typeName(link[isMother ? "mrel" : "frel"]) === "Birth",
    );
    for (const child of await tree.all("person", born.map(asHandle))) {
      const [event] = await vitalEvents(child, tree);
      const link = `${handleOf(person)} ${handleOf(child)}`;
      const what = `${idOf(child)} is born`;
      check(birth, event, -MIN_PARENT_AGE, `${what} before their parent ${id} is ${MIN_PARENT_AGE}`, link);
      check(event, death, isMother ? 0 : 1, `${what} after the death of their parent ${id}`, link);
      if (isMother)
        check(event, birth, MAX_MOTHER_AGE, `${what} when their mother ${id} is over ${MAX_MOTHER_AGE}`, link);
    }
  }
  return clashes;
}

/** The fewest years by which `later` can follow `earlier`. It is negative if it may come first. */
function leastYearsBetween(earlier: Data, later: Data): number {
  const from = extentOf(earlier["date"]);
  const to = extentOf(later["date"]);
  if (!from || !to) return -Infinity;
  const isRough = ({ date }: Data): boolean =>
    asData(date)["modifier"] === modifiers.about || Boolean(asData(date)["quality"]);
  return (to.first - from.last) / YEAR - ([earlier, later].some(isRough) ? MARGIN : 0);
}
