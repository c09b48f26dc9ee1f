import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { calendars, daysIn } from "../../src/gramps/dates/calendars.ts";
import { formatDate, toGregorian } from "../../src/gramps/dates/date.ts";
import { parseDate } from "../../src/gramps/dates/parse.ts";
import { hasSharedData, sharedJson } from "../support/shared.ts";
import { connect } from "./support/tree.ts";

/** How a text is read: as Gramps would show the date, or "text". */
function reading(text, order?) {
  try {
    const { date } = parseDate(text, order);
    return date.modifier === 6 ? "text" : formatDate(date);
  } catch (error) {
    return /ambiguous/.test(error.message) ? "ambiguous" : error;
  }
}

test.each([
  [
    "1850-03-15",
    "1850-03-15|1850/03/15|15/3/1850|3/15/1850|15.3.1850|15-Mar-1850|March 15th, 1850|15 März 1850|15 de marzo de 1850|1850 March 15|Friday, 15 March 1850|1850-03-15T10:30:00Z",
  ],
  ["1850-03", "March 1850|3/1850|1850/3|1850 Mar"],
  ["about 1850", "ca. 1850|c1850|~1850|ABT 1850|approximately 1850"],
  ["before 1900-01-01", "before 1900/01/01|BEF 1 JAN 1900|<1900-01-01"],
  ["calculated 1850", "CAL 1850|INT 1850 (from the census)"],
  ["estimated after 1850", "est aft 1850|after estimated 1850"],
  ["between 1850 and 1860", "1850-1860|1850 – 1860|1850-60|btw 1850 & 1860"],
  ["between 1850-03-01 and 1850-03-15", "between 1 and 15 Mar 1850|1-15 March 1850"],
  ["between 1850-03 and 1850-06", "between Mar and Jun 1850"],
  ["from 1900-01-01 to 1950-12-31", "from 1900/01/01 to 1950/12/31|1 Jan 1900 to 31 Dec 1950"],
  ["from 1850", "since 1850|1850-|from 1850 to present"],
  ["to 1860", "until 1860|TO 1860"],
  ["1731/2-02-11 (Julian)", "11 Feb 1731/32|11 Feb 1731/1732|Feb 11, 1731/2"],
  ["1699/700-02-29 (Julian)", "29 Feb 1699/00"],
  ["about 1700-03-15 (Julian)", "ABT @#DJULIAN@ 15 MAR 1700|abt JULIAN 15 MAR 1700|about 15 Mar 1700 O.S."],
  ["5610-01-01 (Hebrew)", "1 Tishri 5610|@#DHEBREW@ 1 TSH 5610"],
  ["8-02-18 (French Republican)", "18 Brumaire an VIII|@#DFRENCH R@ 18 BRUM 8"],
  ["1300-03-12 (Islamic)", "12 Rabi`al-Awwal 1300|12 Rabi I 1300"],
  ["between 100 B.C.E. and 50 B.C.E.", "between 100 and 50 BC|100 bce - 50 bce"],
  ["800", "AD 800|800 CE"],
  ["ambiguous", "3/4/1850|3.4.1850|3-4-1850|abt 3/4/1850|between 1/2/1850 and 1860"],
  [
    "text",
    "March 15|3/4|31 Feb 1850|29 Feb 1900|1850-13-01|30 Elul 5610|Spring 1850|1850 or 1851|1850/1851|11 Feb 1731/5|1850 (Mayan)|1 Tishri 5610 (Julian)|FROM @#DJULIAN@ 1700 TO 1760",
  ],
])("these are read as %s", (expected, inputs) => {
  const texts = inputs.split("|");
  expect(Object.fromEntries(texts.map((text) => [text, reading(text)]))).toEqual(
    Object.fromEntries(texts.map((text) => [text, expected])),
  );
});

test("an order settles only what is ambiguous", () => {
  expect(["DMY", "MDY", "YMD"].map((order) => reading("3/4/1850", order))).toEqual([
    "1850-04-03",
    "1850-03-04",
    "ambiguous",
  ]);
  expect(reading("15/3/1850", "MDY")).toBe("1850-03-15");
});

test("a date that is read but doubtful comes with a warning", () => {
  expect(parseDate("between 1860 and 1850").warning).toMatch(/ends before it starts/);
  expect(parseDate("between 15 and 1 Mar 1850").warning).toMatch(/ends before it starts/);
  expect(parseDate("15 March 50").warning).toMatch(/first century/);
  expect(parseDate("from Jun 1850 to 1850").warning).toBeUndefined();
});

