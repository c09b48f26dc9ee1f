// The field types for single values.
import { ToolError, z } from "../../index.ts";
import { asData, asEntries, asHandle, asList, asNumber, asText, handleOf, parseJson, type Data } from "../data.ts";
import { formatDate } from "../dates/date.ts";
import type { FieldType } from "./fields.ts";
import { typeName, type TypeList } from "./types.ts";

export const text: FieldType<string> = {
  schema: z.string(),
  write: (input) => input.trim(),
  show: asText,
};

export const flag: FieldType<boolean> = {
  schema: z.boolean(),
  write: (input) => input,
  show: (value) => (value ? "yes" : ""),
};

export const integer: FieldType<number> = { schema: z.int(), write: (input) => input, show: asText };

/** A number that Gramps stores for a word: the word's place in the list. */
export function choice(...words: [string, ...string[]]): FieldType<string> {
  return {
    schema: z.preprocess((input) => (typeof input === "string" ? input.replaceAll("_", " ") : input), z.enum(words)),
    words,
    write: (input) => words.indexOf(input),
    show: (value) => words[Number(value ?? -1)] ?? asText(value),
  };
}

export const date: FieldType<string> = {
  schema: z.string(),
  write(input, current, edit) {
    const written = edit.date(input);
    return current && formatDate(written) === formatDate(current) ? current : written;
  },
  show: (value) => formatDate(value),
};

export function type(list: TypeList): FieldType<string> {
  return {
    schema: z.string(),
    types: list,
    write: (input, _, edit) => edit.type(list, input),
    show: (value) => typeName(value).replace(/^Unknown$/, ""),
  };
}

/** A handle, given as a handle or a Gramps ID. An empty one clears it, to `none`. */
export function reference(kind: string, none: "" | null = ""): FieldType<string> {
  return {
    schema: z.string(),
    write: (input, current, edit) => (input.trim() ? edit.resolve(kind, input) : current ? none : (current ?? none)),
    show: (value, view) => asHandle(value) && view.label(kind, asHandle(value)),
    identify: asHandle,
  };
}

/** Text, or an object. Where text is allowed, some clients send an object as its JSON, which no repair would notice. */
export function textOr(shape: Record<string, z.ZodType>): z.ZodType<string | Data> {
  const fromJson = (input: unknown): unknown =>
    (typeof input === "string" && /^\s*\{/.test(input) && parseJson(input)) || input;
  return z.preprocess(fromJson, z.union([z.string(), z.strictObject(shape)]));
}

/** A reference, or the fields of a record to be made for it. */
export function referenceOrNew(kind: string, fields: Record<string, z.ZodType>): FieldType<string | Data> {
  const existing = reference(kind);
  return {
    ...existing,
    schema: textOr(fields),
    parts: Object.keys(fields),
    async write(input, current, edit) {
      if (typeof input !== "string") return handleOf(await edit.create(kind, input));
      try {
        return await existing.write(input, current, edit);
      } catch (error) {
        if (error instanceof ToolError) error.message += ` A new ${kind} is {${Object.keys(fields).join(", ")}}.`;
        throw error;
      }
    },
  };
}

export function coordinate(most: 90 | 180, letters: "NS" | "EW"): FieldType<string | number> {
  const pattern = new RegExp(`^[${letters}+-]? ?(\\d+(?:[.,]\\d+)?)(?:[°:][\\d.,:'"′″ ]*)? ?[${letters}]?$`, "i");
  return {
    schema: z.union([z.number(), z.string()]),
    write(input) {
      const written = `${input}`.trim();
      const degrees = pattern.exec(written)?.[1];
      if (written === "" || (degrees && Number.parseFloat(degrees) <= most)) return written;
      throw new ToolError(
        `"${written}" is not a number of degrees from -${most} to ${most}, or ${letters[0]} or ${letters[1]}.`,
      );
    },
    show: asText,
  };
}

export const colour: FieldType<string> = { ...text, schema: z.string().regex(/^#(?:[0-9a-fA-F]{6}){1,2}$/) };

const isRegion = (sides: number[]): boolean => sides.length === 4 && sides[0]! < sides[2]! && sides[1]! < sides[3]!;

/** A part of a picture. An empty list is all of it. */
export const region: FieldType<number[]> = {
  schema: z
    .array(z.int().min(0).max(100))
    .refine((sides) => sides.length === 0 || isRegion(sides), "Give left, top, right and bottom")
    .describe("Left, top, right and bottom, in per cent"),
  write: (sides) => (sides.length > 0 ? sides : null),
  show: () => "",
};

const SHORTENING_WARNING_CHARACTERS = 1000;

export function noteText(value: unknown): string {
  return asText(value) || asText(asData(value)["string"]);
}

/** A note's text. Its links and styles are ranges of characters, which follow their words to where these now stand. */
export const styledText: FieldType<string> = {
  schema: z.string(),
  show: noteText,
  write(string, current, edit) {
    const move = rangeMapper(noteText(current), string);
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
    if (shortening > SHORTENING_WARNING_CHARACTERS)
      edit.warn(`The text is ${shortening} characters shorter. If that was not meant, undo it.`);
    return { _class: "StyledText", ...asData(current), string, tags };
  },
};

/** Maps a range of one text onto its edited version. Gramps counts code points. */
function rangeMapper(oldText: string, newText: string): (range: number[]) => number[] | undefined {
  const before = Array.from(oldText);
  const after = Array.from(newText);
  const shortest = Math.min(before.length, after.length);
  let head = 0;
  while (head < shortest && before[head] === after[head]) head++;
  let tail = 0;
  while (tail < shortest - head && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const editEnd = before.length - tail;
  const growth = after.length - before.length;

  return ([start = 0, end = 0]) => {
    if (end <= head || oldText === newText) return [start, end];
    if (start >= editEnd) return [start + growth, end + growth];
    if (start <= head && end >= editEnd && (start < head || end > editEnd)) return [start, end + growth];
    // Between two edits, the words may still be there. If they occur twice, the same occurrence is chosen.
    const words = before.slice(start, end).join("");
    const turn = before.slice(0, start).join("").split(words).length;
    const pieces = newText.split(words);
    if (words === "" || pieces.length < 2) return undefined;
    const moved = Array.from(pieces.slice(0, Math.min(turn, pieces.length - 1)).join(words)).length;
    return [moved, moved + end - start];
  };
}
