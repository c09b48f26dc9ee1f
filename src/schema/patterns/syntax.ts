/** One part of a regular expression. A `set` matches exactly one character: a literal, an escape, a class or `.`. */
export type Term =
  | { readonly kind: "set" | "anchor" | "backreference"; readonly source: string }
  | Group
  | {
      readonly kind: "repeat";
      readonly term: Term;
      readonly min: number;
      readonly max: number;
      readonly source: string;
    };

interface Group {
  readonly kind: "group";
  /** The text that opens the group, such as `(`, `(?:` or `(?<!`. */
  readonly opener: string;
  readonly alternatives: Alternatives;
}

export type Alternatives = readonly (readonly Term[])[];

/** `^` and `$` here always mean the ends of the whole text. */
export const START: Term = { kind: "anchor", source: "^" };
const END: Term = { kind: "anchor", source: "$" };
const LINE_BREAK: Term = { kind: "set", source: String.raw`[\n\r\u2028\u2029]` };

const COMMON = String.raw`\((?:\?(?:<?[=!]|<[^>]*>|[a-z-]*:))?|\[(?:\\.|[^\]\\])*\]|\\(?:u[\da-fA-F]{4}|x[\da-fA-F]{2}|c[a-zA-Z]|k<[^>]*>|0[0-7]{0,2}|\d+|[^c])|.`;
const LEGACY_TOKEN = new RegExp(COMMON, "sy");
const UNICODE_TOKEN = new RegExp(
  String.raw`\\[pPu]\{[^}]*\}|\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|${COMMON}`,
  "suy",
);
const QUANTIFIER = /(?:([*+?])|\{(\d+)(,(\d*))?\})\??/y;

export function isUnicode(flags: string): boolean {
  return /[uv]/.test(flags);
}

export function group(opener: string, ...alternatives: Alternatives): Group {
  return { kind: "group", opener, alternatives };
}

export function isLookahead(term: Term | undefined): term is Group {
  return term?.kind === "group" && (term.opener === "(?=" || term.opener === "(?!");
}

export function isLookbehind(term: Term): term is Group {
  return term.kind === "group" && (term.opener === "(?<=" || term.opener === "(?<!");
}

export function hasTerm(terms: readonly Term[], test: (term: Term) => boolean): boolean {
  return terms.some((term) => {
    if (test(term)) return true;
    if (term.kind === "repeat") return hasTerm([term.term], test);
    return term.kind === "group" && hasTerm(term.alternatives.flat(), test);
  });
}

/**
 * The terms of a regular expression, with the `m` and `y` flags written into them. The result matches the same texts,
 * though not always the same part of them. JavaScript has already accepted the syntax, so nothing is checked here.
 */
export function parse({ source, flags }: RegExp): Alternatives {
  const tokens = isUnicode(flags) ? UNICODE_TOKEN : LEGACY_TOKEN;
  const isMultiline = flags.includes("m");
  const isSticky = flags.includes("y");
  let at = 0;

  function readAlternatives(isTop: boolean): Alternatives {
    const alternatives: Term[][] = [[]];
    while (at < source.length) {
      const token = readToken();
      if (token === ")") break;
      const terms = alternatives.at(-1)!;
      if (token === "|") alternatives.push([]);
      else if (token === "^") terms.push(isMultiline ? lineAnchor(START, isTop && !isSticky && !terms[0]) : START);
      else if (token === "$") terms.push(isMultiline ? lineAnchor(END, isTop && (source[at] ?? "|") === "|") : END);
      else terms.push(withQuantifier(toTerm(token)));
    }
    return alternatives;
  }

  function readToken(): string {
    const start = at;
    if (flags.includes("v") && source[at] === "[") {
      at = endOfNestedClass(source, at);
    } else {
      tokens.lastIndex = at;
      at += tokens.exec(source)![0].length;
    }
    return source.slice(start, at);
  }

  function toTerm(token: string): Term {
    if (token.startsWith("(")) return { kind: "group", opener: token, alternatives: readAlternatives(false) };
    if (token === "\\b" || token === "\\B") return { kind: "anchor", source: token };
    if (/^\\([1-9]|k<)/.test(token)) return { kind: "backreference", source: token };
    // Without the `u` flag, the backslash of a `\c` that no letter follows stands for itself.
    return { kind: "set", source: token === "\\" ? "\\\\" : token };
  }

  function withQuantifier(term: Term): Term {
    QUANTIFIER.lastIndex = at;
    const match = QUANTIFIER.exec(source);
    if (!match) return term;
    const [text, symbol, least, range, most] = match;
    at += text.length;
    const repeat = { kind: "repeat", term, source: text } as const;
    if (symbol) return { ...repeat, min: symbol === "+" ? 1 : 0, max: symbol === "?" ? 1 : Infinity };
    return { ...repeat, min: Number(least), max: range ? Number(most || Infinity) : Number(least) };
  }

  const alternatives = readAlternatives(true);
  return isSticky ? alternatives.map((terms) => [START, ...terms]) : alternatives;
}

