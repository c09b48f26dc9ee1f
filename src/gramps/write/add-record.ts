// Enters a whole document, such as a census household or a marriage entry: its source, its event and its people.
import { ToolError } from "../../index.ts";
import { asHandles, asText, handleOf, idOf, type Data } from "../data.ts";
import { daysOf, isCertain, toGregorian } from "../dates/date.ts";
import { MAX_AGE } from "../model/clashes.ts";
import { writeFields } from "../model/fields.ts";
import { kindOf } from "../model/kinds.ts";
import { genders } from "../model/rules.ts";
import { childrenOf, nameOf, parentsOf } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { isOutline } from "../privacy/privacy.ts";
import { foldText } from "../wording.ts";
import type { Draft } from "./draft.ts";
import { warnOfDuplicates, warnOfSimilarEvents } from "./duplicates.ts";
import { PlaceResolver } from "./places.ts";

/** One person in a document. `father`, `mother` and `partner` are positions in the list of people, from 1. */
export interface Participant {
  readonly person?: string;
  readonly name?: string;
  readonly gender?: unknown;
  readonly role?: string;
  readonly relation?: string;
  readonly age?: string;
  readonly birth_date?: string;
  readonly birth_place?: string;
  readonly attributes?: readonly string[];
  readonly father?: number;
  readonly mother?: number;
  readonly partner?: number;
}

export interface Document {
  readonly source: string | Data;
  readonly page?: string;
  readonly confidence?: unknown;
  readonly transcription?: string;
  readonly media?: readonly string[];
  readonly type: string;
  readonly date?: string;
  readonly place?: string;
  readonly description?: string;
  readonly people: readonly Participant[];
}

/** What all the people of one document share. */
interface Context {
  readonly draft: Draft;
  readonly places: PlaceResolver;
  readonly event: Data;
  readonly citations: readonly string[];
}

/** What may follow the number of an age, and how many of that unit make a year. */
const AGE_UNITS: readonly [RegExp, number][] = [
  [/^(?:y(?:ears?|rs?)?\b.*|\d+\/\d+)?$/i, 1],
  [/^(?:\/12|m(?:onths?|os?)?\.?)$/i, 12],
  [/^w(?:eeks?|ks?)?\.?$/i, 52],
  [/^d(?:ays?)?\.?$/i, 365],
];
/** Whoever has no role in such an event would be taken to be the one who was born or who died. */
const ONE_PERSONS_EVENT = /^(?:Birth|Stillbirth|Baptism|Christening|Death|Burial|Cremation|Probate|Will)$/;
/** The roles that the two people of a marriage may have. */
const MARRYING = /^(?:bride|groom|family)$/i;

/** Whether an event is of a type that belongs to a couple's family. */
export function isFamilyEvent(event: Data): boolean {
  return /^(?:Marriage|Alternate Marriage|Engagement|Divorce|Annulment)/.test(typeName(event["type"]));
}

export async function planRecord(draft: Draft, document: Document): Promise<void> {
  checkPositions(document.people);
  const places = new PlaceResolver(draft);
  const citations = [await addCitation(draft, document)];
  const { type, date, description, people: rows } = document;
  const place = await places.handleFor(document.place);
  const event = await draft.create("event", { type, date, description, place, citations });
  if (ONE_PERSONS_EVENT.test(typeName(event["type"])) && rows.filter(isPrimary).length > 1) {
    const fix = "Give each of the others a role, such as Father, Mother, Godparent or Informant.";
    throw new ToolError(`A ${typeName(event["type"])} is the event of one person. ${fix}`);
  }
  const context = { draft, places, event, citations };

  const people: Data[] = [];
  for (const [index, row] of rows.entries()) {
    await naming(index, async () => {
      const person = await (row.person ? openPerson : addPerson)(context, row);
      if (people.includes(person)) throw new ToolError(`${idOf(person)} is listed twice.`);
      people.push(person);
    });
  }

  const families = new Families(context);
  const at = (position: number | undefined): Data | undefined => people[(position ?? 0) - 1];
  const couples: Data[] = [];
  for (const [index, row] of rows.entries()) {
    if (!row.partner) continue;
    const pair = [index, row.partner - 1].toSorted((one, other) => one - other);
    const [first, second] = await Promise.all(pair.map((each) => sideOf(draft, rows, each, people[each]!)));
    const [father, mother] = (first! >= second! ? pair : pair.toReversed()).map((each) => people[each]!);
    const family = await families.of(father, mother);
    if (pair.every((each) => isPrimary(rows[each]!) || MARRYING.test(rows[each]!.role!.trim()))) couples.push(family);
  }
  for (const [index, { father, mother }] of rows.entries())
    if (father ?? mother) await naming(index, () => families.addChild(people[index]!, at(father), at(mother)));

  const couple = isFamilyEvent(event) ? await addToCouple(context, couples[0]) : undefined;
  for (const [index, row] of rows.entries())
    await naming(index, () => addToPerson(context, people[index]!, row, couple));
}

