import { messageOf } from "../../core/errors.ts";
import { compileTerms, type Test } from "./re2.ts";
import { group, hasTerm, isLookahead, parse, START, type Alternatives } from "./syntax.ts";

/** A regular expression, ready to test untrusted text. It keeps no state, whatever its flags. */
export interface Matcher {
  readonly test: Test;
  /** Why the pattern cannot be matched in linear time. If this is set, `test` uses JavaScript's engine. */
  readonly fault?: string;
}

const MAX_CACHED = 1000;
/** How many characters JavaScript's engine may have to compare again each time that it backtracks. */
const MAX_RETRIED = 64;

/** A form's schema is made anew for each question, so matchers are kept by their text. */
const cache = new Map<string, Matcher>();

/** The matcher for a regular expression. It accepts the same texts as the expression does. */
export function matcherFor(regExp: RegExp): Matcher {
  const key = `${regExp.flags}/${regExp.source}`;
  let matcher = cache.get(key);
  if (!matcher) {
    matcher = createMatcher(new RegExp(regExp.source, regExp.flags));
    if (cache.size >= MAX_CACHED) cache.clear();
    cache.set(key, matcher);
  }
  return matcher;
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
