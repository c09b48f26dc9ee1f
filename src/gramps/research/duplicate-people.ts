// Finds people who may be recorded twice, by what is shown of them.
import { ascending, getOrCreate } from "../collections.ts";
import { asHandle, handleOf, idOf, type Data } from "../data.ts";
import { formatDate, formatYear, sortValueOf, YEAR, type Days } from "../dates/date.ts";
import { genders } from "../model/rules.ts";
import { childrenOf, nameOf, parentsOf } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { daysAround, type Life, type Name } from "./lives.ts";
import { isSpeltAlike, soundsAlike } from "./spelling.ts";

/** Among namesakes, each person is compared with this many of the next ones in each of several orders. */
const NEIGHBOURS = 10;
/** A name that at most this many people have is a reason by itself. */
const RARE_NAME = 2;
/** Two records of the same birth or death are seldom further apart than this. */
const MAX_GAP = 3 * YEAR;
const MAX_LIFE = 110 * YEAR;
const MIN_SCORE = 3;
const LIKELY_SCORE = 6;

export interface Duplicates {
  readonly records: readonly Data[];
  readonly score: number;
  /** Words the reasons, which is done only for the page that is shown. */
  explain(): string;
}

/** One reason for or against. */
type Reason = readonly [weight: number, words: () => string];

interface Profile {
  readonly life: Life;
  readonly gender: string | undefined;
  readonly born: Days | undefined;
  readonly died: Days | undefined;
  readonly father: Life | undefined;
  readonly mother: Life | undefined;
  readonly partners: readonly Life[];
  readonly children: readonly string[];
}

/** Returns the pairs in the whole tree or, with `only`, those of one person, who is compared with every namesake. */
export function duplicatePeople(lives: ReadonlyMap<string, Life>, only?: string): Duplicates[] {
  const namesakes = new Map<string, Life[]>();
  for (const life of lives.values()) {
    for (const key of new Set(life.names.flatMap(({ sounds }) => sounds)))
      getOrCreate(namesakes, key, (): Life[] => []).push(life);
  }

  const found = new Map<string, Duplicates>();
  const target = only === undefined ? undefined : lives.get(only);
  for (const group of namesakes.values()) {
    if (group.length < 2 || (target && !group.includes(target))) continue;
    const profiles = group.map((life) => profileOf(life, lives));
    const own = profiles.find(({ life }) => life === target);
    const pairs = own
      ? profiles.filter((other) => other !== own).map((other) => [own, other] as const)
      : pairsAmong(profiles);
    for (const [one, other] of pairs) {
      const match = compare(one, other, group.length <= RARE_NAME);
      if (!match) continue;
      const key = match.records.map(handleOf).toSorted().join();
      if (match.score > (found.get(key)?.score ?? 0)) found.set(key, match);
    }
  }
  return [...found.values()];
}

function profileOf(life: Life, lives: ReadonlyMap<string, Life>): Profile {
  const [home] = life.parentFamilies;
  const partners = life.families.flatMap(parentsOf).map((handle) => lives.get(handle));
  return {
    life,
    gender: genders[Number(life.person["gender"] ?? -1)],
    born: daysAround(life.birth),
    died: daysAround(life.death),
    father: lives.get(asHandle(home?.["father_handle"])),
    mother: lives.get(asHandle(home?.["mother_handle"])),
    partners: partners.filter((partner): partner is Life => partner !== undefined && partner !== life),
    children: life.families.flatMap(childrenOf),
  };
}

