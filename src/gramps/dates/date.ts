import { asData, asList, asNumber, asText } from "../data.ts";
import { joined, withRemarks } from "../wording.ts";
import { calendars, daysIn, GREGORIAN } from "./calendars.ts";

/** A date as Gramps stores it. */
export interface GrampsDate {
  calendar: number;
  modifier: number;
  quality: number;
  /** `[day, month, year, dual]`, with 0 for what is unknown; twice over for a range or span. */
  dateval: (number | boolean)[];
  /** The Julian day number of its start, or 0. */
  sortval: number;
  /** An index into `newYears`, or `[month, day]`. */
  newyear: number | number[];
  text: string;
  format: null;
}

/** The first and last day on which something may have happened, as Julian day numbers. Either may be infinite. */
export interface Days {
  readonly first: number;
  readonly last: number;
}

export const modifiers = { none: 0, before: 1, after: 2, about: 3, range: 4, span: 5, text: 6, from: 7, to: 8 };
export const YEAR = 365.25;
/** How many days a date that `isRough` may be out. */
export const ROUGH_MARGIN = 5 * YEAR;
export const qualities = ["", "estimated", "calculated"];

/** The days on which a year may start that Gramps has a name for. */
export const newYears = [
  { name: "Jan1", start: [1, 1] },
  { name: "Mar1", start: [3, 1] },
  { name: "Mar25", start: [3, 25] },
  { name: "Sep1", start: [9, 1] },
];

/** The wording of each modifier, in which 1 and 2 stand for the two ends of the date. */
const phrasings = ["1", "before 1", "after 1", "about 1", "between 1 and 2", "from 1 to 2", "", "from 1", "to 1"];

/** A date as Gramps Web shows it, or with its months in words. It is empty if there is no date. */
export function formatDate(value: unknown, style: "iso" | "words" = "iso"): string {
  if (typeof value === "string") return value;
  const date = asData(value);
  const parts = asList(date["dateval"]);
  if (date["modifier"] === modifiers.text || !parts.some(Boolean)) return asText(date["text"]);

  const calendar = calendars[asNumber(date["calendar"])];
  const end = (which: string): string => {
    const [day = 0, month = 0, year = 0] = parts.slice(which === "1" ? 0 : 4).map(asNumber);
    if (!day && !month && !year) return "?";
    const years = parts[which === "1" ? 3 : 7] ? dualYear(year) : `${Math.abs(year)}`;
    const monthName = calendar?.months[month - 1]?.split("|")[0];
    const numbers = [month, day].slice(0, day ? 2 : month ? 1 : 0).map((part) => `${part}`.padStart(2, "0"));
    const shown =
      style === "words" && monthName ? joined(" ", day && `${day}`, monthName, years) : [years, ...numbers].join("-");
    return year < 0 ? `${shown} B.C.E.` : shown;
  };
  const phrase = (phrasings[asNumber(date["modifier"])] ?? "1").replace(/[12]/g, end);
  const { newyear } = date;
  const yearStart = Array.isArray(newyear) ? newyear.join("-") : newyear && newYears[asNumber(newyear)]?.name;
  return withRemarks(
    joined(" ", qualities[asNumber(date["quality"])], phrase),
    joined(", ", calendar !== calendars[GREGORIAN] && calendar?.name, yearStart),
  );
}

/** Formats a dual year, as in 1731/2, 1709/10 or 1699/700. */
function dualYear(year: number): string {
  return `${year - 1}/${year % (year % 100 === 0 ? 1000 : year % 10 === 0 ? 100 : 10)}`;
}

/** The Julian day number of a date's start, or 0 if it has none. */
export function sortValueOf(date: unknown): number {
  return asData(date)["modifier"] === modifiers.text ? 0 : asNumber(asData(date)["sortval"]);
}

/** The Julian day numbers of the first and last day that a date names. A year names all its days. */
export function daysOf(value: unknown): Days | undefined {
  const first = sortValueOf(value);
  if (!first) return undefined;
  const date = asData(value);
  const calendar = calendars[asNumber(date["calendar"])];
  const parts = asList(date["dateval"]).map(asNumber);
  if (!parts[2]) return undefined;
  const [day = 0, month = 0, year = 0] = parts.slice(parts[6] ? 4 : 0);
  if (!calendar || (day && !parts[6]) || month > calendar.months.length) return { first, last: first };
  const lastMonth = month || calendar.months.length;
  const last = calendar.dayNumber(year, lastMonth, day || daysIn(calendar, year, lastMonth));
  return { first, last: last > first ? last : first };
}

/** The days on which something with this date may have happened. "Before" and "after" leave one end open. */
export function extentOf(date: unknown): Days | undefined {
  const days = daysOf(date);
  if (!days) return undefined;
  const modifier = asData(date)["modifier"];
  if (modifier === modifiers.before) return { first: -Infinity, last: days.first - 1 };
  if (modifier === modifiers.to) return { first: -Infinity, last: days.last };
  if (modifier === modifiers.after) return { first: days.last + 1, last: Infinity };
  if (modifier === modifiers.from) return { first: days.first, last: Infinity };
  return days;
}

export function today(): Pick<GrampsDate, "sortval" | "dateval"> {
  const sortval = Math.floor(Date.now() / 86_400_000) + 2_440_588;
  const [year, month, day] = toGregorian(sortval);
  return { sortval, dateval: [day, month, year, false] };
}

/** Whether two dates may fall on the same day. */
export function overlaps(one: unknown, other: unknown): boolean {
  const ours = extentOf(one);
  const theirs = extentOf(other);
  return ours !== undefined && theirs !== undefined && ours.first <= theirs.last && theirs.first <= ours.last;
}

/** The Gregorian year, month and day of a Julian day number. */
export function toGregorian(dayNumber: number): [year: number, month: number, day: number] {
  const date = new Date((dayNumber - 2_440_588) * 86_400_000);
  const year = date.getUTCFullYear();
  return [year > 0 ? year : year - 1, date.getUTCMonth() + 1, date.getUTCDate()];
}

/** A date cut down to its year, marked if it is not certain: `1850`, `c. 1850` or `bef. 1850`. */
export function formatYear(value: unknown): string {
  const date = asData(value);
  if (!sortValueOf(date)) return "";
  const isRoman = calendars[asNumber(date["calendar"])]?.months === calendars[GREGORIAN]!.months;
  const year = isRoman ? asNumber(asList(date["dateval"])[2]) : toGregorian(sortValueOf(date))[0];
  const mark = { [modifiers.before]: "bef.", [modifiers.after]: "aft." }[asNumber(date["modifier"])];
  return year ? joined(" ", mark ?? (!isCertain(date) && "c."), `${Math.abs(year)}`, year < 0 && "B.C.E.") : "";
}

/** Whether a date is "about", estimated or calculated. */
export function isRough(date: unknown): boolean {
  return asData(date)["modifier"] === modifiers.about || Boolean(asData(date)["quality"]);
}

export function isCertain(date: unknown): boolean {
  return !asData(date)["modifier"] && !asData(date)["quality"];
}
