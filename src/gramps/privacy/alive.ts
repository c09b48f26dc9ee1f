// Whether a person is probably alive, by the rule of Gramps 6 with its default settings. The first of these that gives
// a date decides: their own events, their parents and siblings, a partner, descendants, ancestors, a partner's wider
// family. Someone with no such date is taken to be alive. Unlike in Gramps, an attribute can overrule the relatives' dates.
import { getOrCreate } from "../collections.ts";
import { asData, asEntries, asHandle, asHandles, asNumber, handleOf, type Data } from "../data.ts";
import { daysOf, modifiers, qualities, toGregorian } from "../dates/date.ts";
import type { View } from "../model/fields.ts";
import { childrenOf, parentsOf, vitalEvents } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";

const MAX_AGE = 110;
const MAX_SIBLING_GAP = 20;
const GENERATION = 20;
const MIN_GENERATION = 13;
/** How many years later than it says a date may be if it is "about", "after" or estimated. */
const VAGUENESS = 50;

/** The type of the attribute by which a person counts as alive, until their own birth or death is recorded. */
export const MAY_BE_ALIVE = "May be alive";

const birthStandIns = new Set(["Baptism", "Christening", "Stillbirth"]);
const deathStandIns = new Set(["Burial", "Cremation", "Cause Of Death", "Probate", "Stillbirth"]);

/** A time in years. `end` is when it is over, with a fraction, and `margin` is how much later that may be. */
interface Period {
  readonly year: number;
  readonly end: number;
  readonly margin: number;
}

interface Vitals {
  readonly birth?: Period;
  readonly death?: Period;
  readonly hasDied?: boolean;
}

const inYear = (year: number, margin = 0): Period => ({ year, end: year + 1, margin });
const toYears = (day: number): number => 2000 + (day - 2_451_545) / 365.2425;
const known = <Value>(values: readonly (Value | undefined)[]): Value[] => values.filter((each) => each !== undefined);
const yearsOf = (lives: readonly Vitals[], which: "birth" | "death"): number[] =>
  known(lives.map((life) => life[which]?.year));

function periodOf(event: Data | undefined): Period | undefined {
  const date = asData(event?.["date"]);
  const days = daysOf(date);
  if (!days) return undefined;
  const modifier = asNumber(date["modifier"]);
  const isVague =
    [modifiers.about, modifiers.after, modifiers.from].includes(modifier) ||
    (qualities[asNumber(date["quality"])] === "estimated" && modifier !== modifiers.before);
  const end = modifier === modifiers.before ? days.first : days.last + 1;
  return { year: toGregorian(days.first)[0], end: toYears(end), margin: isVague ? VAGUENESS : 0 };
}

/** Whether only a person's relatives can say when they lived. */
export function isUndated({ birth, hasDied }: Vitals): boolean {
  return !birth && !hasDied;
}

export function isMarkedAlive(person: Data): boolean {
  return asEntries(person["attribute_list"]).some(({ type }) => typeName(type) === MAY_BE_ALIVE);
}

/** Judges people by all that a tree holds, whether it is private or not. */
export class Lifespans {
  readonly #tree: Pick<View, "get">;
  readonly #vitals = new Map<Data, Promise<Vitals>>();

  constructor(tree: Pick<View, "get">) {
    this.#tree = tree;
  }

