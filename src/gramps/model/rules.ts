// The consistency rules that Gramps' own editors enforce and the API does not. Each runs on a record that an edit has
// added or changed. It refuses only what the edit breaks, so that an already damaged record can still be repaired.
import { isDeepStrictEqual } from "node:util";
import { ToolError } from "../../index.ts";
import { asData, asHandle, asHandles, asList, asText, handleOf, idOf, type Data } from "../data.ts";
import { foldText } from "../wording.ts";
import type { Edit, View } from "./fields.ts";
import { childrenOf, parentsOf, vitalEvents } from "./summaries.ts";
import { typeName } from "./types.ts";

/** Checks a changed record, and may update others to match. `old` is empty for a new record. */
export type Rule = (record: Data, old: Data, edit: Edit) => Promise<void>;

const differs = (record: Data, old: Data, key: string): boolean => !isDeepStrictEqual(record[key], old[key]);

/** In the order of Gramps' numbers for them. */
export const genders: [string, ...string[]] = ["female", "male", "unknown", "other"];

const vitals = Object.entries({ birth_ref_index: "Birth", death_ref_index: "Death" });

/** A person's birth and death are the first such events in which they have the primary role. */
async function indexVitals(person: Data, edit: Edit): Promise<void> {
  const types = await Promise.all(
    asList(person["event_ref_list"]).map(async (link) => {
      const event = await edit.view.get("event", asHandle(link));
      return typeName(asData(link)["role"]) === "Primary" && typeName(event?.["type"]);
    }),
  );
  for (const [key, type] of vitals) {
    if (Number(person[key]) >= 0 && !types.includes(type)) edit.warn(`${idOf(person)} now has no ${type} event.`);
    person[key] = types.indexOf(type);
  }
}

/** Whether a person's birth and death, where they have them, are events of those types. */
async function vitalsHold(person: Data, view: View): Promise<boolean> {
  const events = await vitalEvents(person, view);
  return vitals.every(([, type], index) => !events[index] || typeName(events[index]["type"]) === type);
}

export const personRule: Rule = async (person, old, edit) => {
  if (!differs(person, old, "event_ref_list")) return;
  // An undo puts back the birth and death that were there, unless one of the events has changed its type since.
  const isRestored = vitals.some(([key]) => differs(person, old, key));
  if (!isRestored || !(await vitalsHold(person, edit.view))) await indexVitals(person, edit);
};

export const eventRule: Rule = async (event, old, edit) => {
  const isVital = [event, old].some(({ type }) => ["Birth", "Death"].includes(typeName(type)));
  if (!handleOf(old) || !isVital || !differs(event, old, "type")) return;
  const people = (await edit.view.referrers("event", handleOf(event))).filter(({ kind }) => kind === "person");
  const handles = people.map(({ handle }) => handle);
  for (const person of await edit.open("person", handles)) await indexVitals(person, edit);
};

export const familyRule: Rule = async (family, old, edit) => {
  const parents = parentsOf(family);
  const children = childrenOf(family);
  const newParents = parents.filter((parent) => !parentsOf(old).includes(parent));
  const newChildren = children.filter((child) => !childrenOf(old).includes(child));
  const hadMembers = !handleOf(old) || parentsOf(old).length + childrenOf(old).length > 0;

  if (parents.length + children.length === 0 && hadMembers && !edit.isUndo) {
    throw new ToolError("A family needs a father, a mother or a child.");
  }
  if (parents.length === 2 && !isDeepStrictEqual(parents, parentsOf(old))) await checkCouple(family, edit);
  if (newParents.length + newChildren.length > 0) {
    const above = await reachable(parents, (person) => parentsOfPerson(person, handleOf(family), edit.view));
    const looped = children.find((child) => above.includes(child));
    if (looped) throw new ToolError(`${await edit.view.label("person", looped)} would be their own ancestor.`);
  }
  if (!edit.isUndo && !edit.isMerge) {
    await Promise.all(newChildren.map((child) => warnOfOtherParents(child, handleOf(family), edit)));
    await warnOfSwappedParents(family, old, edit);
  }
  await relink(family, "family_list", parentsOf(old), parents, edit);
  await relink(family, "parent_family_list", childrenOf(old), children, edit);
};

