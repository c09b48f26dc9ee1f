interface Calendar {
  readonly name: string;
  /** Other ways to name it in a date, in lower case. A single letter counts only in brackets. */
  readonly aliases: readonly string[];
  /** Each month's name, then its other spellings after `|`. */
  readonly months: readonly string[];
  /** The Julian day number of a day. As in Gramps, year -1 is 1 BCE. */
  readonly dayNumber: (year: number, month: number, day: number) => number;
}

const { floor, ceil } = Math;

/** Days since a fixed 1 March, with a leap day in every fourth year. */
function romanDays(year: number, month: number, day: number): { days: number; years: number } {
  const years = year + (year < 0 ? 4801 : 4800) - (month < 3 ? 1 : 0);
  return { years, days: day + floor((153 * ((month + 9) % 12) + 2) / 5) + 365 * years + floor(years / 4) };
}

function julian(year: number, month: number, day: number): number {
  return romanDays(year, month, day).days - 32_083;
}

function gregorian(year: number, month: number, day: number): number {
  const { days, years } = romanDays(year, month, day);
  return days - floor(years / 100) + floor(years / 400) - 32_045;
}

/** Sweden was a day ahead of the Julian calendar from 1700 to 1712, and turned Gregorian in 1753. */
function swedish(year: number, month: number, day: number): number {
  const when = year * 100 + month;
  if (when >= 1753_03) return gregorian(year, month, day);
  return julian(year, month, day) - (when >= 1700_03 && when <= 1712_02 ? 1 : 0);
}

function hebrewNewYear(year: number): number {
  const elapsed = (to: number): number => {
    const months = floor((235 * to - 234) / 19);
    const days = 29 * months + floor((12_084 + 13_753 * months) / 25_920);
    return (3 * (days + 1)) % 7 < 3 ? days + 1 : days;
  };
  const start = elapsed(year);
  const delay = elapsed(year + 1) - start === 356 ? 2 : start - elapsed(year - 1) === 382 ? 1 : 0;
  return 347_998 + start + delay;
}

/** Months count from Tishri. In a common year, 6 and 7 are both Adar. */
function hebrew(year: number, month: number, day: number): number {
  const start = hebrewNewYear(year);
  const length = hebrewNewYear(year + 1) - start;
  const heshvan = length % 10 === 5 ? 30 : 29;
  const kislev = length % 10 === 3 ? 29 : 30;
  const adar = length > 355 ? 30 : 0;
  const lengths = [30, heshvan, kislev, 29, 30, adar, 29, 30, 29, 30, 29, 30];
  return lengths.slice(0, month - 1).reduce((sum, days) => sum + days, start) + day - 1;
}

function french(year: number, month: number, day: number): number {
  return 2_375_474 + floor((year * 1461) / 4) + (month - 1) * 30 + day;
}

/** This is the arithmetic Persian calendar, with its cycle of 2,820 years. */
function persian(year: number, month: number, day: number): number {
  const cycles = floor((year - 474) / 2820);
  const inCycle = year - cycles * 2820;
  const beforeYear = cycles * 1_029_983 + (inCycle - 1) * 365 + floor((inCycle * 682 - 110) / 2816);
  return 1_948_320 + beforeYear + (month - 1) * 30 + Math.min(month - 1, 6) + day;
}

/** This is the tabular Islamic calendar. */
function islamic(year: number, month: number, day: number): number {
  return 1_948_439 + (year - 1) * 354 + floor((3 + 11 * year) / 30) + ceil(29.5 * (month - 1)) + day;
}

const names = (list: string): string[] => list.split(/,\s+/);

const roman = names(`January|jan, February|feb, March|mar, April|apr, May, June|jun, July|jul, August|aug,
  September|sep|sept, October|oct, November|nov, December|dec`);

/** In the order of Gramps' numbers for them. The short spellings are GEDCOM's. */
export const calendars: readonly Calendar[] = [
  { name: "Gregorian", aliases: ["g", "n.s.", "new style"], months: roman, dayNumber: gregorian },
  { name: "Julian", aliases: ["j", "o.s.", "old style"], months: roman, dayNumber: julian },
  {
    name: "Hebrew",
    aliases: ["h"],
    months: names(`Tishri|tsh|tishrei, Heshvan|csh|cheshvan, Kislev|ksl, Tevet|tvt, Shevat|shv, AdarI|adr|adar,
      AdarII|ads, Nisan|nsn, Iyyar|iyr|iyar, Sivan|svn, Tammuz|tmz, Av|aav, Elul|ell`),
    dayNumber: hebrew,
  },
  {
    name: "French Republican",
    aliases: ["f", "french r", "french_r", "french"],
    months: names(`Vendémiaire|vend, Brumaire|brum, Frimaire|frim, Nivôse|nivo, Pluviôse|pluv, Ventôse|vent,
      Germinal|germ, Floréal|flor, Prairial|prai, Messidor|mess, Thermidor|ther, Fructidor|fruc, Extra|comp`),
    dayNumber: french,
  },
  {
    name: "Persian",
    aliases: ["p"],
    months: names("Farvardin, Ordibehesht, Khordad, Tir, Mordad, Shahrivar, Mehr, Aban, Azar, Dey, Bahman, Esfand"),
    dayNumber: persian,
  },
  {
    name: "Islamic",
    aliases: ["i"],
    months: names(`Muharram, Safar, Rabi al-Awwal|rabi i, Rabi ath-Thani|rabi ii, Jumada l-Ula|jumada i,
      Jumada t-Tania|jumada ii, Rajab, Shaban, Ramadan, Shawwal, Dhu l-Qada, Dhu l-Hijja`),
    dayNumber: islamic,
  },
  { name: "Swedish", aliases: ["s"], months: roman, dayNumber: swedish },
];

export const GREGORIAN = 0;
export const JULIAN = 1;

export function daysIn(calendar: Calendar, year: number, month: number): number {
  const { months, dayNumber } = calendar;
  const next = month < months.length ? dayNumber(year, month + 1, 1) : dayNumber(year + 1 || 1, 1, 1);
  // A month of no days is the first Adar of a common year, which stands for the second.
  return next - dayNumber(year, month, 1) || daysIn(calendar, year, month + 1);
}
