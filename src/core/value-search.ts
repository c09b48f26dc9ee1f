import { bytesToHex, concatBytes } from "@noble/hashes/utils.js";
import { fromUint8Array } from "js-base64";
import {
  backslashEscapes,
  decodeLeniently,
  entityEscapes,
  escapeJson,
  escapePercent,
  escapeXml,
  fillers,
  percentEscapes,
  unescape,
  type Escaping,
} from "./encodings.ts";
import { encodeText } from "./text.ts";

/** Stands in a text for a secret that was removed. */
export const MASK = "[secret]";

export interface Target<Key> {
  readonly key: Key;
  readonly value: string;
}

interface Match<Key> {
  readonly key: Key;
  readonly start: number;
  end: number;
}

/** One spelling of a target, in the form that `normalize` gives. */
interface Needle<Key> {
  readonly key: Key;
  readonly text: string;
  /** For each prefix of `text`, the length of the longest shorter prefix that also ends it. */
  readonly borders: Uint32Array;
  /** Whether a match counts only where no letter or digit adjoins it. */
  readonly isWord: boolean;
  /** For a spelling in base64, the number of digits before and after it that hold bits of the value. */
  readonly margins: readonly [before: number, after: number] | undefined;
}

/** A shorter value turns up inside other words and numbers by chance, so it is matched only as a whole word. */
export const MIN_INFIX_LENGTH = 8;
/** How many layers of escapes are removed from a text, as for a URL inside JSON. */
const MAX_LAYERS = 2;
const ESCAPINGS = [percentEscapes, backslashEscapes, entityEscapes];
/** `indexOf` is quick, but linear only for a short string. So it is used to find where a needle may start. */
const PREFIX_LENGTH = 16;
const ALPHANUMERIC = /[a-z\d]/;

/**
 * Finds values in text, in any letter case: as they are, escaped for URLs, JSON or HTML, and in base64 or hex. The time is
 * linear in the text and the values, whatever they repeat.
 *
 * Only a whole value matches. If a part did, a script could have guesses echoed and find a secret letter by letter.
 */
export class ValueSearch<Key> {
  readonly #needles: readonly Needle<Key>[];
  readonly #shortest: number;

  constructor(targets: readonly Target<Key>[]) {
    this.#needles = targets.flatMap(needlesOf);
    this.#shortest = Math.min(...this.#needles.map(({ text }) => text.length));
  }

