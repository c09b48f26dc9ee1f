import { isUnicode } from "./syntax.ts";

/** The first and the last code point of a run of characters. */
export type Range = readonly [first: number, last: number];

export const LAST_UNIT = 0xff_ff;
export const LAST_CODE_POINT = 0x10_ff_ff;

/** Two blocks, so that the last high surrogate and the first low one are never read as a pair. */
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
export function complement(ranges: readonly Range[], end: number): Range[] {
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
