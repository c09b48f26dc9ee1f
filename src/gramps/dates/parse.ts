import { foldText } from "../wording.ts";
import { calendars, daysIn, GREGORIAN, JULIAN } from "./calendars.ts";
import { formatDate, modifiers, newYears, qualities, type GrampsDate } from "./date.ts";
import { calendarNames, readDay, type DateOrder, type Day } from "./day.ts";

export interface ParsedDate {
  date: GrampsDate;
  /** A warning about how the date was read, for whoever wrote it. */
  warning?: string;
}

const MAX_LENGTH = 200;

const qualifiers: readonly [quality: string, pattern: RegExp][] = [
  ["estimated", /\b(?:estimated|est)\b\.? ?/],
  // GEDCOM's INT marks a date that was worked out from a phrase.
  ["calculated", /\b(?:calculated|calc|cal|int)\b\.? ?/],
];

const word = (words: string): string => `(?:${words})(?![a-z])\\.? ?`;

/** The phrases are tried in order, until one matches and all of its ends are dates. */
const phrases = (
  [
    ["none", "(.+)"],
    ["before", `${word("before|bef|prior to")}(.+)`],
    ["after", `${word("after|aft")}(.+)`],
    ["about", `${word("about|abt|around|circa|ca|c|approximately|approx")}(.+)`],
    ["before", "< ?(.+)"],
    ["after", "> ?(.+)"],
    ["about", "~ ?(.+)"],
    ["range", `${word("between|betw|btw|bet")}(.+?) (?:and|&) (.+)`],
    ["span", "(?:from )?(.+?) (?:to|until|till) (.+)"],
    ["from", "(?:from|since) (.+?)(?: (?:to|until) (?:present|now))?"],
    ["to", "(?:to|until|till) (.+)"],
    ["from", "(\\d{4}) ?-"],
    ["span", "from (.+?) ?- ?(.+)"],
    ["range", `(?:${word("between|betw|btw|bet")})?(.+?) - (.+)`],
    ["range", `(?:${word("between|betw|btw|bet")})?([^-]+)-([^-]+)`],
  ] as const
).map(([modifier, pattern]) => ({ modifier: modifiers[modifier], pattern: new RegExp(`^${pattern}$`) }));

/** Reads a date. What is not one is kept as text. Throws if it could be either of two days. */
export function parseDate(input: string, order?: DateOrder): ParsedDate {
  const text = input.trim();
  const blank = { calendar: GREGORIAN, modifier: 0, quality: 0, sortval: 0, newyear: 0, text, format: null };
  const dateval = [0, 0, 0, false];
  if (text === "") return { date: { ...blank, dateval } };

  const read = text.length <= MAX_LENGTH && readPhrase(foldText(text).replace(/[‐-―−]/g, "-"), order);
  if (!read) {
    const warning = `"${text}" could not be read as a date, so it is kept as text, which does not sort or give ages.`;
    return { date: { ...blank, dateval, modifier: modifiers.text }, warning };
  }
  const { ends, ...rest } = read;
  const [start, end = start] = ends as [Day, Day?];
  const date = {
    ...blank,
    ...rest,
    dateval: ends.flatMap(({ day, month, year, dual = false }) => [day, month, year, dual]),
    sortval: sortValue(start, rest),
  };
  const shown = formatDate(date, "words");
  const isBackwards =
    (end.year - start.year || (end.month && (end.month - start.month || (end.day && end.day - start.day)))) < 0;
  if (isBackwards) return { date, warning: `"${shown}" ends before it starts.` };
  const isShort = rest.calendar === GREGORIAN && ends.some(({ year }) => year > 0 && year < 100);
  return isShort ? { date, warning: `"${text}" was read as ${shown}, in the first century.` } : { date };
}

type CalendarRules = Pick<GrampsDate, "calendar" | "newyear">;
type Phrase = CalendarRules & Pick<GrampsDate, "modifier" | "quality"> & { ends: Day[] };