/** Comparing every pair of a common name would take quadratic time, so those who agree in something are put side by side. */
function* pairsAmong(profiles: readonly Profile[]): Generator<readonly [Profile, Profile]> {
  const soundOf = (life: Life | undefined): string => life?.names[0]?.sounds.join() ?? "";
  const idsOf = (life: Life | undefined): string => (life ? `${soundOf(life)} ${handleOf(life.person)}` : "");
  const dayOf = (event: Data | undefined): string => `${sortValueOf(event?.["date"]) || ""}`;
  const orders: ((profile: Profile) => string)[] = [
    ({ life }) => dayOf(life.birth),
    ({ life }) => dayOf(life.death),
    ({ life }) => asHandle(life.birth?.["place"]) && `${asHandle(life.birth?.["place"])} ${dayOf(life.birth)}`,
    ({ father, mother }) => soundOf(mother) + idsOf(father),
    ({ partners }) => idsOf(partners[0]),
  ];
  const isSmall = profiles.length <= NEIGHBOURS * orders.length;
  for (const keyOf of isSmall ? [() => "all"] : orders) {
    const rows = profiles.map((profile) => ({ profile, key: keyOf(profile) })).filter(({ key }) => key);
    rows.sort((one, other) => ascending(one.key, other.key));
    for (const [index, { profile }] of rows.entries())
      for (const next of rows.slice(index + 1, isSmall ? undefined : index + 1 + NEIGHBOURS))
        yield [profile, next.profile];
  }
}

function compare(one: Profile, other: Profile, isRareName: boolean): Duplicates | undefined {
  if (excludes(one, other) || excludes(other, one)) return undefined;
  const facts = [
    ...compareEvents("birth", one.life.birth, other.life.birth),
    ...compareEvents("death", one.life.death, other.life.death),
    compareParents("father", one.father, other.father),
    compareParents("mother", one.mother, other.mother),
    comparePartners(one.partners, other.partners),
    compareChildren(one, other),
  ].filter((reason) => reason !== undefined);
  // Comparing spellings is the slow part, and a common name cannot make a pair by itself.
  if (!isRareName && facts.reduce((sum, [weight]) => sum + weight, 0) <= 0) return undefined;

  // Siblings agree in much, and Jacob sounds like Joseph, so such a pair needs dates of birth as well.
  const needsSpelling = areSiblings(one.life, other.life) && !(one.born && other.born);
  const alike = bestLikeness(one.life, other.life);
  if (alike < Number(needsSpelling)) return undefined;
  const reasons = [compareNames(alike, isRareName), ...facts];
  const score = reasons.reduce((sum, [weight]) => sum + weight, 0);
  if (score < MIN_SCORE) return undefined;
  const worded = (sign: number): string =>
    reasons
      .filter(([weight]) => Math.sign(weight || 1) === sign)
      .map(([, words]) => words())
      .join("; ");
  return {
    records: [one.life.person, other.life.person],
    score,
    explain: () =>
      `${score >= LIKELY_SCORE ? "Likely" : "Possibly"}: ${worded(1)}.${worded(-1) && ` But ${worded(-1)}.`}`,
  };
}

function isFarAfter(later: Days | undefined, earlier: Days | undefined, gap: number): boolean {
  return later !== undefined && earlier !== undefined && later.first - earlier.last > gap;
}

/** Whether two cannot be one person. It has to be asked both ways round. */
function excludes(one: Profile, other: Profile): boolean {
  return (
    isFarAfter(one.born, other.born, MAX_GAP) ||
    isFarAfter(one.died, other.died, MAX_GAP) ||
    // A child was often named after one who had died.
    isFarAfter(one.born, other.died, 0) ||
    isFarAfter(one.died, other.born, MAX_LIFE) ||
    (one.gender === "male" && other.gender === "female") ||
    one.life.families.some(
      (family) => other.life.families.includes(family) || other.life.parentFamilies.includes(family),
    ) ||
    // Children of one family who were born months apart are siblings.
    (isFarAfter(one.born, other.born, YEAR / 2) && areSiblings(one.life, other.life))
  );
}

function areSiblings(one: Life, other: Life): boolean {
  return one.parentFamilies.some((home) => other.parentFamilies.includes(home));
}

