import { asEntries, asHandle, asHandles, handleOf, idOf, type Data } from "../data.ts";
import { childRelations } from "../model/entries.ts";
import { kindOf } from "../model/kinds.ts";
import { childrenOf, parentsOf, vitalEvents } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { withRemarks } from "../wording.ts";
import type { Reader } from "./reader.ts";

/** No generation is started past this many people. */
const MAX_PEOPLE = 5000;

type Direction = keyof typeof directions;

/** For each direction: a person's list of families, how many of them are followed, and who in them comes next. */
const directions = {
  // The first family is the one that Gramps treats as a person's main one.
  ancestors: { familyKey: "parent_family_list", maxFamilies: 1, next: parentsOf },
  descendants: { familyKey: "family_list", maxFamilies: Infinity, next: childrenOf },
};

/** What to ask for with a person, so that the next generation can be named without another request. */
export function extensionFor(direction: Direction): string {
  return `event_ref_list,${directions[direction].familyKey}`;
}

/** A person's ancestors or descendants as an outline. Each generation takes one request. */
export async function lineage(reader: Reader, root: Data, direction: Direction, generations: number): Promise<string> {
  const { familyKey, maxFamilies, next } = directions[direction];
  const familiesOf = (person: Data): Promise<Data[]> =>
    reader.all("family", asHandles(person[familyKey]).slice(0, maxFamilies));
  /** How far from the root each person is, by the shortest line. */
  const depths = new Map([[handleOf(root), 0]]);
  let level = [root];
  let depth = 0;
  for (; depth < generations && level.length > 0 && depths.size <= MAX_PEOPLE; depth++) {
    const theirs = (await Promise.all(level.map(familiesOf))).flat();
    // The outline of descendants names each partner too.
    const mentioned = theirs.flatMap((family) => [...parentsOf(family), ...next(family)]);
    const wanted = [...new Set(mentioned)].filter((handle) => !depths.has(handle));
    const loaded = await reader.load(kindOf("person"), wanted, { extend: extensionFor(direction) });
    // The outline is worded one person at a time, so what it needs is read here, for all of them at once.
    await Promise.all(loaded.map((person) => vitalEvents(person, reader)));
    const inLine = new Set(theirs.flatMap(next));
    level = loaded.filter((person) => inLine.has(handleOf(person)));
    for (const person of level) depths.set(handleOf(person), depth + 1);
  }

  const lines: string[] = [];
  const expanded = new Set<string>();
  const outline = async (
    handle: string,
    at: number,
    indent: string,
    role: string,
    remarks: string[],
  ): Promise<void> => {
    const person = await reader.get("person", handle);
    // Where cousins married, or a damaged tree loops, a person is reached twice.
    const isRepeat = person !== undefined && (expanded.has(handle) || depths.get(handle) !== at);
    const label = withRemarks(await reader.label("person", handle), ...remarks, isRepeat && "also listed elsewhere");
    lines.push(`${indent}${role} ${label}`);
    if (!person || isRepeat || at === depth) return;
    expanded.add(handle);

    for (const family of await familiesOf(person)) {
      const links = asEntries(family["child_ref_list"]);
      if (direction === "ancestors") {
        const link = links.find((each) => asHandle(each) === handle) ?? {};
        for (const parent of parentsOf(family)) {
          const [which, key] = parent === family["father_handle"] ? ["father", "frel"] : ["mother", "mrel"];
          const relation = typeName(link[key]).replace(/^Birth$/, "");
          await outline(parent, at + 1, `${indent}  `, `${at + 1}. ${which}`, [relation && `child: ${relation}`]);
        }
        continue;
      }
      const partner = parentsOf(family).find((parent) => parent !== handle);
      lines.push(
        `${indent}  + ${partner ? await reader.label("person", partner) : "unknown partner"} [${idOf(family)}]`,
      );
      for (const link of links)
        await outline(asHandle(link), at + 1, `${indent}  `, `${at + 1}.`, childRelations(link));
    }
  };
  await outline(handleOf(root), 0, "", "0.", []);

  const count = depths.size - 1;
  const heading = `${count} ${count === 1 ? direction.slice(0, -1) : direction} of ${idOf(root)}, numbered by generation:`;
  const edge = await Promise.all(level.map(familiesOf));
  const more = edge.flat().some((family) => next(family).length > 0);
  return [heading, ...lines, ...(more ? [`There are more beyond generation ${depth}.`] : [])].join("\n");
}
