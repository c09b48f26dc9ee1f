import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";
import { messageOf } from "../../core/errors.ts";
import { getOrCreate } from "../values.ts";
import {
  group,
  hasTerm,
  isLookahead,
  isLookbehind,
  isUnicode,
  isValid,
  parse,
  rangesOf,
  START,
  type Alternatives,
  type Range,
  type Term,
} from "./syntax.ts";

/** A regular expression, ready to test untrusted text. It keeps no state, whatever its flags. */
interface Matcher {
  readonly test: Test;
  /** Why the pattern cannot be matched in linear time. If this is set, `test` uses JavaScript's engine. */
  readonly fault?: string;
}

/** How many characters JavaScript's engine may have to compare again each time that it backtracks. */
const MAX_RETRIED = 64;

/** A form's schema is made anew for each question, so matchers are kept by their text. */
const cache = new LRUCache<string, Matcher, RegExp>({
  max: 1000,
  memoMethod: (_key, _stale, { context }) => createMatcher(new RegExp(context)),
});

/** The matcher for a regular expression. It accepts the same texts as the expression does. */
export function matcherFor(regExp: RegExp): Matcher {
  return cache.memo(`${regExp.flags}/${regExp.source}`, { context: regExp });
}

/** Whether some text might take JavaScript's own engine more than linear time. */
export function mayBacktrack(regExp: RegExp): boolean {
  return !isSimple(parse(regExp));
}

/** A regular expression whose `test` takes linear time, for a library that calls that method. */
export class LinearRegExp extends RegExp {
  #test: Test | undefined;

  override test(text: string): boolean {
    this.#test ??= matcherFor(this).test;
    return this.#test(text);
  }
}

function createMatcher(regExp: RegExp): Matcher {
  const native: Test = (text) => {
    regExp.lastIndex = 0;
    return regExp.test(text);
  };
  try {
    const alternatives = parse(regExp);
    if (isSimple(alternatives)) return { test: native };
    // Each alternative may begin with lookaheads of its own, which are tested apart from the rest.
    const parts = hasTerm(alternatives.flat(), isLookahead) ? alternatives : [[group("(?:", ...alternatives)]];
    const tests = parts.map((terms) => compileTerms(terms, regExp.flags));
    return { test: (text) => tests.some((test) => test(text)) };
  } catch (error) {
    return { test: native, fault: error instanceof RangeError ? "its groups nest too deeply" : messageOf(error) };
  }
}

/**
 * Whether JavaScript's engine, which is much faster, takes linear time too. It does for a pattern such as `^[a-z]+$`,
 * which is anchored, has no groups, and has at most one count that varies.
 */
function isSimple([terms = [], ...others]: Alternatives): boolean {
  if (others.length > 0 || terms[0] !== START) return false;
  if (hasTerm(terms, ({ kind }) => kind === "group" || kind === "backreference")) return false;
  const varying = terms.filter((term) => term.kind === "repeat" && term.min < term.max);
  if (varying.length === 0) return true;
  const after = terms.slice(terms.indexOf(varying[0]!) + 1);
  const retried = after.reduce((sum, term) => sum + (term.kind === "repeat" ? term.min : 1), 0);
  return varying.length === 1 && retried <= MAX_RETRIED;
}

/** DNS allows 253 characters. This leaves room for a host that is percent-encoded. */
const MAX_HOST_LENGTH = 2048;

