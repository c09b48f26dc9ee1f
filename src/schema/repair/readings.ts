import { hasNumber, isRounded, parseJson, typeOf } from "../values.ts";

/** What a repair did at one place. */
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

/** Another way to read a value; or, with `hint`, why the obvious one is not safe. */
export type Reading = { readonly kind: RepairKind; readonly value: unknown } | { readonly hint: string };

/** What a scalar could have been meant as, given the types and constants that its place takes. */
export function readings(value: unknown, takes: (type: string) => boolean, constants: readonly unknown[]): Reading[] {
  if (typeof value === "number" && takes("string")) {
    if (Number.isSafeInteger(value)) return [{ kind: "integer-to-text", value: String(value) }];
    const why = isRounded(value) ? "A number above 2^53 may already have lost digits" : "A fraction has many spellings";
    return [{ hint: `${why}: send it quoted, as a string.` }];
  }
  if (typeof value !== "string") return [];

  const lower = value.toLowerCase();
  const matches = new Set(
    constants.filter((constant) => typeof constant === "string" && constant.toLowerCase() === lower),
  );
  const found: Reading[] =
    matches.size === 1 && !matches.has(value) ? [{ kind: "enum-case", value: [...matches][0] }] : [];
  if (takes("boolean") && (lower === "true" || lower === "false")) {
    found.push({ kind: "text-to-boolean", value: lower === "true" });
  } else if (takes("number") && numeral.test(value)) {
    const number = Number(value);
    const exact = !isRounded(number) && digits(String(number)) === digits(value);
    found.push(
      exact ? { kind: "text-to-number", value: number } : { hint: "That numeral cannot be held exactly as a number." },
    );
  } else if (/^\s*[[{]/.test(value) && (takes("object") || takes("array"))) {
    const parsed = parseJson(value);
    if (parsed === undefined)
      found.push({ hint: "It looks like JSON text, but does not parse: send the value itself." });
    else if (hasNumber(parsed, isRounded))
      found.push({ hint: "The JSON text holds a number above 2^53, which would lose digits." });
    else if (takes(typeOf(parsed))) found.push({ kind: "text-to-json", value: parsed });
  }
  return found;
}

/** JSON's own grammar: no blanks, plus sign, leading zeros or other bases. */
const numeral = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** A numeral's significant digits and scale, which are the same for all spellings of one magnitude. */
function digits(text: string): string {
  const [, whole = "", fraction = "", exponent = "0"] = numeral.exec(text) ?? [];
  const all = whole + fraction;
  const first = all.search(/[1-9]/);
  if (first === -1) return "0";
  let end = all.length;
  while (all[end - 1] === "0") end--;
  return `${all.slice(first, end)}e${whole.length - first + Number(exponent)}`;
}

/** Whether one value may be taken for a list of one. A blank is no item, and nor is a list in text, however broken. */
export function mayWrap(value: unknown): boolean {
  if (typeof value !== "string") return value !== null && value !== undefined && !Array.isArray(value);
  const text = value.trim();
  return (
    text !== "" && !(text.startsWith("[") && (text.endsWith("]") || /^\[\s*(["'{[]|-?[\d.]+\s*(,|$)|$)/.test(text)))
  );
}
