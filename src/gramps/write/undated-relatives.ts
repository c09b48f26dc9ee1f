// Someone with no dates of their own counts as dead if their relatives lived long ago. A wrong link, merge or date could
// therefore reveal a living person, so those whom a change would make count as dead get an attribute that prevents it.
import { isDeepStrictEqual } from "node:util";
import { asEntries, asHandles, handleOf, idOf, type Data } from "../data.ts";
import { writeFields } from "../model/fields.ts";
import { kindOf } from "../model/kinds.ts";
import { reachable } from "../model/rules.ts";
import { childrenOf, parentsOf } from "../model/summaries.ts";
import { isMarkedAlive, isUndated, Lifespans, MAY_BE_ALIVE } from "../privacy/alive.ts";
import { isOutline, type Records } from "../privacy/privacy.ts";
import { joined } from "../wording.ts";
import type { Change } from "./changes.ts";
import { treeAfter, type PendingChanges } from "./keep-hidden.ts";

const MAX_NAMED_PEOPLE = 10;

/** The keys by which a life span is estimated. */
const evidenceKeys: Readonly<Record<string, readonly string[]>> = {
  person: ["event_ref_list", "family_list", "parent_family_list"],
  family: ["event_ref_list", "father_handle", "mother_handle", "child_ref_list"],
  event: ["date", "type"],
};

const mark = {
  type: `custom:${MAY_BE_ALIVE}`,
  value: "This hides the person's details from an assistant. Delete it if they have died.",
  private: true,
};

export async function keepUndatedHidden(draft: PendingChanges, changes: readonly Change[]): Promise<void> {
  if (draft.shown.settings.privacy !== "strict") return;
  const tree = treeAfter(draft, changes);
  let people = await newlyDead(draft, tree, await peopleConcerned(tree, changes));
  if (draft.isOwnUndo) {
    // Such an undo only restores what was shown before, unless it takes away a mark that a later change relies on.
    const marked = changes.filter(({ old }) => old && isMarkedAlive(old)).map(({ handle }) => handle);
    people = people.filter((person) => marked.includes(handleOf(person)));
  }
  if (people.length === 0) return;

  for (const person of await draft.open("person", people.map(handleOf)))
    await writeFields(kindOf("person").fields, { add_attributes: [mark] }, person, draft);
  const rest = people.length > MAX_NAMED_PEOPLE && `${people.length - MAX_NAMED_PEOPLE} more`;
  const names = joined(", ", ...people.slice(0, MAX_NAMED_PEOPLE).map(idOf), rest);
  draft.warn(
    `By their relatives' dates alone, these would count as dead: ${names}. In case that is wrong, each gets the ` +
      `private attribute "${MAY_BE_ALIVE}". Their details stay hidden until their own birth or death is recorded, or ` +
      "the user deletes that attribute in Gramps.",
  );
}

const membersOf = (family: Data = {}): string[] => [...parentsOf(family), ...childrenOf(family)];

/** Returns the people whose own events or families are changed. */
async function peopleConcerned(tree: Records, changes: readonly Change[]): Promise<string[]> {
  const found = changes.map(async ({ kind, handle, old, now }) => {
    if (old && now && isMarkedAlive(old) && !isMarkedAlive(now)) return [handle];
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
async function newlyDead(draft: PendingChanges, tree: Records, start: string[]): Promise<Data[]> {
  const lifespans = new Lifespans(tree);
  const changed = new Set(start);
  // An estimate is never passed on through someone whose birth is known.
  const around = await reachable(start, async (handle) => {
    const person = await tree.get("person", handle);
    if (!person || (!changed.has(handle) && (await lifespans.vitalsOf(person)).birth)) return [];
    return (await familiesOf(tree, person)).flatMap(membersOf);
  });
  const found = around.map(async (handle) => {
    const person = await tree.get("person", handle);
    // A merge may bring hidden details to a record that the model added.
    if (!person || (draft.wasAddedByModel(handle) && !draft.isMerge)) return undefined;
    const shown = isUndated(await lifespans.vitalsOf(person)) && (await draft.shown.get("person", handle));
    return shown && isOutline(shown) && !(await lifespans.isProbablyAlive(person)) ? person : undefined;
  });
  return asEntries(await Promise.all(found));
}

async function familiesOf(tree: Records, person: Data): Promise<Data[]> {
  const handles = [...asHandles(person["family_list"]), ...asHandles(person["parent_family_list"])];
  return asEntries(await Promise.all(handles.map((handle) => tree.get("family", handle))));
}
