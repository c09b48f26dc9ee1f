// Finds the dates and links of a tree that cannot be right. It reads only what is shown, so a finding reveals nothing else.
import type { Paging } from "../backend.ts";
import {
  asData,
  asHandle,
  asHandles,
  asList,
  asNumber,
  asText,
  handleOf,
  idOf,
  type Data,
  type Link,
  type Table,
} from "../data.ts";
import { calendars, daysIn } from "../dates/calendars.ts";
import { extentOf, formatDate, modifiers, today } from "../dates/date.ts";
import { clashesOf } from "../model/clashes.ts";
import { kinds } from "../model/kinds.ts";
import { linksIn } from "../model/links.ts";
import { genders } from "../model/rules.ts";
import { childrenOf, parentsOf } from "../model/summaries.ts";
import { hiddenRemark } from "../read/find.ts";
import { itemsOnPage, pageOf } from "../read/pages.ts";
import type { Reader } from "../read/reader.ts";
import { joined } from "../wording.ts";

/** A problem, with the record that has it. */
interface Finding extends Link {
  readonly problem: string;
}

export async function checkTree(reader: Reader, only: "dates" | "links" | undefined, paging: Paging): Promise<string> {
  const findings = [
    ...(only === "dates" ? [] : await wrongLinks(reader)),
    ...(only === "links" ? [] : await wrongDates(reader)),
  ];
  const lines = itemsOnPage(findings, paging).map(
    async ({ kind, handle, problem }) => `${kind} ${await reader.label(kind, handle)}: ${problem}.`,
  );
  return joined(
    "\n",
    pageOf("problems", await Promise.all(lines), findings.length, paging),
    reader.privacy && `${hiddenRemark(reader)} It is not checked.`,
  );
}

async function wrongDates(reader: Reader): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [handle, person] of await reader.table("person")) {
    for (const { events, problem } of await clashesOf(reader, person)) {
      const dates = events.map((event) => `${idOf(event)}, ${formatDate(event["date"])}`);
      findings.push({ kind: "person", handle, problem: `${problem} (${dates.join("; ")})` });
    }
  }
  const now = today().sortval;
  for (const [handle, { date }] of await reader.table("event")) {
    const isFuture = (extentOf(date)?.first ?? 0) > now;
    const problem = flawOf(asData(date)) ?? (isFuture && "its date is in the future");
    if (problem) findings.push({ kind: "event", handle, problem });
  }
  return findings;
}

/** Says what is wrong with a date by itself. Gramps Web stores any numbers that it is sent. */
function flawOf(date: Data): string | undefined {
  const calendar = calendars[asNumber(date["calendar"])];
  const parts = asList(date["dateval"]).map(asNumber);
  if (!calendar || date["modifier"] === modifiers.text || parts.length === 0) return undefined;
  const hasTwoEnds = date["modifier"] === modifiers.range || date["modifier"] === modifiers.span;
  if (parts.length < (hasTwoEnds ? 8 : 4)) return "its date is damaged";
  const ends = (hasTwoEnds ? [0, 4] : [0]).map((at) => parts.slice(at, at + 3) as [number, number, number]);
  // Without a year, 29 February has to pass.
  const exists = ([day, month, year]: readonly [number, number, number]): boolean =>
    day >= 0 &&
    month >= 0 &&
    month <= calendar.months.length &&
    (!month || day <= (year ? daysIn(calendar, year, month) : 31));
  if (!ends.every(exists)) return "its date does not exist";
  const [from, to] = ends;
  if (!to || !from![2] || !to[2] || date["newyear"]) return undefined;
  const order = from![2] - to[2] || (to[1] && from![1] - to[1]) || (to[1] && to[0] && from![0] - to[0]);
  return order > 0 ? "its date ends before it starts" : undefined;
}

