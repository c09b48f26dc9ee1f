// Warnings of dates that cannot all be true. A source may really say so, which is why they are saved.
import { asHandles, handleOf, idOf, type Data, type Link } from "../data.ts";
import { formatDate } from "../dates/date.ts";
import { clashesOf } from "../model/clashes.ts";
import { childrenOf, parentsOf } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import type { Reader } from "../read/reader.ts";
import type { Change } from "./changes.ts";

const MAX_WARNINGS = 5;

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
  const owners: Link[] = [];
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
