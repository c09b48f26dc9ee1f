// JSON's numerals can have any number of digits, and `JSON.parse` rounds each to a double. On Node 20 a reviver cannot
// see the digits, and a replacer cannot write them. So a numeral that a double may change travels as a `Numeral`. That
// is plain JSON, which can be stored, digested and copied like the rest of a message.

/**
 * The key starts with a noncharacter, which Unicode reserves for a program's internal use and which interoperable JSON
 * (RFC 7493) never holds. So a user's data is not mistaken for a `Numeral`. Code inside the sandbox repeats this key.
 */
const KEY = "\ufdd0numeral";

/** A number, as it was written. */
export interface Numeral {
  readonly [KEY]: string;
}

/** JSON's grammar for a number, which allows no blanks, plus sign, leading zeros or other bases. */
const NUMERAL = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
/** A double holds any numeral that has at most 15 digits and no exponent. */
const LONG_NUMERAL = /(?:^|[:,[])\s*-?\d(?:[\d.]{15}|[\d.]*[eE])/;
/** Escapes and quotes show where the strings are. One pattern for a whole string would overflow on a long one. */
const TOKEN = /\\.|[":]|-?\d[\d.eE+-]*/g;
const WRITTEN = /\{\s*"\ufdd0numeral":\s*"(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)"\s*\}/g;

export function toNumeral(text: string): Numeral {
  return { [KEY]: text };
}

export function isNumeralText(text: string): boolean {
  return NUMERAL.test(text);
}

/** Returns the digits of a `Numeral` or a bigint, or undefined for any other value. */
export function digitsOf(value: unknown): string | undefined {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return undefined;
  const text = (value as Partial<Numeral>)[KEY];
  return typeof text === "string" && NUMERAL.test(text) && Object.keys(value).length === 1 ? text : undefined;
}

/** Whether a number is too large to be sure of its last digits. */
export function isUnsafe(number: number): boolean {
  return Math.abs(number) > Number.MAX_SAFE_INTEGER;
}

/** Whether the double that is nearest to a numeral prints with the same significant digits. */
export function keepsDigits(text: string): boolean {
  const number = Number(text);
  const printed = String(number);
  return printed === text || (Number.isFinite(number) && magnitudeOf(printed) === magnitudeOf(text));
}

/** Returns a numeral's significant digits and scale, which are the same however the number is written. */
function magnitudeOf(text: string): string {
  const [, whole = "", fraction = "", exponent = "0"] = NUMERAL.exec(text) ?? [];
  const all = whole + fraction;
  const first = all.search(/[1-9]/);
  if (first === -1) return "0";
  let end = all.length;
  while (all[end - 1] === "0") end--;
  return `${all.slice(first, end)}e${whole.length - first + Number(exponent)}`;
}

/** Whether JSON text may hold a numeral that `JSON.parse` would change. It is quick, and false for most texts. */
export function mayLoseDigits(json: string): boolean {
  return LONG_NUMERAL.test(json);
}

/** Parses JSON, and reads a number above 2^53, or with more digits than a double holds, as a `Numeral`. */
export function parseExact(json: string): unknown {
  const value: unknown = JSON.parse(json);
  if (!mayLoseDigits(json)) return value;
  const marked = replaceTokens(json, (token) => {
    const isPlain = token === ":" || (!isUnsafe(Number(token)) && keepsDigits(token));
    return isPlain ? token : JSON.stringify(toNumeral(token));
  });
  return marked.length === json.length ? value : JSON.parse(marked);
}

/** Whether an object in valid JSON text has one key twice, so that parsing it loses a value. */
export function repeatsKey(json: string): boolean {
  let unmatched = 0;
  replaceTokens(json, (token) => {
    if (token === ":") unmatched++;
    return token;
  });
  JSON.parse(json, (_key, value: unknown) => {
    if (typeof value === "object" && value !== null && !Array.isArray(value)) unmatched -= Object.keys(value).length;
    return value;
  });
  return unmatched > 0;
}

/** Replaces each numeral and each colon that is outside the strings of valid JSON text. */
function replaceTokens(json: string, replace: (token: string) => string): string {
  let isInString = false;
  return json.replace(TOKEN, (token) => {
    if (token !== '"') return isInString ? token : replace(token);
    isInString = !isInString;
    return token;
  });
}

/** Rewrites each `Numeral` in the output of `JSON.stringify` as a bare number. */
export function withBareNumerals(json: string): string {
  return json.includes(KEY) ? json.replace(WRITTEN, "$1") : json;
}

/** Writes JSON, with each `Numeral` or bigint as a bare number. Undefined is written as null. */
export function stringifyExact(value: unknown, indent?: number): string {
  const replacer = (_key: string, part: unknown): unknown =>
    typeof part === "bigint" ? toNumeral(String(part)) : part;
  return withBareNumerals(JSON.stringify(value, replacer, indent) ?? "null");
}

/** Replaces each `Numeral` and each bigint in a JSON value. The parts that have none are shared with `value`. */
export function mapNumerals(value: unknown, replace: (digits: string) => unknown): unknown {
  const digits = digitsOf(value);
  if (digits !== undefined) return replace(digits);
  if (typeof value !== "object" || value === null) return value;
  const parts = value as Record<string, unknown>;
  let copy: Record<string, unknown> | undefined;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const part = parts[key];
    if (typeof part !== "object" && typeof part !== "bigint") continue;
    const replaced = mapNumerals(part, replace);
    if (replaced === part) continue;
    // A spread makes `__proto__` an own key of the copy, so the assignment sets data.
    copy ??= (Array.isArray(value) ? [...(value as unknown[])] : { ...parts }) as Record<string, unknown>;
    copy[key] = replaced;
  }
  return copy ?? value;
}

/** Whether a numeral has neither a fraction nor an exponent. */
export function isIntegerText(text: string): boolean {
  return /^-?\d+$/.test(text);
}

/** Converts digits to a bigint if they are an integer above 2^53, and otherwise to the nearest double. */
export function toNative(digits: string): bigint | number {
  return isIntegerText(digits) && isUnsafe(Number(digits)) ? BigInt(digits) : Number(digits);
}

/**
 * Replaces each `Numeral` with a double, for a validator that knows only doubles. Numerals that differ stay different,
 * so that a list of neighbouring ids still has unique items.
 */
export function approximate(value: unknown): unknown {
  let doubles: Map<string, number> | undefined;
  let taken: Set<number> | undefined;
  return mapNumerals(value, (digits) => {
    doubles ??= new Map();
    taken ??= new Set();
    const known = doubles.get(digits);
    if (known !== undefined) return known;
    const nearest = Math.max(-Number.MAX_VALUE, Math.min(Number(digits), Number.MAX_VALUE));
    const isTaken = isUnsafe(nearest) && taken.has(nearest);
    const double = isTaken ? nearest * (1 - doubles.size * Number.EPSILON) : nearest;
    doubles.set(digits, double);
    taken.add(double);
    return double;
  });
}

/** Whether a value is a JSON object or a list. An exact numeral is neither. */
export function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null && digitsOf(value) === undefined;
}

/** Whether a value holds a `Numeral`, a bigint or a number above 2^53, at any depth. */
export function hasInexactNumber(value: unknown): boolean {
  if (typeof value === "number") return isUnsafe(value);
  if (typeof value !== "object" || value === null) return typeof value === "bigint";
  if (Array.isArray(value)) return value.some(hasInexactNumber);
  for (const key in value) if (hasInexactNumber((value as Record<string, unknown>)[key])) return true;
  return digitsOf(value) !== undefined;
}