async function wrongLinks(reader: Reader): Promise<Finding[]> {
  const tables = new Map<string, Table>();
  for (const { name } of kinds) tables.set(name, await reader.table(name));
  const people = tables.get("person")!;
  const families = tables.get("family")!;
  const places = tables.get("place")!;
  const parentsOfPerson = (person: Data): string[] =>
    asHandles(person["parent_family_list"]).flatMap((family) => parentsOf(families.get(family) ?? {}));
  const finding =
    (kind: string, problem: string) =>
    (handle: string): Finding => ({ kind, handle, problem });
  return [
    ...brokenReferences(tables),
    ...oneSidedLinks(people, families),
    ...wrongMembers(people, families),
    ...loopsIn(people, parentsOfPerson).map(finding("person", "they are their own ancestor")),
    ...loopsIn(places, (place) => asHandles(place["placeref_list"])).map(finding("place", "it lies inside itself")),
  ];
}

/** A link to a hidden record is not shown, so one that is shown and leads nowhere is broken. */
function* brokenReferences(tables: ReadonlyMap<string, Table>): Generator<Finding> {
  for (const [kind, table] of tables) {
    const holders = new Map<string, string>();
    for (const [handle, record] of table) {
      const broken = linksIn(record).filter((link) => !tables.get(link.kind)!.has(link.handle));
      for (const target of new Set(broken.map((link) => `${link.kind} ${link.handle}`)))
        yield { kind, handle, problem: `it refers to the ${target}, which does not exist` };
      if (kind === "citation" && !asHandle(record["source_handle"]))
        yield { kind, handle, problem: "it has no source" };
      const id = asText(record["gramps_id"]);
      if (holders.has(id))
        yield { kind, handle, problem: `the handles ${holders.get(id)} and ${handle} share this ID` };
      else if (id) holders.set(id, handle);
    }
  }
}

/** Gramps keeps each link between a person and a family on both of them. */
function* oneSidedLinks(people: Table, families: Table): Generator<Finding> {
  const sides = [
    ["parent", "family_list", parentsOf],
    ["child", "parent_family_list", childrenOf],
  ] as const;
  for (const [role, key, membersOf] of sides) {
    const listed = new Set<string>();
    for (const [handle, family] of families) {
      for (const member of membersOf(family)) {
        listed.add(`${handle} ${member}`);
        const person = people.get(member);
        if (person && !asHandles(person[key]).includes(handle))
          yield { kind: "family", handle, problem: `its ${role} ${idOf(person)} does not link back to it` };
      }
    }
    for (const [handle, person] of people) {
      for (const family of asHandles(person[key])) {
        if (!families.has(family) || listed.has(`${family} ${handle}`)) continue;
        const problem = `they are a ${role} in ${idOf(families.get(family)!)}, which does not list them`;
        yield { kind: "person", handle, problem };
      }
    }
  }
}

function* wrongMembers(people: Table, families: Table): Generator<Finding> {
  for (const [handle, family] of families) {
    const [father, mother] = ["father_handle", "mother_handle"].map((key) => people.get(asHandle(family[key])));
    const areSwapped =
      father?.["gender"] === genders.indexOf("female") && mother?.["gender"] === genders.indexOf("male");
    if (areSwapped) yield { kind: "family", handle, problem: "its father is female and its mother male" };
    if (father && father === mother) yield { kind: "family", handle, problem: "one person is both its parents" };
    const children = new Set<string>();
    for (const child of childrenOf(family).filter((each) => people.has(each))) {
      if (children.has(child))
        yield { kind: "family", handle, problem: `it lists the child ${idOf(people.get(child)!)} twice` };
      children.add(child);
    }
  }
}

/** Returns a record of each loop. The walk keeps its own stack, since a line can be longer than the call stack allows. */
function loopsIn(table: Table, next: (record: Data) => string[]): string[] {
  const states = new Map<string, "open" | "done">();
  const looped = new Set<string>();
  const stack: { handle: string; rest: string[] }[] = [];
  const enter = (record: Data | undefined): void => {
    if (!record) return;
    const handle = handleOf(record);
    if (states.get(handle) === "open") looped.add(handle);
    if (states.has(handle)) return;
    states.set(handle, "open");
    stack.push({ handle, rest: next(record) });
  };
  for (const record of table.values()) {
    enter(record);
    while (stack.length > 0) {
      const step = stack.at(-1)!.rest.pop();
      if (step === undefined) states.set(stack.pop()!.handle, "done");
      else enter(table.get(step));
    }
  }
  return [...looped];
}