/** Whether a URL has a host that no server can have. `new URL()` takes quadratic time to encode a long one. */
export function hasOverlongHost(url: string): boolean {
  if (url.length <= MAX_HOST_LENGTH) return false;
  const joined = url.replace(/[\t\n\r]/g, "");
  const authority = /^[\0-\x20\s]*(?:https?|wss?|ftp|file):[/\\]*([^/\\?#]*)/i.exec(joined)?.[1] ?? "";
  return authority.length - authority.lastIndexOf("@") - 1 > MAX_HOST_LENGTH;
}

type Test = (text: string) => boolean;

/** RE2 refuses a count, or a product of nested counts, above this. */
const MAX_COUNT = 1000;
/** How many characters a pattern may spell out once its counts are expanded. */
const MAX_SIZE = 150_000;
/** Added to a surrogate to make an astral character of it, which RE2JS cannot pair with its neighbour. */
const SURROGATE_SHIFT = 0x1_00_00;

interface Re2Fragment {
  readonly source: string;
  /** The largest product of nested counts in it. */
  readonly count: number;
  readonly size: number;
}

/**
 * Compiles terms for RE2JS, which never backtracks, or throws an error that says why that is impossible. RE2JS's own
 * translation changes what some patterns match, and refuses lookahead, large counts and most property names, so the
 * translation is done here.
 */
function compileTerms(terms: readonly Term[], flags: string): Test {
  const [first, second, ...rest] = terms;
  if (first === START && isLookahead(second)) {
    const ahead = compileTerms([START, group("(?:", ...second.alternatives)], flags);
    const remainder = compileTerms([START, ...rest], flags);
    const isWanted = second.opener === "(?=";
    return (text) => ahead(text) === isWanted && remainder(text);
  }

  const movable = hasTerm(terms, isLookbehind) ? withLookaheadsMoved(terms) : terms;
  // RE2JS has lookbehind only. A lookahead becomes one when both the pattern and the text are read backwards.
  const isBackwards = hasTerm(movable, isLookahead);
  if (isBackwards && hasTerm(movable, isLookbehind)) throw new Error("it mixes lookahead with lookbehind");
  const { source } = toRe2(movable, flags, isBackwards);
  const program = RE2JS.compile(source, RE2JS.LOOKBEHINDS);
  return (text) => program.test(prepareText(text, flags, isBackwards));
}

/** Turns a lookahead for one character into a lookbehind after that character, as `(?!-)\w+` into `\w(?<!-)\w*`. */
function withLookaheadsMoved(terms: readonly Term[]): Term[] {
  const moved: Term[] = [];
  for (const term of terms) {
    const previous = moved.at(-1);
    const repeat = term.kind === "repeat" && term.min > 0 ? term : undefined;
    const head = repeat?.term ?? term;
    if (head.kind === "set" && isLookahead(previous) && previous.alternatives.every(isOneCharacter)) {
      moved.pop();
      moved.push(head, { ...previous, opener: previous.opener.replace("?", "?<") });
      if (repeat) moved.push({ ...repeat, min: repeat.min - 1, max: repeat.max - 1 });
    } else if (term.kind === "group") {
      moved.push({ ...term, alternatives: term.alternatives.map(withLookaheadsMoved) });
    } else {
      moved.push(term.kind === "repeat" ? { ...term, term: withLookaheadsMoved([term.term])[0]! } : term);
    }
  }
  return moved;
}

function isOneCharacter(terms: readonly Term[]): boolean {
  return terms.length === 1 && terms[0]!.kind === "set";
}

/** Returns a text in the form that the translated pattern expects. */
function prepareText(given: string, flags: string, isBackwards: boolean): string {
  let text = given;
  if (!isUnicode(flags)) {
    // Without the `u` flag, each half of a surrogate pair is a character of its own.
    text = text.replace(/[\uD800-\uDFFF]/g, (half) => String.fromCodePoint(half.charCodeAt(0) + SURROGATE_SHIFT));
  } else {
    // With both flags, `\b` counts these two among the letters that they fold to.
    if (flags.includes("i")) text = text.replaceAll("\u017F", "s").replaceAll("\u212A", "k");
    // Reversing the text must not join two lone surrogates into a pair.
    if (isBackwards) text = text.replace(/[\uDC00-\uDFFF]/gu, "\uD800");
  }
  return isBackwards ? Array.from(text).toReversed().join("") : text;
}

function toRe2(pattern: readonly Term[], flags: string, isBackwards: boolean): Re2Fragment {
  const sets = new Map<string, string>();
  const sequence = (terms: readonly Term[]): Re2Fragment =>
    join((isBackwards ? terms.toReversed() : terms).map(write), "");

  function write(term: Term): Re2Fragment {
    switch (term.kind) {
      case "set":
        return { source: getOrCreate(sets, term.source, () => toRe2Set(term.source, flags)), count: 1, size: 1 };
      case "anchor": {
        const isSwapped = isBackwards && !term.source.startsWith("\\");
        const opposite = term === START ? "$" : "^";
        return { source: isSwapped ? opposite : term.source, count: 1, size: 1 };
      }
      case "backreference":
        throw new Error("it has a backreference");
      case "repeat":
        return repeated(write(term.term), term.min, term.max);
      case "group": {
        if (/^\(\?[a-z-]+:/.test(term.opener)) throw new Error("it sets flags for a group");
        const inner = join(term.alternatives.map(sequence), "|");
        const opener = isLookahead(term) || isLookbehind(term) ? `(?<${term.opener.at(-1)}` : "(?:";
        return { ...inner, source: `${opener}${inner.source})` };
      }
    }
  }

  return sequence(pattern);
}

function toRe2Set(set: string, flags: string): string {
  // JavaScript refuses to negate a set that may match several characters at once, such as `\p{RGI_Emoji}`.
  const mayMatchStrings = flags.includes("v") && set.includes("{") && !isValid(`[^${set}]`, "v");
  if (mayMatchStrings) throw new Error("it has a class of whole strings");
  const ranges = rangesOf(set, flags);
  const shifted = isUnicode(flags) ? ranges : ranges.flatMap(withShiftedSurrogates);
  const members = shifted.map(([first, last]) => `\\x{${first.toString(16)}}-\\x{${last.toString(16)}}`);
  return members.length > 0 ? `[${members.join("")}]` : String.raw`[^\x{0}-\x{10ffff}]`;
}

function withShiftedSurrogates(range: Range): Range[] {
  const first = Math.max(range[0], 0xd8_00);
  const last = Math.min(range[1], 0xdf_ff);
  return first > last ? [range] : [range, [first + SURROGATE_SHIFT, last + SURROGATE_SHIFT]];
}

function join(parts: readonly Re2Fragment[], separator: string): Re2Fragment {
  const size = checkSize(parts.reduce((sum, part) => sum + part.size, 1));
  const count = parts.reduce((largest, part) => Math.max(largest, part.count), 1);
  return { source: parts.map(({ source }) => source).join(separator), count, size };
}

/** A count that is too large for RE2 is written as several smaller ones. */
function repeated(inner: Re2Fragment, min: number, max: number): Re2Fragment {
  const copies = Math.max(1, max === Infinity ? min : max);
  const size = checkSize(inner.size * copies);
  const step = Math.floor(MAX_COUNT / inner.count);
  const times = (count: string | number): string => `(?:${inner.source}){${count}}`;
  if (copies <= step) {
    return { source: times(`${min},${max === Infinity ? "" : max}`), count: inner.count * copies, size };
  }

  // The optional copies nest, so that a text can be matched in one way only and the engine tracks few states.
  const upTo = (count: number): string =>
    count <= step ? times(`0,${count}`) : `(?:${times(step)}${upTo(count - step)}|${times(`0,${step - 1}`)})`;
  const required = times(step).repeat(Math.floor(min / step)) + times(min % step);
  return { source: required + (max === Infinity ? times("0,") : upTo(max - min)), count: inner.count * step, size };
}

function checkSize(size: number): number {
  if (size > MAX_SIZE) throw new Error(`its counts add up to more than ${MAX_SIZE} characters`);
  return size;
}