/** How alike two names are: 2 if they are the same, 1 if nearly so, 0 if they only sound alike, and -1 otherwise. */
function likeness(one: Name, other: Name): number {
  if (!one.sounds.some((sound) => other.sounds.includes(sound))) return -1;
  const [ours = "", theirs = ""] = [one.given[0], other.given[0]];
  const sharesSurname = (test: (a: string, b: string) => boolean): boolean =>
    one.surnames.some((surname) => other.surnames.some((its) => test(surname, its)));
  // Anna Maria is not Anna Barbara, though either may be Anna or Anna M.
  const [second, its] = [one.given[1], other.given[1]];
  if (second && its && !second.startsWith(its) && !its.startsWith(second) && !soundsAlike(second, its)) return -1;
  if (one.given.join() === other.given.join() && one.surnames.join() === other.surnames.join()) return 2;
  return Number(isSpeltAlike(ours, theirs) && sharesSurname(isSpeltAlike));
}

function bestLikeness(one: Life, other: Life): number {
  let best = -1;
  for (const name of one.names) for (const its of other.names) best = Math.max(best, likeness(name, its));
  return best;
}

function compareNames(alike: number, isRare: boolean): Reason {
  if (alike === 2 && isRare) return [MIN_SCORE, () => "the same name, which is rare in this tree"];
  return [alike, () => ["names that sound alike", "nearly the same name", "the same name"][alike]!];
}

function compareEvents(what: string, one: Data | undefined, other: Data | undefined): Reason[] {
  if (!one || !other) return [];
  const reasons: Reason[] = [];
  const [ours, theirs] = [one["date"], other["date"]];
  if (sortValueOf(ours) && sortValueOf(theirs)) {
    const both = (): string => [...new Set([formatDate(ours), formatDate(theirs)])].join(" and ");
    const isDay = (date: unknown): boolean => /^\d+-\d+-\d+$/.test(formatDate(date));
    const areDays = isDay(ours) && isDay(theirs) && typeName(one["type"]) === typeName(other["type"]);
    const gap = Math.abs(sortValueOf(ours) - sortValueOf(theirs));
    if (areDays)
      reasons.push(
        gap === 0
          ? [4, () => `the same day of ${what}, ${both()}`]
          : [-1, () => `different days of ${what}, ${both()}`],
      );
    else if (gap <= MAX_GAP)
      reasons.push([formatYear(ours) === formatYear(theirs) ? 2 : 1, () => `dates of ${what} that agree, ${both()}`]);
  }
  const [here, there] = [asHandle(one["place"]), asHandle(other["place"])];
  if (here && there)
    reasons.push(here === there ? [1, () => `the same place of ${what}`] : [-1, () => `different places of ${what}`]);
  return reasons;
}

function compareParents(role: string, one: Life | undefined, other: Life | undefined): Reason | undefined {
  if (!one || !other) return undefined;
  if (one === other) return [2, () => `the same ${role}, ${idOf(one.person)}`];
  const both = (): string => `${idOf(one.person)} and ${idOf(other.person)}`;
  if (bestLikeness(one, other) > 0) return [1, () => `${role}s with like names, ${both()}`];
  const areNamed = [one, other].every(({ names }) => names.some(({ sounds }) => sounds.length > 0));
  return areNamed ? [-3, () => `different ${role}s, ${both()}`] : undefined;
}

function comparePartners(ours: readonly Life[], theirs: readonly Life[]): Reason | undefined {
  const same = ours.find((partner) => theirs.includes(partner));
  if (same) return [4, () => `the same partner, ${idOf(same.person)}`];
  const alike = ours.find((partner) => theirs.some((other) => bestLikeness(partner, other) > 0));
  if (alike) return [2, () => `partners named ${nameOf(alike.person)}`];
  return ours.length > 0 && theirs.length > 0 ? [-1, () => "different partners"] : undefined;
}

function compareChildren(one: Profile, other: Profile): Reason | undefined {
  return one.children.some((child) => other.children.includes(child)) ? [4, () => "a child in common"] : undefined;
}