test("Gregorian, Hebrew and Islamic sort values agree with JavaScript's own calendars", () => {
  // ICU 75 starts some Hebrew years, such as 4545 and 5807, on the wrong day. ICU 78 has them right.
  const hebrew = Number.parseInt(process.versions.icu) >= 78 ? [[2, "hebrew"]] : [];
  const styles = [...hebrew, [5, "islamic-civil"]].map(([index, calendar]: any) => ({
    ours: calendars[index],
    format: new Intl.DateTimeFormat("en", { calendar, timeZone: "UTC", year: "numeric", day: "numeric" }),
  }));
  const agrees = fc.property(fc.integer({ min: 2_000_000, max: 2_470_000 }), (dayNumber) => {
    expect(calendars[0].dayNumber(...toGregorian(dayNumber))).toBe(dayNumber);
    for (const { ours, format } of styles) {
      const parts = Object.fromEntries(
        format.formatToParts((dayNumber - 2_440_588) * 864e5).map(({ type, value }) => [type, Number(value)]),
      );
      expect(ours.months.map((_, month) => ours.dayNumber(parts.year, month + 1, parts.day))).toContain(dayNumber);
    }
  });
  fc.assert(agrees, { seed: 6, numRuns: 500 });
});

test("any date that is shown reads back as itself", () => {
  const number = (min, max) => fc.integer({ min, max });
  const day = fc.tuple(number(0, 31), number(0, 13), number(100, 2100));
  const readsBack = fc.property(
    number(0, 6),
    fc.constantFrom(0, 1, 2, 3, 4, 5, 7, 8),
    number(0, 2),
    day,
    day,
    (calendar, modifier, quality, ...days) => {
      const ends = days.slice(0, modifier === 4 || modifier === 5 ? 2 : 1);
      const { months } = calendars[calendar];
      fc.pre(ends.every(([d, m, y]) => m <= months.length && d <= daysIn(calendars[calendar], y, m || 1)));
      const date = { calendar, modifier, quality, dateval: ends.flatMap((end) => [...end, false]) };
      for (const style of ["iso", "words"] as const)
        expect(parseDate(formatDate(date, style)).date).toMatchObject(date);
    },
  );
  fc.assert(readsBack, { seed: 6, numRuns: 1000 });
});

test("any text gives a date that Gramps can show, or is ambiguous", () => {
  const unit = fc.constantFrom(
    ..."0 1 13 31 1850 / - . ( ) Mar Adar BC from to and between est q (j) an constructor".split(" "),
    " ",
    " ",
  );
  const isSound = fc.property(fc.string({ unit }), (text) => {
    if (reading(text) === "ambiguous") return;
    const { dateval, modifier, sortval } = parseDate(text).date;
    expect(dateval).toHaveLength(modifier === 4 || modifier === 5 ? 8 : 4);
    expect([sortval, ...dateval].every((part) => typeof part === "boolean" || Number.isSafeInteger(part))).toBe(true);
  });
  fc.assert(isSound, { seed: 6, numRuns: 3000 });
});

test("parse_date gives the Gramps date as structured content, and needs no connection", async () => {
  const { api, call, refused } = await connect({ url: "" });
  expect(await call("parse_date", { text: "3/4/1850", date_order: "DayMonthYear" })).toMatchObject({
    text: expect.stringMatching(/^Read as 3 April 1850/),
    structuredContent: {
      reading: expect.stringMatching(/^Read as 3 April 1850/),
      date: { dateval: [3, 4, 1850, false], sortval: 2_396_851, modifier: 0 },
    },
  });
  expect((await call("parse_date", { text: "harvest time" })).text).toMatch(/kept as text/);
  expect(await refused("parse_date", { text: "3/4/1850" })).toMatch(/"3 April 1850" or "4 March 1850"/);
  expect(api.requests).toEqual([]);
  const american = await connect({ env: { GRAMPS_DATE_ORDER: "mdy" } });
  expect(await american.ok("create_event", { type: "Will", date: "3/4/1850" })).toMatch("1850-03-04");
});

describe.skipIf(!hasSharedData)("beside Gramps' own parser", () => {
  const cases = hasSharedData ? sharedJson("gramps/dates.json") : [];
  const misread = ["3/4", "March 15", "before 1900/01/01", "between 1 and 15 Mar 1850", "11 Feb 1731/5"];

  test("what it reads rightly is read, sorted and shown alike", () => {
    const right = cases.filter(({ parsed, input }) => parsed && !misread.includes(input));
    expect(right).toHaveLength(178);
    for (const { input, date, display } of right) {
      const { year: _, text: __, ...expected } = date;
      expect.soft(parseDate(input, "MDY").date, input).toMatchObject(expected);
      expect.soft(formatDate(date), input).toBe(display);
    }
  });

  test("what it finds impossible stays text", () => {
    const impossible = cases.filter(({ group, parsed }) => group === "invalid" && !parsed);
    expect(new Set(impossible.map(({ input }) => reading(input)))).toEqual(new Set(["text"]));
  });
});
