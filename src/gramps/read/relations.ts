// How two people are related. The API's own answer follows private links, misses in-laws and calls every adoptive
// parent a step-parent, so it is not used.
import { asEntries, asHandle, asHandles, handleOf, type Data } from "../data.ts";
import { genders } from "../model/rules.ts";
import { parentsOf } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { bullets, joined } from "../wording.ts";
import type { Reader } from "./reader.ts";

const MAX_LINES = 5;

/** One step of a path, to `person`. `bond` is a child's relation to the parent, or the type of a couple's family. */
interface Step {
  readonly direction: "up" | "down" | "across";
  readonly person: Data;
  readonly family: Data;
  readonly bond: string;
  /** The handle of the child, unless the step is to a partner. */
  readonly child?: string;
}
type Path = readonly Step[];

/** What `other` is to `person`, by descent within `depth` generations, and through a partner at either end. */
export async function relations(reader: Reader, person: Data, other: Data, depth: number): Promise<string> {
  const label = (who: Data): Promise<string> => reader.label("person", handleOf(who));
  const [first, second] = await Promise.all([label(person), label(other)]);
  if (handleOf(person) === handleOf(other)) return `Both are ${first}.`;

  const paths = await pathsBetween(reader, person, other, depth);
  if (paths.length === 0) {
    const scope = `by descent within ${depth} generations, or through a partner of either`;
    return `No relationship between ${first} and ${second} was found ${scope}.`;
  }
  const verdict = `${second} is the ${nameOf(paths[0]!)} of ${first}.`;
  if (paths.length === 1 && paths[0]!.length === 1) return verdict;
  const lines = paths.slice(0, MAX_LINES).map(async (path) => {
    const steps = await Promise.all(path.map(async (step) => `${nameOf([step])} ${await label(step.person)}`));
    return `${nameOf(path)}: ${steps.join(" → ")}`;
  });
  const more = paths.length > MAX_LINES && `There are ${paths.length - MAX_LINES} more distant lines.`;
  return joined("\n", verdict, bullets(await Promise.all(lines)), more);
}

async function pathsBetween(reader: Reader, person: Data, other: Data, depth: number): Promise<Path[]> {
  const [ours, theirs] = await Promise.all([reach(reader, person, depth), reach(reader, other, depth)]);
  const paths: Path[] = [];
  for (const [handle, outward] of ours) {
    for (const inward of theirs.get(handle) ?? [])
      paths.push(...outward.map((path) => [...path, ...reversed(other, inward)]));
  }
  const partnersIn = (path: Path): number => path.filter(({ direction }) => direction === "across").length;
  const isSimple = (path: Path): boolean =>
    new Set([person, ...path.map((step) => step.person)].map(handleOf)).size === path.length + 1;
  // A parent's partner is often the other parent, so a path through a partner counts only if there is no closer tie.
  const simple = paths.filter(isSimple);
  const fewest = Math.min(...simple.map(partnersIn));
  const closest = simple.filter((path) => partnersIn(path) === fewest || path.length === 1);
  const sorted = closest.toSorted(
    (one, another) => one.length - another.length || bonds(one).length - bonds(another).length,
  );
  // The lines through the two parents of one family are the same line.
  const distinct = new Map<string, Path>();
  for (const path of sorted) {
    const key = path.map(({ family }) => handleOf(family)).join();
    if (!distinct.has(key)) distinct.set(key, path);
  }
  return [...distinct.values()];
}

/** Returns the paths to the ancestors of a person and of their partners, by the handle of whom they reach. */
async function reach(reader: Reader, person: Data, depth: number): Promise<Map<string, Path[]>> {
  const starts: Path[] = [[]];
  for (const family of await reader.all("family", asHandles(person["family_list"]))) {
    const others = parentsOf(family).filter((parent) => parent !== handleOf(person));
    for (const partner of await reader.all("person", others))
      starts.push([{ direction: "across", person: partner, family, bond: typeName(family["type"]) }]);
  }
  const paths = new Map<string, Path[]>();
  const climb = async (start: Path): Promise<void> => {
    const expanded = new Set<string>();
    let level = [start];
    for (let generation = 0; level.length > 0; generation++) {
      const next = level.map(async (path) => {
        const end = path.at(-1)?.person ?? person;
        paths.set(handleOf(end), [...(paths.get(handleOf(end)) ?? []), path]);
        if (generation === depth || expanded.has(handleOf(end))) return [];
        expanded.add(handleOf(end));
        return (await stepsUp(reader, end)).map((step) => [...path, step]);
      });
      level = (await Promise.all(next)).flat();
    }
  };
  await Promise.all(starts.map(climb));
  return paths;
}