function isPrimary({ role = "" }: Participant): boolean {
  return /^(?:primary)?$/i.test(role.trim());
}

/**
 * Says whether a partner belongs in a family as its father (above 0) or its mother (below 0). A larger number is a
 * surer sign: being named as a child's parent, then the gender, and then a word such as Wife.
 */
async function sideOf({ shown }: Draft, rows: readonly Participant[], index: number, person: Data): Promise<number> {
  const { role, relation, gender: stated } = rows[index]!;
  const known = genders[Number((await shown.get("person", handleOf(person)))?.["gender"] ?? -1)];
  const gender = known === "male" || known === "female" ? known : stated;
  const words = `${role} ${relation}`;
  const isNamedAs = (key: "father" | "mother"): boolean => rows.some((row) => row[key] === index + 1);
  return (
    3 * (Number(isNamedAs("father")) - Number(isNamedAs("mother"))) ||
    2 * (Number(gender === "male") - Number(gender === "female")) ||
    Number(/\b(?:groom|husband|father|son)\b/i.test(words)) - Number(/\b(?:bride|wife|mother|daughter)\b/i.test(words))
  );
}

/** Runs a step, and says in its error which of the people it was about. */
async function naming(index: number, step: () => Promise<void>): Promise<void> {
  try {
    await step();
  } catch (error) {
    if (error instanceof ToolError) error.message = `Person ${index + 1} of the list: ${error.message}`;
    throw error;
  }
}

function checkPositions(rows: readonly Participant[]): void {
  for (const [index, row] of rows.entries()) {
    for (const key of ["father", "mother", "partner"] as const) {
      const position = row[key];
      if (position === undefined || (position >= 1 && position <= rows.length && position !== index + 1)) continue;
      const fix = `Give the position of someone else in the list, from 1 to ${rows.length}.`;
      throw new ToolError(`Person ${index + 1} of the list has the ${key} ${position}. ${fix}`);
    }
  }
}

async function addCitation(draft: Draft, document: Document): Promise<string> {
  const { page, confidence, date, media, transcription } = document;
  const source = await sourceFor(draft, document.source);
  const note = transcription?.trim() && (await draft.create("note", { type: "Transcript", text: transcription }));
  const notes = note ? [handleOf(note)] : undefined;
  return handleOf(await draft.create("citation", { source, page, confidence, date, media, notes }));
}

/** Returns the handle of a source. One that the tree has already, with all that is given of it, is not added again. */
async function sourceFor(draft: Draft, source: string | Data): Promise<string> {
  if (typeof source === "string") {
    return draft.resolve("source", source).catch((error: unknown) => {
      if (error instanceof ToolError) error.message += " A new source is {title, author, publication}.";
      throw error;
    });
  }
  const kind = kindOf("source");
  const given = Object.entries(source).filter(([, value]) => asText(value).trim() !== "");
  const isSame = (other: Data): boolean =>
    given.every(([name, value]) => foldText(asText(value)) === foldText(asText(other[kind.fields[name]!.key])));
  const [only, second] = asText(source["title"]).trim() ? (await draft.shown.scan(kind)).filter(isSame) : [];
  if (only && !second) return handleOf(only);
  const added = await draft.create("source", source);
  await warnOfDuplicates(draft, "source", added, `The source "${asText(added["title"])}"`);
  return handleOf(added);
}

async function openPerson({ draft, event }: Context, row: Participant): Promise<Data> {
  const { stored } = await draft.target(kindOf("person"), row.person!);
  const shown = await draft.shown.get("person", handleOf(stored));
  const gender = genders[Number(shown?.["gender"] ?? -1)];
  if (shown && isOutline(shown) && isPrimary(row))
    draft.warn(`${idOf(stored)} counts as alive so far. While that holds, the whole event is hidden.`);
  if (row.gender && gender && row.gender !== gender)
    draft.warn(`The gender of ${idOf(stored)} stays ${gender}. update_person changes it.`);
  if (isPrimary(row) || !ONE_PERSONS_EVENT.test(typeName(event["type"])))
    await warnOfSimilarEvents(draft, stored, event, idOf(stored));
  return stored;
}

async function addPerson(context: Context, row: Participant): Promise<Data> {
  const { draft, places, event, citations } = context;
  if (!row.name?.trim()) throw new ToolError("Give person, the ID of someone in the tree, or a name to add someone.");
  const isOwnBirth = typeName(event["type"]) === "Birth" && isPrimary(row);
  if (isOwnBirth && (row.birth_date ?? row.birth_place))
    throw new ToolError("The record's own date and place are this person's birth. Anyone else needs a role.");
  const date = isOwnBirth ? undefined : row.birth_date?.trim() || birthFromAge(row.age, event["date"]);
  const place = await places.handleFor(row.birth_place);
  const birth = (date ?? place) && (await draft.create("event", { type: "Birth", date, place, citations }));
  const isDatedByEvent = ONE_PERSONS_EVENT.test(typeName(event["type"])) || isFamilyEvent(event);
  if (!date && isPrimary(row) && !isDatedByEvent && draft.shown.settings.privacy === "strict")
    draft.warn(`With no age or birth_date, ${row.name} may count as alive. That would hide the whole event.`);
  const events = birth ? [handleOf(birth)] : [];
  const person = await draft.create("person", { name: row.name, gender: row.gender, events, citations });
  const dated = isOwnBirth ? { ...person, event_ref_list: [handleOf(event)] } : person;
  await warnOfDuplicates(draft, "person", dated, nameOf(person));
  return person;
}

