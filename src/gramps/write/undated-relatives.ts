// Someone with no dates of their own counts as dead if their relatives lived long ago. A wrong link, merge or date could
// therefore reveal a living person, so the details of those whom a change makes count as dead are marked private.
import { isDeepStrictEqual } from "node:util";
import { asEntries, asHandle, asHandles, handleOf, idOf, type Data } from "../data.ts";
import { linksIn, type Link } from "../model/links.ts";
import { reachable } from "../model/rules.ts";
import { childrenOf, parentsOf } from "../model/summaries.ts";
import { Lifespans } from "../privacy/alive.ts";
import { isOutline, type Records } from "../privacy/privacy.ts";
import { joined } from "../wording.ts";
import { isSameStored, type Change } from "./changes.ts";
import { markUncovered, treeAfter, type Draft as BaseDraft } from "./keep-hidden.ts";

const MAX_NAMED_PEOPLE = 10;

/** The keys by which a life span is estimated. */
const evidenceKeys: Readonly<Record<string, readonly string[]>> = {
  person: ["event_ref_list", "family_list", "parent_family_list"],
  family: ["event_ref_list", "father_handle", "mother_handle", "child_ref_list"],
  event: ["date", "type"],
};

interface Draft extends BaseDraft {
  readonly opened: Change[];
  wasAddedByModel(handle: string): boolean;
}

export async function keepUndatedHidden(draft: Draft, changes: readonly Change[]): Promise<void> {
  if (draft.shown.settings.privacy !== "strict") return;
  const tree = treeAfter(draft, changes);
  const people = await newlyDead(draft, tree, await peopleConcerned(tree, changes));
  if (people.length === 0) return;

  const after = draft.shown.privacy!.over(tree);
  const families: string[] = [];
  const links: Link[] = [];
  for (const family of await familiesOf(tree, people)) {
    const isTheirs = (handle: string): boolean => people.some((person) => handleOf(person) === handle);
    links.push(...linksIn(asEntries(family["child_ref_list"]).filter((link) => isTheirs(asHandle(link)))));
    const shown = parentsOf(family).some(isTheirs) && (await draft.shown.get("family", handleOf(family)));
    if (shown && isOutline(shown) && (await after.isOpen("family", family))) families.push(handleOf(family));
  }

  const records = [...(await draft.open("person", people.map(handleOf))), ...(await draft.open("family", families))];
  const earlier = new Map(draft.opened.map(({ now, old }) => [now, old ?? {}]));
  const details = records.flatMap((record) => hiddenDetailsOf(draft, record, earlier.get(record)!));
  for (const detail of details) detail["private"] = true;
  const owned = [...links, ...linksIn(records)].filter(({ handle }) => !draft.wasAddedByModel(handle));
  if (details.length + (await markUncovered(draft, changes, owned)).length === 0) return;

  const rest = people.length > MAX_NAMED_PEOPLE && `${people.length - MAX_NAMED_PEOPLE} more`;
  draft.warn(
    `By their relatives' dates, these now count as dead: ${joined(", ", ...people.slice(0, MAX_NAMED_PEOPLE).map(idOf), rest)}. ` +
      "In case they are alive, their hidden details are marked private. The user can remove the marks in Gramps.",
  );
}

/** Returns the people whose own events or families are changed. */
async function peopleConcerned(tree: Records, changes: readonly Change[]): Promise<string[]> {
  const membersOf = (family: Data = {}): string[] => [...parentsOf(family), ...childrenOf(family)];
  const found = changes.map(async ({ kind, handle, old, now }) => {
    if (!evidenceKeys[kind.name]?.some((key) => !isDeepStrictEqual(old?.[key], now?.[key]))) return [];
    if (kind.name === "person") return [handle];
    if (kind.name === "family") return [...membersOf(old), ...membersOf(now)];
    // The owners of an event that is added or deleted are among the changes themselves.
    const users = (old && now && (await tree.usersOf("event", handle))) ?? [];
    const owners = users.map(async (user) => {
      if (user.kind === "family") return membersOf(await tree.get("family", user.handle));
      return user.kind === "person" ? [user.handle] : [];
    });
    return (await Promise.all(owners)).flat();
  });
  return (await Promise.all(found)).flat();
}

/** Returns the people around `start` who counted as alive, and now count as dead by their relatives' dates alone. */
async function newlyDead(draft: Draft, tree: Records, start: string[]): Promise<Data[]> {
  const lifespans = new Lifespans(tree);
  const changed = new Set(start);
  // An estimate is never passed on through someone whose birth is known.
  const around = await reachable(start, async (handle) => {
    const person = await tree.get("person", handle);
    if (!person || (!changed.has(handle) && (await lifespans.vitalsOf(person)).birth)) return [];
    return (await familiesOf(tree, [person])).flatMap((family) => [...parentsOf(family), ...childrenOf(family)]);
  });
  const found = around.map(async (handle) => {
    const person = await tree.get("person", handle);
    // A merge may bring hidden details to a record that the model added.
    if (!person || (draft.wasAddedByModel(handle) && !draft.isMerge)) return undefined;
    const { birth, hasDied } = await lifespans.vitalsOf(person);
    const shown = !birth && !hasDied && (await draft.shown.get("person", handle));
    return shown && isOutline(shown) && !(await lifespans.isProbablyAlive(person)) ? person : undefined;
  });
  return asEntries(await Promise.all(found));
}

async function familiesOf(tree: Records, people: readonly Data[]): Promise<Data[]> {
  const handles = people.flatMap((person) => [
    ...asHandles(person["family_list"]),
    ...asHandles(person["parent_family_list"]),
  ]);
  return asEntries(await Promise.all([...new Set(handles)].map((handle) => tree.get("family", handle))));
}

/** Returns the items of a record's lists that can have a private mark and lack it, except those that the model wrote. */
function hiddenDetailsOf(draft: Draft, record: Data, old: Data): Data[] {
  const isSame = (one: Data, other: Data): boolean =>
    asHandle(one) ? asHandle(one) === asHandle(other) : isSameStored(one, other);
  return Object.entries(record).flatMap(([key, list]) =>
    (key === "child_ref_list" ? [] : asEntries(list)).filter((item) => {
      if (item["private"] || draft.wasAddedByModel(asHandle(item))) return false;
      return draft.isMerge || draft.isUndo || asEntries(old[key]).some((had) => isSame(item, had));
    }),
  );
}