async function checkCouple(family: Data, { view, isUndo, isMerge }: Edit): Promise<void> {
  const [father = "", mother = ""] = parentsOf(family);
  if (father === mother) throw new ToolError(`${await view.label("person", father)} cannot be both parents.`);
  for (const handle of isUndo || isMerge ? [] : asHandles((await view.get("person", father))?.["family_list"])) {
    const parents = parentsOf((await view.get("family", handle)) ?? {});
    if (handle === handleOf(family) || !parents.includes(father) || !parents.includes(mother)) continue;
    throw new ToolError(`This couple has a family already: ${await view.label("family", handle)}. Update that one.`);
  }
}

/** Warns of a child who has other parents. That is right for an adoption, but is more often a duplicate family. */
async function warnOfOtherParents(child: string, family: string, edit: Edit): Promise<void> {
  const [other] = asHandles((await edit.shown.get("person", child))?.["parent_family_list"]);
  if (other === undefined || other === family) return;
  const [who, whose] = await Promise.all([edit.view.label("person", child), edit.view.label("family", other)]);
  edit.warn(`${who} is also a child in ${whose}, which stays their main family.`);
}

async function warnOfSwappedParents(family: Data, old: Data, edit: Edit): Promise<void> {
  for (const [role, word] of Object.entries({ father: "female", mother: "male" })) {
    const key = `${role}_handle`;
    const parent = differs(family, old, key) && (await edit.shown.get("person", asHandle(family[key])));
    if (parent && parent["gender"] === genders.indexOf(word))
      edit.warn(`The ${role}, ${idOf(parent)}, is recorded as ${word}.`);
  }
}

async function parentsOfPerson(handle: string, exceptFamily: string, view: View): Promise<string[]> {
  const families = asHandles((await view.get("person", handle))?.["parent_family_list"]);
  const loaded = families.filter((family) => family !== exceptFamily).map((family) => view.get("family", family));
  return (await Promise.all(loaded)).flatMap((family) => parentsOf(family ?? {}));
}

/** Updates the members' own lists of families to match the family. */
async function relink(family: Data, key: string, before: string[], now: string[], edit: Edit): Promise<void> {
  const handle = handleOf(family);
  const moved = [...before, ...now].filter((member) => before.includes(member) !== now.includes(member));
  for (const person of await edit.open("person", moved)) {
    const listed = asList(person[key]);
    if (!now.includes(handleOf(person))) person[key] = listed.filter((other) => other !== handle);
    else if (!listed.includes(handle)) person[key] = [...listed, handle];
  }
}

export const placeRule: Rule = async (place, old, { view }) => {
  const added = asHandles(place["placeref_list"]).filter((outer) => !asHandles(old["placeref_list"]).includes(outer));
  const around = await reachable(added, async (outer) =>
    asHandles((await view.get("place", outer))?.["placeref_list"]),
  );
  if (around.includes(handleOf(place))) throw new ToolError("The place would lie inside itself.");
};

export const tagRule: Rule = async (tag, old, { view, isUndo }) => {
  if (isUndo || !differs(tag, old, "name")) return;
  const others = (await view.named("tag")).filter((other) => handleOf(other) !== handleOf(tag));
  const duplicate = others.find(({ name }) => foldText(asText(name)) === foldText(asText(tag["name"])));
  if (duplicate) throw new ToolError(`There is a tag "${asText(duplicate["name"])}" already.`);
};

/** Returns `start` and all that can be reached from it. It goes level by level, so that reads are batched. */
export async function reachable<Item>(
  start: Item[],
  next: (item: Item) => Promise<Item[]>,
  keyOf: (item: Item) => string = String,
): Promise<Item[]> {
  const seen = new Map<string, Item>();
  for (let level = start; level.length > 0;) {
    const fresh = new Map(level.filter((item) => !seen.has(keyOf(item))).map((item) => [keyOf(item), item]));
    for (const [key, item] of fresh) seen.set(key, item);
    level = (await Promise.all([...fresh.values()].map(next))).flat();
  }
  return [...seen.values()];
}
