// Dates that cannot all be true.
import { asEntries, asHandle, asHandles, handleOf, idOf, type Data } from "../data.ts";
import { extentOf, isRough, ROUGH_MARGIN, YEAR } from "../dates/date.ts";
import type { View } from "./fields.ts";
import { vitalEvents } from "./summaries.ts";
import { typeName } from "./types.ts";

export const MAX_AGE = 120;
const MIN_PARENT_AGE = 10;
const MAX_MOTHER_AGE = 65;

/** The events that only the living have. Others, such as a burial or a tree's own types, may follow a death. */
const NEEDS_LIFE = /^(?:Marriage|Engagement|Divorce|Baptism|Christening|Census|Residence|[EI]m?migration|Graduation)$/;

/** Two events that are in the wrong order, or too far apart, and the link that puts them together if there is one. */
export interface Clash {
  readonly events: readonly [Data, Data];
  readonly problem: string;
  readonly link?: string;
}

interface Records extends Pick<View, "get"> {
  all(kind: string, handles: readonly string[]): Promise<Data[]>;
}

/** Returns the clashes among a person's own events, and between those and their children's births. */
export async function clashesOf(tree: Records, person: Data): Promise<Clash[]> {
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
  return (to.first - from.last - (isRough(earlier["date"]) || isRough(later["date"]) ? ROUGH_MARGIN : 0)) / YEAR;
}
