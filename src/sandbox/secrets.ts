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
    const groups = this.#tracked.map(({ value }) => `(${[spellings(value), ...inBase64(value)].join("|")})`);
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
      if (!this.#all.some((secret) => secret.value === found.value && mayGoTo(secret, url))) return found;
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

/** Encoders differ in which characters they escape, so each character may be written in any of its ways. */
function spellings(value: string): string {
  const anyOf = (character: string): string => {
    if (/[a-z\d]/i.test(character)) return character;
    const percent = Buffer.from(character).toString("hex").replace(/../g, "%$&");
    const ways = new Set([percent, JSON.stringify(character).slice(1, -1), character]);
    if (character === " ") ways.add("+");
    return `(?:${[...ways].map(escape).join("|")})`;
  };
  return Array.from(value, anyOf).join("");
}

/** In base64 a value reads in one of three ways, by how much comes before it, as a user's name does in Basic auth. */
function inBase64(value: string): string[] {
  const bytes = Buffer.from(value);
  return [0, 1, 2]
    .map((before) => {
      const encoded = Buffer.concat([Buffer.alloc(before), bytes]).toString("base64");
      // The digits at each end also depend on the neighbours.
      return encoded.slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3));
    })
    .filter((digits) => digits.length >= SHORTEST_BASE64)
    .map((digits) => digits.replace(/[+/]/g, (digit) => (digit === "+" ? "(?:[+-]|%2b)" : "(?:[/_]|%2f)")));
}

function escape(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}
