import type { JsonSchema } from "../core/json.ts";
import {
  digitsOf,
  hasInexactNumber,
  isContainer,
  isIntegerText,
  isUnsafe,
  keepsDigits,
  toNumeral,
} from "../core/numerals.ts";
import { mapValues } from "./bundle.ts";
import type { Issue } from "./checker.ts";
import { MAX_ISSUES } from "./explain.ts";
import { branches, childOf, constantsOf, resolverFor, typesOf } from "./tree.ts";
import type { Path } from "./values.ts";

type NumberResult = { readonly value: unknown; readonly problem?: undefined } | { readonly problem: string };

export const SEND_QUOTED = "A number above 2^53 may already have lost digits: send it quoted, as a string.";
const TOO_LONG = `Above ${Number.MAX_SAFE_INTEGER}, a number cannot be held exactly here.`;
const OUT_OF_RANGE = "That number is too large or too small to be held.";

/**
 * Reads the numbers of a value without rounding an integer. One above 2^53 becomes a bigint where the schema takes such
 * an integer, and is an issue elsewhere. Arguments that are `relayed` to another server keep all their digits.
 */
export function readExactNumbers(
  root: JsonSchema,
  given: unknown,
  relayed: boolean,
): { value: unknown; issues: Issue[] } {
  const issues: Issue[] = [];
  // Another server's schema does not decide how a number is read.
  const value = mapInexact(relayed ? {} : root, given, (number, schemas, path) => {
    const digits = digitsOf(number);
    const reading = readNumber(digits ?? knownDigits(number as number), schemas, relayed);
    if (reading.problem === undefined) return reading.value;
    if (issues.length <= MAX_ISSUES) issues.push({ path, message: reading.problem });
    // The call is refused, and the check goes on only to find its other faults.
    return Number(digits ?? number);
  });
  return { value, issues };
}

/** Replaces each `Numeral`, bigint and number above 2^53. `replace` also gets the schemas that may apply to it. */
function mapInexact(
  root: JsonSchema,
  given: unknown,
  replace: (number: unknown, schemas: readonly JsonSchema[], path: Path) => unknown,
): unknown {
  const resolve = resolverFor(root);
  function visit(value: unknown, heads: readonly unknown[], path: Path): unknown {
    if (!hasInexactNumber(value)) return value;
    const schemas = branches(root, heads, resolve);
    if (!isContainer(value)) return replace(value, schemas, path);
    const visitPart = (part: unknown, step: string | number): unknown => {
      const children = schemas.map((parent) => childOf(parent, step));
      return visit(part, children, [...path, step]);
    };
    return Array.isArray(value) ? value.map(visitPart) : mapValues(value as Record<string, unknown>, visitPart);
  }
  return visit(given, [root], []);
}

/**
 * A large double comes from another parser, such as a host app's, which may have rounded it. Its digits are trusted
 * only if it is short and larger than any 64-bit id, such as 6.02e23.
 */
function knownDigits(number: number): string | undefined {
  const isShort = Number(number.toPrecision(15)) === number;
  return Math.abs(number) > 2 ** 65 && isShort ? number.toExponential() : undefined;
}

function readNumber(digits: string | undefined, schemas: readonly JsonSchema[], relayed: boolean): NumberResult {
  if (digits === undefined) return { problem: SEND_QUOTED };
  const number = Number(digits);
  if (!Number.isFinite(number) || (number === 0 && !keepsDigits(digits))) return { problem: OUT_OF_RANGE };
  const integer = isUnsafe(number) && isIntegerText(digits) ? BigInt(digits) : undefined;
  if (relayed) return { value: integer ?? (keepsDigits(digits) ? number : comparableNumeral(digits)) };
  // A long fraction is read as every JSON parser reads it.
  if (!isUnsafe(number)) return { value: number };

  const types = schemas.flatMap(typesOf);
  if (integer !== undefined && schemas.some((schema) => takesInteger(schema, integer))) {
    return mayBeRounded(digits) && types.includes("string") ? { problem: SEND_QUOTED } : { value: integer };
  }
  const takesDouble = types.length === 0 || types.includes("number");
  const isExact = keepsDigits(digits) && (integer === undefined || BigInt(number) === integer);
  if (takesDouble && isExact) return { value: number };
  if (types.length === 0 || types.includes("string")) return { problem: SEND_QUOTED };
  const isMisspelt = integer === undefined && !takesDouble;
  return { problem: isMisspelt ? "Write an integer in full, with no fraction or exponent." : TOO_LONG };
}

/** Whether these are the very digits that a JavaScript client writes after it has rounded a neighbouring integer. */
function mayBeRounded(digits: string): boolean {
  return isIntegerText(digits) && isUnsafe(Number(digits)) && String(Number(digits)) === digits;
}

/** Returns an issue for each number that a client may have rounded, where the schema asks for an integer. */
export function findRoundedIntegers(root: JsonSchema, given: unknown): Issue[] {
  const issues: Issue[] = [];
  mapInexact(root, given, (number, schemas, path) => {
    const types = schemas.flatMap(typesOf);
    const isInteger = types.includes("integer") && !types.includes("number");
    if (isInteger && mayBeRounded(digitsOf(number) ?? "")) issues.push({ path, message: SEND_QUOTED });
  });
  return issues.slice(0, MAX_ISSUES + 1);
}

/** The validator sees only the nearest double, so bounds are compared here, and constraints on exact digits refuse. */
function takesInteger(schema: JsonSchema, integer: bigint): boolean {
  if (!typesOf(schema).includes("integer") || constantsOf(schema) || "multipleOf" in schema) return false;
  const bound = (keyword: string, none: number): number =>
    typeof schema[keyword] === "number" ? schema[keyword] : none;
  return (
    integer >= bound("minimum", -Infinity) &&
    integer > bound("exclusiveMinimum", -Infinity) &&
    integer <= bound("maximum", Infinity) &&
    integer < bound("exclusiveMaximum", Infinity)
  );
}

/** Middleware may compare an argument with a limit, which would always be false for a plain object. */
function comparableNumeral(digits: string): unknown {
  return Object.defineProperties(toNumeral(digits), {
    valueOf: { value: () => Number(digits) },
    toString: { value: () => digits },
  });
}