/** Matches at one `end` of a line. At the edge of a pattern the line break can be consumed, with no lookaround. */
function lineAnchor(end: Term, isAtEdge: boolean): Term {
  const lookaround = end === START ? "(?<=" : "(?=";
  return group(isAtEdge ? "(?:" : lookaround, [end], [LINE_BREAK]);
}

/** With the `v` flag, a class can hold other classes. */
function endOfNestedClass(source: string, start: number): number {
  let depth = 0;
  let at = start;
  do {
    if (source[at] === "[") depth++;
    if (source[at] === "]") depth--;
    at += source[at] === "\\" ? 2 : 1;
  } while (depth > 0);
  return at;
}

export type Range = readonly [first: number, last: number];

const LAST_UNIT = 0xff_ff;
const LAST_CODE_POINT = 0x10_ff_ff;

/** The basic plane is split so that the last high surrogate and the first low one are never read as a pair. */
const BASIC_BLOCKS: readonly Range[] = [
  [0, 0xdb_ff],
  [0xdc_00, LAST_UNIT],
];
const ASTRAL_BLOCK: Range = [LAST_UNIT + 1, LAST_CODE_POINT];

/** The characters of each block as one string. The astral one takes 4 MB, so they are held weakly. */
const blockTexts = new Map<Range, WeakRef<{ readonly text: string }>>();

/**
 * The characters that a set such as `[a-z]` or `\p{Letter}` matches under `flags`. JavaScript's own engine is asked
 * about every character, so case folding, escapes and Unicode properties mean exactly what they mean there.
 */
export function rangesOf(set: string, flags: string): Range[] {
  const code = set.codePointAt(0)!;
  if (set === String.fromCodePoint(code) && set !== "." && !flags.includes("i")) return [[code, code]];
  const runs = new RegExp(`(?:${set})+`, `${flags.replace(/[^isuv]/g, "")}g`);
  const ranges = BASIC_BLOCKS.flatMap((block) => scan(block, runs));
  if (isUnicode(flags)) {
    // A set that names no property and no astral character matches all astral characters or none.
    if (/\\[pP]|\\u[{dD]|[\uD800-\uDFFF]/.test(set)) ranges.push(...scan(ASTRAL_BLOCK, runs));
    else if (runs.test("\u{10000}")) ranges.push(ASTRAL_BLOCK);
  }
  return joinAdjacent(ranges);
}

/** The characters up to `end` that are in none of `ranges`. */
function complement(ranges: readonly Range[], end: number): Range[] {
  const gaps: Range[] = [];
  let next = 0;
  for (const [first, last] of ranges) {
    if (first > next) gaps.push([next, first - 1]);
    next = last + 1;
  }
  if (next <= end) gaps.push([next, end]);
  return gaps;
}

function scan(block: Range, runs: RegExp): Range[] {
  const width = block === ASTRAL_BLOCK ? 2 : 1;
  return Array.from(textOf(block).matchAll(runs), ({ index, 0: run }) => {
    const first = block[0] + index / width;
    return [first, first + run.length / width - 1];
  });
}

function textOf(block: Range): string {
  const known = blockTexts.get(block)?.deref();
  if (known) return known.text;
  const [first, last] = block;
  const pieces: string[] = [];
  // Each block's size is a multiple of the size of a piece.
  const piece: number[] = Array.from({ length: 1024 });
  for (let start = first; start <= last; start += piece.length) {
    for (let i = 0; i < piece.length; i++) piece[i] = start + i;
    pieces.push(String.fromCodePoint(...piece));
  }
  const text = pieces.join("");
  blockTexts.set(block, new WeakRef({ text }));
  return text;
}

function joinAdjacent(ranges: readonly Range[]): Range[] {
  const joined: Range[] = [];
  for (const [first, last] of ranges) {
    const previous = joined.at(-1);
    if (previous?.[1] === first - 1) joined[joined.length - 1] = [previous[0], last];
    else joined.push([first, last]);
  }
  return joined;
}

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
