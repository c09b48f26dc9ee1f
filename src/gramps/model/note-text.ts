import { z } from "../../index.ts";
import { asData, asEntries, asList, asNumber, asText } from "../data.ts";
import type { Form } from "./form.ts";

const MUCH_SHORTER = 1000;

export function noteText(value: unknown): string {
  return asText(value) || asText(asData(value)["string"]);
}

/** A note's text. Its links and styles are ranges of characters, which follow their words to where these now stand. */
export const styledText: Form<string> = {
  schema: z.string(),
  show: noteText,
  write(string, current, edit) {
    const move = mover(noteText(current), string);
    let lost = 0;
    const tags = asEntries(asData(current)["tags"]).flatMap((tag) => {
      const before = asList(tag["ranges"]);
      const ranges = before.map((range) => move(asList(range).map(asNumber))).filter((range) => range !== undefined);
      lost += before.length - ranges.length;
      return ranges.length > 0 || before.length === 0 ? [{ ...tag, ranges }] : [];
    });
    if (lost > 0) edit.warn(`Links or styles dropped along with the words that they covered: ${lost}.`);
    // A long note is cut short in an answer, so the model may have sent back only the part that it saw.
    const shortening = noteText(current).length - string.length;
    if (shortening > MUCH_SHORTER)
      edit.warn(`The text is ${shortening} characters shorter. If that was not meant, undo it.`);
    return { _class: "StyledText", ...asData(current), string, tags };
  },
};

/** Maps a range of one text onto its edited version. Gramps counts code points. */
function mover(oldText: string, newText: string): (range: number[]) => number[] | undefined {
  const [before, after] = [Array.from(oldText), Array.from(newText)];
  const shortest = Math.min(before.length, after.length);
  let head = 0;
  while (head < shortest && before[head] === after[head]) head++;
  let tail = 0;
  while (tail < shortest - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const [editEnd, growth] = [before.length - tail, after.length - before.length];

  return ([start = 0, end = 0]) => {
    if (end <= head || oldText === newText) return [start, end];
    if (start >= editEnd) return [start + growth, end + growth];
    if (start <= head && end >= editEnd && (start < head || end > editEnd)) return [start, end + growth];
    // Between two edits, the words may still be there. If they are there twice, they keep their turn.
    const words = before.slice(start, end).join("");
    const turn = before.slice(0, start).join("").split(words).length;
    const pieces = newText.split(words);
    if (words === "" || pieces.length < 2) return undefined;
    const moved = Array.from(pieces.slice(0, Math.min(turn, pieces.length - 1)).join(words)).length;
    return [moved, moved + end - start];
  };
}