  async isProbablyAlive(person: Data): Promise<boolean> {
    const now = toYears(Date.now() / 86_400_000 + 2_440_587.5);
    const vitals = await this.vitalsOf(person);
    if (isUndated(vitals) && isMarkedAlive(person)) return true;
    const { death, hasDied } = vitals;
    if (death && death.year > new Date().getFullYear()) return true;
    // Gramps waits for the end of a death's year or margin. An exact year or month of death is taken as past here.
    if (death) return death.margin > 0 && now < death.end + death.margin;
    const close = await this.#fromCloseFamily(person);
    // Gramps heeds a death without a date only if it can tell from the close family when the person was born.
    if (hasDied && close) return false;
    const birth =
      close ??
      (await this.#fromPartners(person, (partner) => this.#fromCloseFamily(partner))) ??
      (await this.#fromLine(person)) ??
      (await this.#fromPartners(person, (partner) => this.#fromLine(partner)));
    return !birth || now < birth.end + birth.margin + MAX_AGE;
  }

  async #all(kind: string, handles: readonly string[]): Promise<Data[]> {
    return known(await Promise.all(handles.map((handle) => this.#tree.get(kind, handle))));
  }

  /** What a person's own events say of their birth and death. */
  vitalsOf(person: Data): Promise<Vitals> {
    return getOrCreate(this.#vitals, person, () => this.#readVitals(person));
  }

  async #readVitals(person: Data): Promise<Vitals> {
    const own = asEntries(person["event_ref_list"]).filter(({ role }) => typeName(role) === "Primary");
    const [events, [born, died]] = await Promise.all([
      this.#all("event", asHandles(own)),
      vitalEvents(person, this.#tree),
    ]);
    const evidence = (main: Data | undefined, type: string, standIns: ReadonlySet<string>): Data[] => [
      ...events.filter((event) => event === main && typeName(event["type"]) === type),
      ...events.filter((event) => standIns.has(typeName(event["type"]))),
    ];
    const deaths = evidence(died, "Death", deathStandIns);
    const [birth] = known(evidence(born, "Birth", birthStandIns).map(periodOf));
    const [death] = known(deaths.map(periodOf));
    // A death before the birth is a mistake, which must not uncover a living person.
    if (birth && death && death.end < birth.year) return { birth };
    return { birth, death, hasDied: deaths.length > 0 };
  }

  async #livesOf(handles: readonly string[]): Promise<Vitals[]> {
    return Promise.all((await this.#all("person", handles)).map((person) => this.vitalsOf(person)));
  }

  #mainFamilyOf(person: Data): Promise<Data | undefined> {
    return this.#tree.get("family", asHandles(person["parent_family_list"])[0] ?? "");
  }

  /** Like the methods below, this returns the time of birth, if anything says when that was. */
  async #fromCloseFamily(person: Data): Promise<Period | undefined> {
    const { birth, death } = await this.vitalsOf(person);
    if (birth) return birth;
    const family = (await this.#mainFamilyOf(person)) ?? {};
    const [[father = {}], [mother = {}], siblings] = await Promise.all([
      this.#livesOf([asHandle(family["father_handle"])]),
      this.#livesOf([asHandle(family["mother_handle"])]),
      this.#livesOf(childrenOf(family).filter((child) => child !== handleOf(person))),
    ]);
    const earliest = [
      ...yearsOf([father, mother], "birth").map((year) => year + MIN_GENERATION),
      ...yearsOf(siblings, "birth").map((year) => year - MAX_SIBLING_GAP),
    ];
    const latest = [
      ...known([death?.year, mother.death?.year, father.death && father.death.year + 1]),
      ...yearsOf(siblings, "birth").map((year) => year + MAX_SIBLING_GAP),
    ];
    if (latest.length > 0) return inYear(Math.min(...latest));
    return earliest.length > 0 ? inYear(Math.max(...earliest), VAGUENESS) : undefined;
  }

  async #fromPartners(
    person: Data,
    birthOf: (partner: Data) => Promise<Period | undefined>,
  ): Promise<Period | undefined> {
    for (const family of await this.#all("family", asHandles(person["family_list"]))) {
      const others = parentsOf(family).filter((parent) => parent !== handleOf(person));
      const [partner] = await this.#all("person", others);
      if (!partner) continue;
      const birth = await birthOf(partner);
      if (birth) return { year: birth.year, end: birth.end + GENERATION, margin: 0 };
      const [shared] = known((await this.#all("event", asHandles(family["event_ref_list"]))).map(periodOf));
      if (shared) return inYear(shared.year - GENERATION);
    }
    return undefined;
  }

  async #fromLine(person: Data): Promise<Period | undefined> {
    return (await this.#fromDescendants(person)) ?? this.#fromAncestors(person);
  }

  async #fromDescendants(person: Data): Promise<Period | undefined> {
    const { lives, distance } = await this.#nearestDated(person, async (parent) =>
      (await this.#all("family", asHandles(parent["family_list"]))).flatMap(childrenOf),
    );
    const births = yearsOf(lives, "birth");
    const deaths = yearsOf(lives, "death");
    if (births.length === 0)
      return deaths.length > 0 ? inYear(Math.min(...deaths) - distance * MIN_GENERATION) : undefined;
    const middle = Math.floor((Math.min(...births) + Math.max(...births)) / 2);
    return inYear(middle - distance * GENERATION, VAGUENESS);
  }

  async #fromAncestors(person: Data): Promise<Period | undefined> {
    const { lives, distance } = await this.#nearestDated(person, async (child) =>
      parentsOf((await this.#mainFamilyOf(child)) ?? {}),
    );
    const [youngest] = known(lives.map(({ birth }) => birth)).toSorted((one, other) => other.end - one.end);
    if (youngest) return inYear(youngest.year + distance * GENERATION, youngest.margin);
    const deaths = yearsOf(lives, "death");
    return deaths.length > 0 ? inYear(Math.min(...deaths) + distance * GENERATION) : undefined;
  }

  /** Returns the nearest generation in which anyone has a date of birth or death. */
  async #nearestDated(
    person: Data,
    next: (person: Data) => Promise<string[]>,
  ): Promise<{ lives: Vitals[]; distance: number }> {
    const seen = new Set([handleOf(person)]);
    let level = [person];
    for (let distance = 1; level.length > 0; distance++) {
      const handles = [...new Set((await Promise.all(level.map(next))).flat())].filter((handle) => !seen.has(handle));
      const lives = await this.#livesOf(handles);
      if (lives.some(({ birth, death }) => birth ?? death)) return { lives, distance };
      for (const handle of handles) seen.add(handle);
      level = await this.#all("person", handles);
    }
    return { lives: [], distance: 0 };
  }
}
