import { ToolError } from "../../index.ts";
import { foldText } from "../wording.ts";
import { calendars, GREGORIAN } from "./calendars.ts";

/** How to read a date such as 3/4/1850. */
export type DateOrder = "DMY" | "MDY" | "YMD";

const orderNames = { DMY: ["dmy", "daymonthyear"], MDY: ["mdy", "monthdayyear"], YMD: ["ymd", "yearmonthday", "iso"] };

export function toDateOrder(name: string): DateOrder | undefined {
  const letters = name.toLowerCase().replace(/[^a-z]/g, "");
  return (["DMY", "MDY", "YMD"] as const).find((order) => orderNames[order].includes(letters));
}

/** One end of a date, as it was written. 0 stands for a part that is unknown. Whether it exists is not yet known. */
export interface Day {
  day: number;
  month: number;
  year: number;
  /** Written as 1731/2, which is the year 1732. */
  dual?: boolean;
  /** Set if its words name or imply a calendar. */
  calendar?: number;
}

export const calendarNames = new Map(
  calendars.flatMap(({ name, aliases }, index) => [name.toLowerCase(), ...aliases].map((alias) => [alias, index])),
);

const CALENDAR = [...calendarNames.keys()]
  .filter((name) => name.length > 1)
  .join("|")
  .replaceAll(".", "\\.");
const LEADING_CALENDAR = new RegExp(`^(?:@#d)?(${CALENDAR})(?:@ ?| )`);
const TRAILING_CALENDAR = new RegExp(`,? (${CALENDAR})$`);
const WEEKDAY = /^(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu|thurs?|fri|sat|sun)\b[.,]* /;
const TIME = /[t ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?:z|utc|gmt|[+-]\d\d:?\d\d))?$/;
const BCE = / ?(?<![a-z])b\.?c\.?(?:e\.?)?$/;
const CE = /^a\.?d\.? | (?:a\.?d|c\.?e)\.?$/;
/** Britain and its colonies wrote dual years until they changed calendars. */
const LAST_DUAL_YEAR = 1752;

/** Reads one day, month or year from text that `foldText` has been through. Throws if it could be either of two days. */
export function readDay(text: string, order: DateOrder | undefined, calendar: number | undefined): Day | undefined {
  const named = LEADING_CALENDAR.exec(text) ?? TRAILING_CALENDAR.exec(text);
  const own = named ? calendarNames.get(named[1]!) : undefined;
  const dated = text.replace(named?.[0] ?? "", "");
  const bare = [WEEKDAY, TIME, BCE, CE].reduce((rest, pattern) => rest.replace(pattern, ""), dated);
  const isBce = BCE.test(dated);
  const mayHaveShortYear = isBce || (own ?? calendar ?? GREGORIAN) !== GREGORIAN;

  const day = /[a-z]/.test(bare) ? readWords(bare, mayHaveShortYear) : readNumbers(bare, order, mayHaveShortYear);
  if (!day || (day.calendar !== undefined && own !== undefined && day.calendar !== own)) return undefined;
  return { ...day, year: isBce ? -day.year : day.year, calendar: own ?? day.calendar };
}

function readYear(text: string): Pick<Day, "year" | "dual"> | undefined {
  const [first = "", second] = text.split("/");
  if (second === undefined) return { year: Number(first) };
  const year = Number(first) + 1;
  return first.length > 2 && `${year}`.endsWith(second) ? { year, dual: true } : undefined;
}

function withYear(text: string, month: string | number = 0, day: string | number = 0): Day | undefined {
  const year = readYear(text);
  return year && { ...year, month: Number(month), day: Number(day) };
}