async function stepsUp(reader: Reader, child: Data): Promise<Step[]> {
  const steps: Step[] = [];
  for (const family of await reader.all("family", asHandles(child["parent_family_list"]))) {
    const link = asEntries(family["child_ref_list"]).find((each) => asHandle(each) === handleOf(child));
    for (const person of link ? await reader.all("person", parentsOf(family)) : []) {
      const bond = typeName(link![handleOf(person) === family["father_handle"] ? "frel" : "mrel"]);
      if (bond !== "None") steps.push({ direction: "up", person, family, bond, child: handleOf(child) });
    }
  }
  return steps;
}

function reversed(start: Data, path: Path): Path {
  const back = path.map((step, index): Step => {
    const direction = step.direction === "up" ? "down" : "across";
    return { ...step, direction, person: path[index - 1]?.person ?? start };
  });
  return back.toReversed();
}

/** The ties between a child and a parent on a path that are not by birth. */
function bonds(path: Path): string[] {
  const ties = path.filter(({ direction, bond }) => direction !== "across" && bond !== "Birth");
  return [...new Set(ties.map(({ bond }) => bond))];
}

/** Chooses among a woman's word, a man's, and one for anybody. */
function byGender({ person }: Step, words: string): string {
  const gender = genders[Number(person["gender"] ?? -1)];
  return words.split("|")[gender === "female" ? 0 : gender === "male" ? 1 : 2]!;
}

function nameOf(path: Path): string {
  const last = path.at(-1)!;
  const shape = path.map(({ direction }) => direction).join(" ");
  if (shape === "across") return last.bond === "Married" ? byGender(last, "wife|husband|spouse") : "partner";
  if (!shape.includes("across")) return nameOfKin(path);

  const inLaw = {
    "across up": "mother-in-law|father-in-law|parent-in-law",
    "down across": "daughter-in-law|son-in-law|child-in-law",
    "across up down": "sister-in-law|brother-in-law|sibling-in-law",
    "up down across": "sister-in-law|brother-in-law|sibling-in-law",
    "up across": "stepmother|stepfather|step-parent",
    "across down": "stepdaughter|stepson|stepchild",
  }[shape];
  const isUnmarried = path.some(({ direction, bond }) => direction === "across" && bond === "Unmarried");
  if (inLaw && !isUnmarried) return byGender(last, inLaw);
  const cut = path[0]!.direction === "across" ? 1 : -1;
  return `${nameOf(path.slice(0, cut))}'s ${nameOf(path.slice(cut))}`;
}

/** Whether one of two children of a family is not the other parent's by birth. */
function sharesOneParent([up, down]: Path): boolean {
  const links = asEntries(up!.family["child_ref_list"]).filter((link) =>
    [up!.child, down!.child].includes(asHandle(link)),
  );
  return links.some(({ frel, mrel }) =>
    [frel, mrel].some((bond) => /^(?:Stepchild|Adopted|Foster)$/.test(typeName(bond))),
  );
}

/** Names a path that goes up to an ancestor and then down. */
function nameOfKin(path: Path): string {
  const last = path.at(-1)!;
  const up = path.filter(({ direction }) => direction === "up").length;
  const down = path.length - up;
  const greats = (count: number): string => (count > 2 ? `${count}× great-` : "great-".repeat(Math.max(count, 0)));
  let name: string;
  if (up === 0 || down === 0) {
    const word = byGender(last, down === 0 ? "mother|father|parent" : "daughter|son|child");
    name = path.length > 1 ? `${greats(path.length - 2)}grand${word}` : word;
  } else if (path.length === 2) name = byGender(last, "sister|brother|sibling");
  else if (down === 1) name = greats(up - 2) + byGender(last, "aunt|uncle|aunt or uncle");
  else if (up === 1) name = greats(down - 2) + byGender(last, "niece|nephew|niece or nephew");
  else {
    const degree = Math.min(up, down) - 1;
    const gap = Math.abs(up - down);
    const removed = gap > 0 && `${["once", "twice"][gap - 1] ?? `${gap} times`} removed`;
    name = joined(
      " ",
      ["first", "second", "third"][degree - 1],
      "cousin",
      degree > 3 && `of degree ${degree}`,
      removed,
    );
  }
  const ties = bonds(path);
  const isHalf = up > 0 && down > 0 && handleOf(path[up - 1]!.family) !== handleOf(path[up]!.family);
  if (ties.length === 0)
    return isHalf || (up > 0 && down > 0 && sharesOneParent(path.slice(up - 1, up + 1))) ? `half-${name}` : name;
  const adoptive = last.direction === "down" && up === 0 ? "adopted " : "adoptive ";
  const prefix = { Adopted: adoptive, Foster: "foster ", Stepchild: path.length > 2 ? "step-" : "step" }[ties.join()];
  return prefix ? prefix + name : `${name} (relation: ${ties.join(", ")})`;
}
