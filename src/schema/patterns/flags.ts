import {
  complement,
  hasTerm,
  isUnicode,
  LAST_CODE_POINT,
  LAST_UNIT,
  parse,
  rangesOf,
  type Alternatives,
  type Range,
  type Term,
} from "./syntax.ts";

/**
 * A regular expression as a JSON Schema `pattern`, which has no flags and is read in Unicode mode: `/^a$/i` becomes
 * `^[Aa]$`. Undefined if no pattern means the same.
 */
export function toPattern(regExp: RegExp): string | undefined {
  const { source, flags } = regExp;
  if (!/[imsvy]/.test(flags) && (isUnicode(flags) || readsAlikeInUnicodeMode(source))) return source;
  const alternatives = parse(regExp);
  const isInexpressible = (term: Term): boolean => {
    if (term.kind === "backreference") return flags.includes("i");
    return term.kind === "set" && flags.includes("v") && /\\q\{|\\p\{(RGI_|Basic_Emoji|Emoji_Keycap)/.test(term.source);
  };
  if (hasTerm(alternatives.flat(), isInexpressible)) return undefined;
  const pattern = writeAlternatives(alternatives, flags);
  return isValid(pattern, "u") ? pattern : undefined;
}

export function isValid(source: string, flags: string): boolean {
  try {
    RegExp(source, flags);
    return true;
  } catch {
    return false;
  }
}

/** Without the `u` flag, `\p{L}` stands for the text "p{L}", and escapes such as `\_` are allowed. */
function readsAlikeInUnicodeMode(source: string): boolean {
  return !/\\[pPu]\{/.test(source) && isValid(source, "u");
}

function writeAlternatives(alternatives: Alternatives, flags: string): string {
  return alternatives.map((terms) => terms.map((term) => writeTerm(term, flags)).join("")).join("|");
}

function writeTerm(term: Term, flags: string): string {
  if (term.kind === "group") return `${term.opener}${writeAlternatives(term.alternatives, flags)})`;
  if (term.kind === "repeat") return writeTerm(term.term, flags) + term.source;
  return term.kind === "set" ? writeSet(term.source, flags) : term.source;
}

function writeSet(set: string, flags: string): string {
  if (set === "." && flags.includes("s")) return String.raw`[\s\S]`;
  const ranges = rangesOf(set, flags);
  const end = isUnicode(flags) ? LAST_CODE_POINT : LAST_UNIT;
  const gaps = complement(ranges, end);
  if (isUnicode(flags) ? isValid(set, "u") : readsAlikeInUnicodeMode(set)) {
    const plain = rangesOf(set, isUnicode(flags) ? "u" : "");
    if (String(plain) === String(ranges)) return set;
    // A property has hundreds of ranges, so only the characters that the flags add to it are spelled out.
    if (/\\[pP]/.test(set) && intersection(plain, gaps).length === 0) {
      return `(?:${set}|[${writeRanges(intersection(ranges, complement(plain, end)))}])`;
    }
  }
  return ranges.at(-1)?.[1] === end ? `[^${writeRanges(gaps)}]` : `[${writeRanges(ranges)}]`;
}

function intersection(these: readonly Range[], those: readonly Range[]): Range[] {
  const overlaps = these.flatMap(([a, b]) => those.map(([c, d]): Range => [Math.max(a, c), Math.min(b, d)]));
  return overlaps.filter(([first, last]) => first <= last);
}

function writeRanges(ranges: readonly Range[]): string {
  const write = ([first, last]: Range): string =>
    first === last ? writeCharacter(first) : `${writeCharacter(first)}-${writeCharacter(last)}`;
  return ranges.map(write).join("");
}

function writeCharacter(code: number): string {
  const character = String.fromCodePoint(code);
  if (/[\\\][^-]/.test(character)) return `\\${character}`;
  if (/[ -~\p{L}]/u.test(character)) return character;
  const digits = code.toString(16).padStart(4, "0");
  // Braces keep two surrogates from being read as a pair.
  return code > LAST_UNIT || /\p{Cs}/u.test(character) ? `\\u{${digits}}` : `\\u${digits}`;
}