function readNumbers(text: string, order: DateOrder | undefined, mayHaveShortYear: boolean): Day | undefined {
  const match = (pattern: RegExp): string[] | undefined => pattern.exec(text)?.slice(1);

  const yearFirst =
    match(/^(\d{4})(\d\d)(\d\d)$/) ??
    match(/^(\d{1,5})$/) ??
    match(/^(\d{3,4}(?:\/\d{1,4})?)-(\d\d?)(?:-(\d\d?))?$/) ??
    match(/^(\d{3,4})[/. ] ?(\d\d?)[/. ] ?(\d\d?)\.?$/) ??
    (mayHaveShortYear ? match(/^(\d\d?)-(\d\d)(?:-(\d\d))?$/) : undefined) ??
    (order === "YMD" ? match(/^(\d\d?)[-/.](\d\d?)[-/.](\d\d?)$/) : undefined);
  if (yearFirst) return withYear(yearFirst[0]!, yearFirst[1], yearFirst[2]);

  const slashed = match(/^(\d{3,4})\/(\d{1,4})$/);
  if (slashed) {
    const dual = withYear(text);
    if (!dual) return withYear(slashed[0]!, slashed[1]);
    return dual.year <= LAST_DUAL_YEAR ? dual : undefined;
  }

  const monthFirst = match(/^(\d\d?)[-/.](\d{3,4})$/);
  if (monthFirst) return withYear(monthFirst[1]!, monthFirst[0]);

  const yearLast = match(/^(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{1,4}(?:\/\d{1,4})?)$/);
  if (!yearLast) return undefined;
  const first = Number(yearLast[0]);
  const second = Number(yearLast[1]);
  const year = yearLast[2]!;
  // Where only one order makes a date, that is the order, whichever is set.
  if (first > 12 || first === 0 || first === second) return withYear(year, second, first);
  if (second > 12 || second === 0 || order === "MDY") return withYear(year, first, second);
  if (order === "DMY") return withYear(year, second, first);
  const worded = (day: number, month: number): string => `"${day} ${monthName(month)} ${year}"`;
  throw new ToolError(
    `The date "${text}" is ambiguous: it may be ${worded(first, second)} or ${worded(second, first)}. ` +
      "Write the one that is meant. (GRAMPS_DATE_ORDER sets an order for all such dates.)",
  );
}

function monthName(month: number): string {
  return calendars[GREGORIAN]!.months[month - 1]!.split("|")[0]!;
}

function readWords(text: string, mayHaveShortYear: boolean): Day | undefined {
  const tidy = text
    .replace(/(?<=\d)(?:st|nd|rd|th|er)\b/, "")
    .replace(/\b(?:the|of|de) /g, "")
    .replace(/\ban ([ivx]+|\d+)$/, (_, year: string) => `${Number(year) || fromRoman(year)}`);
  const [, before = "", name = "", after = ""] = /^([^a-z]*)([a-z](?:\D*[a-z])?)([^a-z]*)$/.exec(tidy) ?? [];
  const named = monthsByName().get(name.replace(/[^a-z]/g, ""));
  if (!named || /[^\d/., -]/.test(before + after)) return undefined;

  const numbers = (part: string): string[] => part.match(/\d{3,4}\/\d{1,4}(?!\d)|\d+/g) ?? [];
  const all = [...numbers(before), ...numbers(after)];
  const [year, day, ...more] = all[0] && all[0].length > 2 ? all : all.toReversed();
  if (year === undefined || more.length > 0 || !/^\d{0,2}$/.test(day ?? "") || /^\d{6}/.test(year)) return undefined;
  // In "March 15" the number is far likelier a day than the year 15.
  if (day === undefined && Number(year) <= 31 && !mayHaveShortYear && named.calendar === undefined) return undefined;
  const found = withYear(year, named.month, day);
  return found && { ...found, calendar: named.calendar };
}

function fromRoman(numeral: string): number {
  const values = numeral.split("").map((letter) => ({ i: 1, v: 5 })[letter] ?? 10);
  return values.reduce((sum, value, index) => sum + (value < (values[index + 1] ?? 0) ? -value : value), 0);
}

/** The languages in which the name of a Gregorian month is known, beside English. */
const languages = ["de", "fr", "es", "it", "nl", "pt", "sv", "da", "nb"];
let months: Map<string, { month: number; calendar?: number }> | undefined;

function monthsByName(): NonNullable<typeof months> {
  if (months) return months;
  months = new Map();
  const key = (name: string): string => foldText(name).replace(/[^a-z]/g, "");
  for (const language of languages) {
    const style = new Intl.DateTimeFormat(language, { month: "long", timeZone: "UTC" });
    for (let month = 1; month <= 12; month++) months.set(key(style.format(Date.UTC(2000, month - 1))), { month });
  }
  for (const [index, calendar] of calendars.entries()) {
    const implied = calendar.months === calendars[GREGORIAN]!.months ? undefined : index;
    for (const [month, names] of calendar.months.entries()) {
      for (const name of names.split("|")) months.set(key(name), { month: month + 1, calendar: implied });
    }
  }
  return months;
}