  /** Returns the matches in order. One that lies within another is left out. */
  find(text: string, { inBase64 = true } = {}): Match<Key>[] {
    if (text.length < this.#shortest) return [];
    const needles = inBase64 ? this.#needles : this.#needles.filter(({ margins }) => !margins);
    return merge(findInLayers(normalize(text), needles, MAX_LAYERS));
  }

  replace(text: string, replacement: (key: Key) => string, options?: { inBase64: boolean }): string {
    const parts: string[] = [];
    let position = 0;
    for (const { key, start, end } of this.find(text, options)) {
      parts.push(text.slice(position, start), replacement(key));
      position = end;
    }
    return position === 0 ? text : parts.join("") + text.slice(position);
  }
}

/** Returns a function that replaces each of the secrets in a text with `MASK`. */
export function createMasker(secrets: Iterable<string>): (text: string) => string {
  const search = new ValueSearch(Array.from(new Set(secrets), (value) => ({ key: value, value })));
  return (text) => search.replace(text, () => MASK);
}

/**
 * Lower-cases a text, and reads "+" as a space, as forms do. Each character keeps its position: "İ" is the only
 * one whose lower case is longer, and "Σ" the only one whose lower case depends on its neighbours.
 */
function normalize(text: string): string {
  return text.replaceAll("İ", "i").toLowerCase().replaceAll("ς", "σ").replaceAll("+", " ");
}

function needlesOf<Key>({ key, value }: Target<Key>): Needle<Key>[] {
  const trimmed = value.trim();
  if (trimmed === "") return [];
  const isWord = trimmed.length < MIN_INFIX_LENGTH;
  const needles = new Map<string, Needle<Key>>();
  const add = (spelling: string, traits: Pick<Needle<Key>, "isWord" | "margins">): void => {
    const text = normalize(spelling);
    if (!needles.has(text)) needles.set(text, { key, text, borders: bordersOf(text), ...traits });
  };

  // A request can carry any of these, and a server can escape or encode it again.
  const sent = new Set([value, trimmed].flatMap(sentSpellings));
  for (const spelling of sent) {
    const bytes = encodeText(spelling);
    for (const text of [spelling, ...misreadSpellings(spelling)]) add(text, { isWord, margins: undefined });
    if (bytes.length * 2 >= MIN_INFIX_LENGTH) add(bytesToHex(bytes), { isWord, margins: undefined });
    for (const { digits, margins } of base64Spellings(bytes)) add(digits, { isWord: false, margins });
  }
  return [...needles.values()];
}

function sentSpellings(value: string): string[] {
  const percent = escapePercent(value);
  return [value, percent, escapePercent(percent), escapeJson(value), escapeXml(value)];
}

/** A server may read UTF-8 as Latin-1, or the other way round. */
function misreadSpellings(value: string): string[] {
  const asLatin1 = Array.from(encodeText(value), (byte) => String.fromCharCode(byte)).join("");
  const asUtf8 = decodeLeniently(Uint8Array.from(value.split(""), (unit) => unit.charCodeAt(0)));
  return [asLatin1, asUtf8];
}

/** In base64 a value reads in one of three ways, by how many bytes come before it, as a user's name does in Basic auth. */
function base64Spellings(bytes: Uint8Array): { digits: string; margins: [number, number] }[] {
  const spellings = [0, 1, 2].flatMap((offset) => {
    const shifted = concatBytes(new Uint8Array(offset), bytes);
    // The digit at each end also depends on the neighbouring byte, unless the value ends with a group of three.
    const first = Math.ceil((offset * 4) / 3);
    const last = Math.floor((shifted.length * 4) / 3);
    const margins: [number, number] = [offset === 0 ? 0 : 1, shifted.length % 3 === 0 ? 0 : 1];
    const alphabets = [fromUint8Array(shifted), fromUint8Array(shifted, true)];
    return alphabets.map((digits) => ({ digits: digits.slice(first, last), margins }));
  });
  return spellings.filter(({ digits }) => digits.length >= MIN_INFIX_LENGTH);
}

/** Searches `text`, and then what it reads as without each kind of escape. Positions are those in `text`. */
function findInLayers<Key>(text: string, needles: readonly Needle<Key>[], layers: number): Match<Key>[] {
  const found = needles.map((needle) => findNeedle(text, needle));
  const unwrapped = layers > 0 ? [...ESCAPINGS, fillers] : [];
  for (const escaping of unwrapped) {
    const decoded = unescape(text, escaping);
    if (decoded.length === text.length) continue;
    const matches = findInLayers(normalize(decoded), needles, escaping === fillers ? 0 : layers - 1);
    found.push(toEscapedPositions(merge(matches), text, escaping));
  }
  return found.flat();
}

/** Searches with Knuth-Morris-Pratt. Overlapping matches are joined, so that no part of one is left over. */
function findNeedle<Key>(text: string, needle: Needle<Key>): Match<Key>[] {
  const { key, text: wanted, borders, margins: [before, after] = [0, 0] } = needle;
  const prefix = wanted.slice(0, PREFIX_LENGTH);
  const matches: Match<Key>[] = [];
  let matched = 0;
  for (let index = 0; index < text.length; index++) {
    if (matched === 0) index = text.indexOf(prefix, index);
    if (index === -1) break;
    const code = text.charCodeAt(index);
    while (matched > 0 && wanted.charCodeAt(matched) !== code) matched = borders[matched - 1]!;
    if (wanted.charCodeAt(matched) === code) matched++;
    if (matched < wanted.length) continue;

    matched = borders[matched - 1]!;
    const start = index + 1 - wanted.length;
    if (needle.isWord && ALPHANUMERIC.test(text.charAt(start - 1) + text.charAt(index + 1))) continue;
    const end = Math.min(text.length, index + 1 + after);
    const previous = matches.at(-1);
    if (previous && start < previous.end) previous.end = end;
    else matches.push({ key, start: Math.max(0, start - before), end });
  }
  return matches;
}

function bordersOf(text: string): Uint32Array {
  const borders = new Uint32Array(text.length);
  let length = 0;
  for (let index = 1; index < text.length; index++) {
    while (length > 0 && text[index] !== text[length]) length = borders[length - 1]!;
    if (text[index] === text[length]) length++;
    borders[index] = length;
  }
  return borders;
}

/** Takes matches in the decoded form of `text`, and returns them with their positions in `text` itself. */
function toEscapedPositions<Key>(matches: readonly Match<Key>[], text: string, escaping: Escaping): Match<Key>[] {
  const startOf = positionMapper(text, escaping, "start");
  const endOf = positionMapper(text, escaping, "end");
  return matches.map(({ key, start, end }) => ({ key, start: startOf(start), end: endOf(end) }));
}

/** Returns a function that maps positions. It needs them in ascending order, as it passes over `text` once. */
function positionMapper(text: string, escaping: Escaping, side: "start" | "end"): (position: number) => number {
  const escapes = text.matchAll(escaping.pattern);
  let escape = escapes.next().value;
  let shift = 0;
  return (position) => {
    while (escape) {
      const decodedStart = escape.index - shift;
      const decodedLength = escaping.decode(escape[0]).length;
      const isPassed = side === "start" ? decodedStart + decodedLength <= position : decodedStart < position;
      if (!isPassed) break;
      shift += escape[0].length - decodedLength;
      escape = escapes.next().value;
    }
    return position + shift;
  };
}

/** Sorts the matches, drops those within another, and joins those of one target that overlap. */
function merge<Key>(matches: readonly Match<Key>[]): Match<Key>[] {
  const merged: Match<Key>[] = [];
  for (const match of matches.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    const previous = merged.at(-1);
    if (previous && match.end <= previous.end) continue;
    if (previous?.key === match.key && match.start < previous.end) previous.end = match.end;
    else merged.push(match);
  }
  return merged;
}
