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
    const distance = edits(folded, other);
    if (distance <= allowed && distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

/** ` Did you mean "x"?`, or nothing. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const match = closest(name, candidates);
  return match === undefined ? "" : ` Did you mean "${match}"?`;
}

/** Edit distance in which swapping two neighbours, the commonest typo, counts as one edit. */
function edits(a: string, b: string): number {
  let before: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const replace = above[j - 1]! + (a[i - 1] === b[j - 1] ? 0 : 1);
      row[j] = Math.min(above[j]! + 1, row[j - 1]! + 1, replace, swapped ? before[j - 2]! + 1 : Infinity);
    }
    [before, above] = [above, row];
  }
  return above[b.length]!;
}
