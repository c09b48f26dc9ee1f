/** A name without its letter case and separators, so that `max_rows` and `maxRows` compare equal. */
export function fold(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}

/** The candidate that `name` is most likely a misspelling of, if any is close. */
export function closest(name: string, candidates: Iterable<string>): string | undefined {
  const folded = fold(name);
  let best: string | undefined;
  let bestDistance = Infinity;
  for (const candidate of candidates) {
    const other = fold(candidate);
    const length = Math.max(folded.length, other.length);
    // Among very short names one edit turns anything into anything: `c` is no misspelling of `b`.
    const allowed = length < 4 ? 0 : length < 8 ? 1 : 2;
    if (Math.abs(folded.length - other.length) > allowed) continue;
    const distance = edits(folded, other, allowed);
    if (distance <= allowed && distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

/** ` Did you mean "x"?`, or nothing. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const match = closest(name, candidates);
  return match === undefined ? "" : ` Did you mean "${match}"?`;
}

/**
 * The edit distance of `a` from `i` on and `b` from `j` on, or anything larger if that is over `most`. Swapping two
 * neighbours, the commonest typo, counts as one edit. It takes linear time, since `most` is small, and makes no object,
 * since it runs for each pair of a name and a candidate.
 */
function edits(a: string, b: string, most: number, i = 0, j = 0): number {
  for (; i < a.length && a[i] === b[j]; i++) j++;
  if (i >= a.length || j >= b.length) return a.length - i + b.length - j;
  if (most === 0) return 1;
  const left = most - 1;
  const isSwap = a[i] === b[j + 1] && a[i + 1] === b[j];
  const replaced = edits(a, b, left, i + 1, j + 1);
  const swapped = isSwap ? edits(a, b, left, i + 2, j + 2) : replaced;
  return 1 + Math.min(replaced, swapped, edits(a, b, left, i + 1, j), edits(a, b, left, i, j + 1));
}