/** Returns the years in which someone of an age such as `34`, `34 years`, `1 3/12` or `2 weeks` was born. */
function birthFromAge(age = "", date: unknown): string | undefined {
  const days = isCertain(date) ? daysOf(date) : undefined;
  const [, count, unit = ""] = /^(\d+)\s*(.*)$/s.exec(age.trim()) ?? [];
  const [, perYear = Number.NaN] = AGE_UNITS.find(([pattern]) => pattern.test(unit)) ?? [];
  const years = Math.floor(Number(count) / perYear);
  if (!days || !(years <= MAX_AGE)) return undefined;
  const [year] = toGregorian(days.first);
  return year - years > 1 ? `calculated between ${year - years - 1} and ${year - years}` : undefined;
}

async function addToCouple({ draft, event, citations }: Context, family: Data | undefined): Promise<Data> {
  const type = typeName(event["type"]);
  if (!family)
    throw new ToolError(`A ${type} belongs to a couple. Give one of the two people a partner, and neither a role.`);
  await warnOfSimilarEvents(draft, family, event, "The couple");
  await writeFields(kindOf("family").fields, { add_events: [{ event: handleOf(event), citations }] }, family, draft);
  return family;
}

/** Links a person to the event, with what the document says of them. That never overwrites what the tree has. */
async function addToPerson(context: Context, person: Data, row: Participant, couple: Data | undefined): Promise<void> {
  const { draft, event, citations } = context;
  const stated = {
    Age: row.age,
    "custom:Relation": row.relation,
    ...(row.person && {
      "custom:Name": row.name,
      "custom:Birth date": row.birth_date,
      "custom:Birth place": row.birth_place,
    }),
  };
  const given = Object.entries(stated).filter(([, value]) => value?.trim());
  const attributes = [...given.map(([type, value]) => `${type}: ${value}`), ...(row.attributes ?? [])];

  let { role } = row;
  if (couple && parentsOf(couple).includes(handleOf(person))) {
    // The family has the event, so a partner needs a link of their own only to hold their details.
    if (attributes.length === 0 && !role) return;
    role ??= couple["father_handle"] === handleOf(person) ? "Groom" : "Bride";
  } else if (couple && !role) {
    throw new ToolError("Someone who is not one of the couple needs a role, such as Witness, Father or Mother.");
  }
  const link = { event: handleOf(event), role, attributes, citations };
  await writeFields(kindOf("person").fields, { add_events: [link] }, person, draft);
}

/** Finds or adds the families of a document's people, and cites the document for each. */
class Families {
  readonly #context: Context;
  /** The families that have been opened or added. */
  readonly #used = new Set<Data>();

  constructor(context: Context) {
    this.#context = context;
  }

  async addChild(child: Data, father: Data | undefined, mother: Data | undefined): Promise<void> {
    const { draft, citations } = this.#context;
    const parents = [father, mother].filter((each) => each !== undefined).map(handleOf);
    // A document that names one parent confirms a family that has both.
    const isKnown = (family: Data): boolean =>
      childrenOf(family).includes(handleOf(child)) && parents.every((parent) => parentsOf(family).includes(parent));
    const family = (await this.#open(child["parent_family_list"], isKnown)) ?? (await this.of(father, mother));
    const link = { person: handleOf(child), citations };
    await writeFields(kindOf("family").fields, { add_children: [link] }, family, draft);
  }

  async of(father: Data | undefined, mother: Data | undefined): Promise<Data> {
    const { draft, citations } = this.#context;
    const parents = [father, mother].filter((each) => each !== undefined);
    const isTheirs = (family: Data): boolean =>
      parentsOf(family).toSorted().join() === parents.map(handleOf).toSorted().join();
    const family =
      [...this.#used].find(isTheirs) ??
      (await this.#open(parents[0]!["family_list"], isTheirs)) ??
      (await draft.create("family", { father: father && handleOf(father), mother: mother && handleOf(mother) }));
    this.#used.add(family);
    await writeFields(kindOf("family").fields, { add_citations: citations }, family, draft);
    return family;
  }

  /** Opens the first of some families that is shown and fits. */
  async #open(handles: unknown, fits: (family: Data) => boolean): Promise<Data | undefined> {
    const { draft } = this.#context;
    const shown = await draft.shown.all("family", asHandles(handles));
    const found = (await draft.view.all("family", shown.map(handleOf))).find(fits);
    if (!found || this.#used.has(found)) return found;
    const { stored } = await draft.target(kindOf("family"), handleOf(found));
    this.#used.add(stored);
    return stored;
  }
}