function readPhrase(whole: string, order: DateOrder | undefined): Phrase | undefined {
  const [, outside = whole, inside] = /^(.+?) ?\(([^()]+)\)$/.exec(whole) ?? [];
  const stated = readBrackets(inside) ?? (whole.startsWith("int ") ? {} : undefined);
  if (!stated) return undefined;
  const [qualityName = "", qualifier = ""] = qualifiers.find(([, pattern]) => pattern.test(outside)) ?? [];
  const text = spellOutQuarter(outside.replace(qualifier, "").trim());

  for (const { modifier, pattern } of phrases) {
    const written = pattern.exec(text)?.slice(1);
    const ends = written && readEnds(written, (end) => readDay(end, order, stated.calendar));
    const calendar = ends && calendarOf(ends, stated.calendar);
    if (!ends || calendar === undefined || !ends.every((end) => exists(end, calendar))) continue;
    return { modifier, quality: qualities.indexOf(qualityName), calendar, newyear: stated.newyear ?? 0, ends };
  }
  return undefined;
}

/** `Julian`, `Mar25` or `Julian, 12-25`: a calendar, the day on which its year starts, or both. */
function readBrackets(inside: string | undefined): Partial<CalendarRules> | undefined {
  const stated: Partial<CalendarRules> = {};
  for (const part of inside?.split(/ ?, ?/) ?? []) {
    const named = newYears.findIndex(({ name }) => name.toLowerCase() === part);
    if (calendarNames.has(part)) stated.calendar = calendarNames.get(part);
    else if (named >= 0) stated.newyear = named;
    else if (/^(?:0?[1-9]|1[0-2])-(?:0?[1-9]|[12]\d|3[01])$/.test(part)) stated.newyear = part.split("-").map(Number);
    else return undefined;
  }
  return stated;
}

function spellOutQuarter(text: string): string {
  const days = ["1 jan and 31 mar", "1 apr and 30 jun", "1 jul and 30 sep", "1 oct and 31 dec"];
  return text.replace(/^q([1-4]) (\d+)$/, (_, quarter, year) => `between ${days[quarter - 1]} ${year}`);
}

/** Either end may leave out what the other says: `1 and 15 Mar 1850`, `Mar and Jun 1850`, `1850-60`. */
function readEnds([first = "", second]: string[], read: (text: string) => Day | undefined): Day[] | undefined {
  const last = read(second ?? first);
  if (!last || second === undefined) return last && [last];
  const isDay = /^\d\d?(?:st|nd|rd|th|\.)?$/.test(first) && last.day > 0;
  const start = isDay
    ? { ...last, day: Number.parseInt(first) }
    : (read(first) ?? (last.month ? read(`${first} ${Math.abs(last.year)}`) : undefined));
  if (!start) return undefined;
  if (last.year < 0) return [{ ...start, year: -Math.abs(start.year) }, last];
  if (start.year < 1000 || !/^\d\d?$/.test(second)) return [start, last];
  const year = Number(`${start.year}`.slice(0, -second.length) + second);
  return start.month === 0 && year > start.year ? [start, { ...last, year }] : undefined;
}

/** Returns the calendar of a date, or undefined if its parts disagree, since a Gramps date has only one. */
function calendarOf(ends: readonly Day[], stated: number | undefined): number | undefined {
  const fallback = stated ?? (ends.some(({ dual }) => dual) ? JULIAN : GREGORIAN);
  const all = new Set([stated ?? [], ends.map(({ calendar }) => calendar ?? fallback)].flat());
  return all.size === 1 ? [...all][0] : undefined;
}

function exists({ day, month, year }: Day, index: number): boolean {
  const calendar = calendars[index]!;
  if ((!day && !month && !year) || month > calendar.months.length || (year < 0 && index > JULIAN)) return false;
  // An unknown year may have been a leap year.
  return day <= daysIn(calendar, year || 4, month || 1);
}

/** As Gramps has it: an unknown part counts as 1, and the days from a late new year on sort in the year before. */
export function sortValue({ day, month, year }: Day, { calendar, newyear }: CalendarRules): number {
  const [startMonth = 1, startDay = 1] = Array.isArray(newyear) ? newyear : newYears[newyear]!.start;
  const isEarly = newyear !== 0 && (month - startMonth || day - startDay) >= 0;
  return calendars[calendar]!.dayNumber((isEarly ? year - 1 : year) || 1, month || 1, day || 1);
}
