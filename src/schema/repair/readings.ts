import { digitsOf, isNumeralText, isUnsafe, keepsDigits, mapNumerals, toNumeral } from "../../core/numerals.ts";
import { SEND_QUOTED } from "../numbers.ts";
import { parseJson, typeOf } from "../values.ts";

/** The kind of change that a repair made, such as reading the text `"5"` as a number. */
export type RepairKind =
  | "text-to-number"
  | "text-to-boolean"
  | "text-to-json"
  | "integer-to-text"
  | "enum-case"
  | "wrapped-in-array"
  | "dropped-null"
  | "dropped-empty"
  | "renamed-key";

/** Another way to read a value, or a `hint` that says why the obvious way is not safe. */
type Interpretation = { readonly kind: RepairKind; readonly value: unknown } | { readonly hint: string };

/** The types and constants that one part of a schema accepts. */
interface Expected {
  readonly takes: (type: string) => boolean;
  readonly constants: readonly unknown[];
  /** Whether a number above 2^53 may be read as an exact `Numeral`. */
  readonly numerals: boolean;
}

export const INEXACT = "That numeral cannot be held exactly as a number.";

/** What a scalar could have been meant as. */
export function readings(value: unknown, { takes, constants, numerals }: Expected): Interpretation[] {
  if (typeOf(value) === "number" && takes("string")) {
    if (Number.isSafeInteger(value)) return [{ kind: "integer-to-text", value: String(value) }];
    // Even when every digit is known, a client may have rounded the number before it sent them.
    const isLarge = isUnsafe(Number(digitsOf(value) ?? value));
    return [{ hint: isLarge ? SEND_QUOTED : "A fraction has many spellings: send it quoted, as a string." }];
  }
  if (typeof value !== "string") return [];

  const lower = value.toLowerCase();
  const matches = new Set(
    constants.filter((constant) => typeof constant === "string" && constant.toLowerCase() === lower),
  );
  const found: Interpretation[] =
    matches.size === 1 && !matches.has(value) ? [{ kind: "enum-case", value: [...matches][0] }] : [];
  if (takes("boolean") && (lower === "true" || lower === "false")) {
    found.push({ kind: "text-to-boolean", value: lower === "true" });
  } else if (takes("number") && isNumeralText(value)) {
    found.push(readNumeral(value, numerals));
  } else if (/^\s*[[{]/.test(value) && (takes("object") || takes("array"))) {
    const reading = readJson(value, numerals);
    if ("hint" in reading || takes(typeOf(reading.value))) found.push(reading);
  }
  return found;
}

function readNumeral(text: string, numerals: boolean): Interpretation {
  const number = Number(text);
  if (!isUnsafe(number)) return keepsDigits(text) ? { kind: "text-to-number", value: number } : { hint: INEXACT };
  return numerals && Number.isFinite(number) ? { kind: "text-to-number", value: toNumeral(text) } : { hint: INEXACT };
}

function readJson(text: string, numerals: boolean): Interpretation {
  const value = parseJson(text);
  if (value === undefined)
    return { hint: "It looks like JSON text, but does not parse or repeats a key: send the value itself." };
  const isPlain = numerals || mapNumerals(value, Number) === value;
  return isPlain ? { kind: "text-to-json", value } : { hint: "The JSON text holds a number that would lose digits." };
}

/** Whether a value may be wrapped in a list. A blank may not, nor may text that looks like a list, even a broken one. */
export function mayWrap(value: unknown): boolean {
  if (typeof value !== "string") return value !== null && value !== undefined && !Array.isArray(value);
  const text = value.trim();
  return (
    text !== "" && !(text.startsWith("[") && (text.endsWith("]") || /^\[\s*(["'{[]|-?[\d.]+\s*(,|$)|$)/.test(text)))
  );
}

/** Whether text has a space or a separator inside it, so that it may be several items. */
export function mayBeSeveral(value: unknown): boolean {
  return typeof value === "string" && /[\s,;|、，；،]/.test(value.trim());
}
