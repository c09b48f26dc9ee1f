import { matchesScope } from "./scope.ts";

/** A secret that has a value. */
export interface Secret {
  readonly name: string;
  readonly value: string;
  readonly scope: readonly string[];
}

/** A shorter value turns up in ordinary text, so looking for it would garble results and block harmless requests. */
export const SHORTEST_SECRET = 4;
const SHORTEST_BASE64 = 8;
/** A pattern of many thousand characters does not compile, so a long value is known by this many at each end. */
const END = 256;
/** The most that one character can take in any spelling. */
const LONGEST_SPELLING = 20;

/** Knows where each secret may go, and recognises its value as it is, percent-encoded, in JSON or in base64. */
export class Secrets {
  readonly #all: readonly Secret[];
  /** Longest first, so that a value which holds another is found whole. Each is a group of `#pattern`. */
  readonly #tracked: readonly Secret[];
  readonly #pattern: RegExp | undefined;

  constructor(secrets: readonly Secret[]) {
    this.#all = secrets;
    this.#tracked = secrets
      .filter(({ value }) => value.length >= SHORTEST_SECRET)
      .toSorted((a, b) => b.value.length - a.value.length);
    const groups = this.#tracked.map(({ value }) => `(${formsOf(value).join("|")})`);
    // Host and header names are lower-cased on their way, and percent-encoding has either case.
    this.#pattern = groups.length > 0 ? new RegExp(groups.join("|"), "gi") : undefined;
  }

  find(name: string): Secret | undefined {
    return this.#all.find((secret) => secret.name === name);
  }

  mask(text: string): string {
    if (!this.#pattern) return text;
    return text.replace(this.#pattern, (...match: unknown[]) => `[secret ${this.#matched(match).name}]`);
  }

  /** The first secret in `text` that must not be sent to `url`. */
  strayIn(text: string, url: string): Secret | undefined {
    for (const match of this.#pattern ? text.matchAll(this.#pattern) : []) {
      const found = this.#matched(match);
      // One value may have been given under two names.
      const names = this.#all.filter(({ value }) => value.trim() === found.value.trim());
      if (!names.some((secret) => mayGoTo(secret, url))) return found;
    }
    return undefined;
  }

  #matched(match: readonly unknown[]): Secret {
    return this.#tracked.find((_, index) => match[index + 1] !== undefined)!;
  }
}

export function mayGoTo({ scope }: Secret, url: string): boolean {
  return scope.some((pattern) => matchesScope(pattern, url));
}

/** A value from a file often ends in a line break, which a header or a URL loses on its way. */
function formsOf(value: string): string[] {
  return [...new Set([value, value.trim()])]
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .flatMap((form) => [...backslashesFor(form).map((backslash) => spellings(form, backslash)), ...inBase64(form)])
    .map(joined);
}

function joined(characters: readonly string[]): string {
  const skipped = characters.length - 2 * END;
  if (skipped <= 0) return characters.join("");
  return characters.toSpliced(END, skipped, `[^]{${skipped},${skipped * LONGEST_SPELLING}}?`).join("");
}

/** All single or all doubled: were both allowed at each place, a run of them would take exponential time to match. */
function backslashesFor(value: string): string[] {
  return value.includes("\\") ? ["\\\\", "\\"] : ["\\"];
}

/** Encoders differ in which characters they escape, so each character may be written in any of its ways. */
function spellings(value: string, backslash: string): string[] {
  const anyOf = (character: string): string => {
    if (/[a-z\d]/i.test(character)) return character;
    const percent = Buffer.from(character).toString("hex").replace(/../g, "%$&");
    const units = Buffer.from(character, "utf16le").swap16().toString("hex").replace(/.{4}/g, "\\u$&");
    // A URL inside another's query is encoded twice.
    const twice = encodeURIComponent(percent);
    const plain = character === "\\" ? [backslash] : [JSON.stringify(character).slice(1, -1), character];
    const ways = new Set([twice, percent, units, ...plain]);
    if (character === " ") ways.add("+").add("%2b");
    if (character === "/") ways.add("\\/");
    return `(?:${[...ways].map(escape).join("|")})`;
  };
  return Array.from(value, anyOf);
}

/** In base64 a value reads in one of three ways, by how much comes before it, as a user's name does in Basic auth. */
function inBase64(value: string): string[][] {
  const ways: Record<string, string> = { "+": "(?:[+-]|%2b)", "/": "(?:[/_]|%2f)" };
  const bytes = Buffer.from(value);
  return [0, 1, 2]
    .map((before) => {
      const encoded = Buffer.concat([Buffer.alloc(before), bytes]).toString("base64");
      // The digits at each end also depend on the neighbours.
      return encoded.slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3));
    })
    .filter((digits) => digits.length >= SHORTEST_BASE64)
    .map((digits) => Array.from(digits, (digit) => ways[digit] ?? digit));
}

function escape(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
