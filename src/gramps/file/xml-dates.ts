import type { Data } from "../data.ts";
import { calendars, JULIAN } from "../dates/calendars.ts";
import { modifiers, newYears, qualities } from "../dates/date.ts";
import type { Day } from "../dates/day.ts";
import { sortValue } from "../dates/parse.ts";
import { joined } from "../wording.ts";
import { NO_DATE } from "./contents.ts";
import type { Element } from "./xml-element.ts";

/** The elements of a date, each with the attributes that hold its days. */
const dayAttributes = new Map([
  ["dateval", ["val"]],
  ["daterange", ["start", "stop"]],
  ["datespan", ["start", "stop"]],
  ["datestr", ["val"]],
]);

/** The modifiers by the name of a date's element, or by the `type` of a single date. */
const modifierNumbers = new Map([
  ...(["before", "after", "about", "from", "to"] as const).map((name) => [name, modifiers[name]] as const),
  ["dateval", modifiers.none],
  ["daterange", modifiers.range],
  ["datespan", modifiers.span],
]);

/** Returns the date among an element's children. One that cannot be understood is kept as text, and is never guessed. */
export function dateIn(parent: Element): Data {
  const element = parent.children.find(({ name }) => dayAttributes.has(name));
  if (!element) return NO_DATE;
  const isDual = element.flag("dualdated");
  const modifier = modifierNumbers.get(element.get("type", element.name));
  const quality = qualities.indexOf(element.get("quality"));
  const stated = calendars.findIndex(({ name }) => name === element.get("cformat", "Gregorian"));
  const newyear = readNewYear(element.get("newyear", "0"));
  const texts = dayAttributes.get(element.name)!.map((name) => element.get(name));
  const days = texts.map(readDay).filter((day) => day !== undefined);
  if (modifier === undefined || quality < 0 || stated < 0 || newyear === undefined || days.length < texts.length) {
    const text = joined(" ", element.get("quality"), element.get("type"), texts.join(" – "), element.get("cformat"));
    return { ...NO_DATE, modifier: modifiers.text, text };
  }

  // Gramps takes every date with a dual year to be Julian.
  const calendar = isDual ? JULIAN : stated;
  const first = days[0]!;
  return {
    calendar,
    dateval: days.flatMap(({ day, month, year }) => [day, month, year, isDual]),
    format: null,
    modifier,
    newyear,
    quality,
    sortval: first.day || first.month || first.year ? sortValue(first, { calendar, newyear }) : 0,
    text: "",
    year: first.year,
  };
}

/** Reads `1850-03-15`, `1850-03`, `1850`, `-044`, or `????-03-15` for an unknown year. */
function readDay(text: string): Day | undefined {
  const match = /^(-?\d{1,5}|\?*)(?:-(0?\d|1[0-3]|\?\?)(?:-([0-2]?\d|3[01]|\?\?))?)?$/.exec(text.trim());
  return match ? { year: Number(match[1]) || 0, month: Number(match[2]) || 0, day: Number(match[3]) || 0 } : undefined;
}

/** Reads a name such as `Mar25`, Gramps' number for it, or a month and day such as `12-25`. */
function readNewYear(text: string): number | number[] | undefined {
  if (/^\d\d?-\d\d?$/.test(text)) return text.split("-").map(Number);
  const index = newYears.findIndex(({ name }, number) => text === name || text === `${number}`);
  return index < 0 ? undefined : index;
}
