// Finds people by what is shown of them.
import { ToolError } from "../../index.ts";
import type { Paging } from "../backend.ts";
import { ascending } from "../collections.ts";
import { asEntries, asHandle, asList, handleOf, type Data } from "../data.ts";
import { calendars, GREGORIAN } from "../dates/calendars.ts";
import { extentOf, isRough, sortValueOf, YEAR } from "../dates/date.ts";
import { kindOf } from "../model/kinds.ts";
import { formatName } from "../model/names.ts";
import { around, placesCalled } from "../model/place-names.ts";
import { childrenOf, placeNameOf } from "../model/summaries.ts";
import { typeLists, typeName } from "../model/types.ts";
import { isOutline } from "../privacy/privacy.ts";
import { hiddenRemark } from "../read/find.ts";
import { dateTest } from "../read/list.ts";
import { itemsOnPage, pageOf } from "../read/pages.ts";
import type { Reader } from "../read/reader.ts";
import { knownType } from "../read/tree-types.ts";
import { didYouMean, joined, withRemarks } from "../wording.ts";
import { daysAround, livesNamed, livesOf, type Life, type Lives, type Name, type Participation } from "./lives.ts";
import { soundsOf, wordsOf } from "./spelling.ts";

/** Someone whose birth or death is unknown is not taken to have lived longer than this. */
const LIFETIME = 100 * YEAR;
const MAX_NAMED_PLACES = 5;

export interface PeopleQuery extends Paging {
  readonly name?: string;
  readonly sounds_like: boolean;
  readonly event?: string;
  readonly place?: string;
  readonly years?: string;
  readonly alive_in?: number;
  readonly unsourced: boolean;
}

interface Match {
  readonly life: Life;
  readonly name: Name | undefined;
  readonly event: Data | undefined;
  /** The name only sounds like the one that was asked for. */
  readonly isBySound: boolean;
  /** The person may have been alive in the year, but no dates prove it. */
  readonly isDoubtful: boolean;
}

export async function findPeople(reader: Reader, query: PeopleQuery): Promise<string> {
  const { alive_in: year, unsourced } = query;
  if (query.sounds_like && !query.name?.trim()) throw new ToolError("sounds_like needs a name.");
  const exactly = query.name?.trim() ? nameTest(query.name, false) : undefined;
  const bySound = query.sounds_like ? nameTest(query.name!, true) : undefined;
  const places = query.place?.trim() ? await placesMeant(reader, query.place) : undefined;
  const fits = await eventTest(reader, query, places?.within);
  const lives = await (exactly ? livesNamed(reader, bySound ?? exactly) : livesOf(reader));

  const matches: Match[] = [];
  for (const life of lives.values()) {
    const exact = exactly?.(life.names);
    const name = exact ?? bySound?.(life.names);
    if (exactly && !name) continue;
    const event = fits && life.events.find(fits)?.event;
    if (fits ? !event : unsourced && (isOutline(life.person) || hasCitation(life))) continue;
    const alive = year === undefined ? "surely" : aliveIn(year, life, lives);
    if (alive) matches.push({ life, name, event, isBySound: name !== exact, isDoubtful: alive === "perhaps" });
  }

  const lines = itemsOnPage(inOrder(matches), query).map(async ({ life, name, event, isDoubtful }) => {
    const line = withRemarks(
      await reader.line(kindOf("person"), life.person),
      name && name !== life.names[0] && `also named ${formatName(name.record)}`,
      isDoubtful && `perhaps alive in ${year}`,
    );
    return joined(": ", line, event && (await reader.line(kindOf("event"), event)));
  });
  return joined(
    "\n",
    pageOf("people", await Promise.all(lines), matches.length, query),
    places?.remark,
    year !== undefined && "People with no dates of their own or of their children are left out.",
    matches.length === 0 && exactly && !bySound && "sounds_like finds other spellings.",
    hiddenRemark(reader),
  );
}

/** The surest matches come first, and then the order is by name and birth. */
function inOrder(matches: readonly Match[]): Match[] {
  const rows = matches.map((match) => {
    const { surnames = [], given = [] } = match.life.names[0] ?? {};
    const text = `${Number(match.isBySound)}${Number(match.isDoubtful)}${surnames.join(" ")}\t${given.join(" ")}`;
    return { match, text, born: sortValueOf(match.life.birth?.["date"]) };
  });
  rows.sort((one, other) => ascending(one.text, other.text) || one.born - other.born);
  return rows.map(({ match }) => match);
}

