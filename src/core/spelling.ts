/** Removes a name's letter case and separators, so that `max_rows` and `maxRows` compare equal. */
export function fold(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}

/** Returns the candidate that `name` is most likely a misspelling of, or undefined if none is close. */
export function closest(name: string, candidates: Iterable<string>): string | undefined {
  const folded = fold(name);
  let best: string | undefined;
  let bestDistance = Infinity;
  for (const candidate of candidates) {
    const other = fold(candidate);
    const length = Math.max(folded.length, other.length);
    // Very short names allow no edit, since `c` is not a misspelling of `b`.
    const allowed = length < 4 ? 0 : length < 8 ? 1 : 2;
    if (Math.abs(folded.length - other.length) > allowed) continue;
    const distance = editDistance(folded, other, allowed);
    if (distance > allowed || distance >= bestDistance) continue;
    best = candidate;
    bestDistance = distance;
  }
  return best;
}

/** Returns ` Did you mean "x"?`, or an empty string if no candidate is close. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const match = closest(name, candidates);
  return match === undefined ? "" : ` Did you mean "${match}"?`;
}

/**
 * Returns the edit distance between `a` from index `i` and `b` from index `j`. If that is over `maxEdits`, it returns some
 * larger number. Swapping two neighbours counts as one edit. It allocates nothing, since it runs for every candidate.
 */
function editDistance(a: string, b: string, maxEdits: number, i = 0, j = 0): number {
  for (; i < a.length && a[i] === b[j]; i++) j++;
  if (i >= a.length || j >= b.length) return a.length - i + b.length - j;
  if (maxEdits === 0) return 1;
  const left = maxEdits - 1;
  const isSwap = a[i] === b[j + 1] && a[i + 1] === b[j];
  const replaced = editDistance(a, b, left, i + 1, j + 1);
  const swapped = isSwap ? editDistance(a, b, left, i + 2, j + 2) : replaced;
  return 1 + Math.min(replaced, swapped, editDistance(a, b, left, i + 1, j), editDistance(a, b, left, i, j + 1));
}