/** Returns a function that gives the name by which a person matches. Each word may be in any of their names. */
function nameTest(text: string, isBySound: boolean): (names: readonly Name[]) => Name | undefined {
  const tests = text.split(/\s+/).flatMap((term) => {
    const words = wordsOf(term);
    return words.map((word, index) => {
      const isStart = /^[a-z]$/.test(word) || (term.endsWith("*") && index === words.length - 1);
      if (isStart) return (other: string) => other.startsWith(word);
      const sounds = soundsOf(word);
      return (other: string) =>
        other === word || (isBySound && soundsOf(other).some((sound) => sounds.includes(sound)));
    });
  });
  if (tests.length === 0) throw new ToolError(`The name "${text}" has no letters.`);
  const has = ({ given, surnames, others }: Name, test: (word: string) => boolean): boolean =>
    surnames.some(test) || given.some(test) || others.some(test);
  return (names) => {
    if (!tests.every((test) => names.some((name) => has(name, test)))) return undefined;
    return (
      names.find((name) => tests.every((test) => has(name, test))) ??
      names.findLast((name) => tests.some((test) => has(name, test)))
    );
  };
}

/** Finds the places that an ID or a name means, and all the places that have ever lain inside them. */
async function placesMeant(reader: Reader, text: string): Promise<{ within: Set<string>; remark: string }> {
  const places = await reader.table("place");
  const names = text.split(",").map((name) => name.trim());
  const named = placesCalled(names.filter(Boolean), places);
  if (named.length === 0) {
    const hint = didYouMean(names[0]!, [...places.values()].map(placeNameOf));
    const isOuterWrong = names.length > 1 && placesCalled([names[0]!], places).length > 0;
    throw new ToolError(`No place is called "${text}".${isOuterWrong ? ` Try "${names[0]}" alone.` : hint}`);
  }
  const inside = new Map<Data, Data[]>([...places.values()].map((place) => [place, []]));
  for (const place of places.values()) for (const outer of around(place, places)) inside.get(outer)!.push(place);
  // A set's loop also visits what is added to it on the way.
  const within = new Set(named);
  for (const place of within) for (const inner of inside.get(place)!) within.add(inner);

  const labels = await Promise.all(
    named.slice(0, MAX_NAMED_PLACES).map((place) => reader.line(kindOf("place"), place)),
  );
  const rest = named.length > labels.length && `${named.length - labels.length} more of that name`;
  return {
    within: new Set([...within].map(handleOf)),
    remark: `Looked in and within: ${joined("; ", ...labels, rest)}.`,
  };
}

/** Returns the test that one and the same event has to pass, or undefined if the query asks for no event. */
async function eventTest(
  reader: Reader,
  { event: type, years, unsourced }: PeopleQuery,
  places: ReadonlySet<string> | undefined,
): Promise<((participation: Participation) => boolean) | undefined> {
  const wanted = type?.trim() && (await knownType(reader, typeLists.event, type));
  const isInTime = years?.trim() ? dateTest(reader, years) : undefined;
  if (!wanted && !isInTime && !places) return undefined;
  return ({ event, link, isOwn }) =>
    (!wanted || (isOwn && typeName(event["type"]) === wanted)) &&
    (!places || places.has(asHandle(event["place"]))) &&
    (!isInTime || isInTime(event)) &&
    !(unsourced && (isCited(event) || isCited(link)));
}

function isCited(part: Data): boolean {
  return asList(part["citation_list"]).length > 0;
}

function hasCitation({ person, names, events }: Life): boolean {
  const facts = ["attribute_list", "address_list"].flatMap((key) => asEntries(person[key]));
  return [
    person,
    ...names.map(({ record }) => record),
    ...facts,
    ...events.flatMap(({ event, link }) => [event, link]),
  ].some(isCited);
}

/** These may come long after a death, as may an event of a type of the tree's own. */
const AFTER_LIFE = /^(?:Burial|Cremation|Probate|Cause Of Death)$/;

function aliveIn(year: number, life: Life, lives: Lives): "surely" | "perhaps" | undefined {
  const gregorian = calendars[GREGORIAN]!;
  const start = gregorian.dayNumber(year, 1, 1);
  const end = gregorian.dayNumber(year, 12, 31);
  const born = daysAround(life.birth);
  const died = daysAround(life.death);
  if ((born && born.first > end) || (died && died.last < start)) return undefined;

  const own = life.events.filter(({ isOwn }) => isOwn).map(({ event }) => event);
  const births = life.families.flatMap(childrenOf).map((child) => lives.get(child)?.birth);
  const days = [...own, ...births].map((event) => sortValueOf(event?.["date"])).filter(Boolean);
  if (days.length === 0) return undefined;

  const proofs = own.filter(
    (event) => isStandard(event) && !AFTER_LIFE.test(typeName(event["type"])) && !isRough(event["date"]),
  );
  const extents = proofs.map((event) => extentOf(event["date"]));
  if (extents.some((each) => each && each.last <= end) && extents.some((each) => each && each.first >= start))
    return "surely";
  const first = days.reduce((one, other) => Math.min(one, other));
  const last = days.reduce((one, other) => Math.max(one, other));
  return (born || end >= last - LIFETIME) &&
    (died || start <= first + LIFETIME) &&
    start <= last + LIFETIME &&
    end >= first - LIFETIME
    ? "perhaps"
    : undefined;
}

function isStandard(event: Data): boolean {
  return typeLists.event.names.includes(typeName(event["type"]));
}
