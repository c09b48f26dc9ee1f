// What the readers of the three forms of file have in common.
import { getHeapStatistics } from "node:v8";
import { ToolError } from "../../index.ts";
import type { Data, Link } from "../data.ts";
import { kinds } from "../model/kinds.ts";

/** All that a file holds. The records have the form in which Gramps Web sends them. */
export interface Contents {
  /** The records of each kind, by their handles. */
  readonly tables: ReadonlyMap<string, Map<string, Data>>;
  readonly bookmarks: Link[];
  /** The handle of the home person, or an empty string. */
  home: string;
  /** The folder that Gramps takes relative paths of media to start from. It may hold variables. */
  mediaPath: string;
}

export function emptyContents(): Contents {
  return { tables: new Map(kinds.map(({ name }) => [name, new Map()])), bookmarks: [], home: "", mediaPath: "" };
}

/** Most lists and dates of a tree are empty, so all records share these two. */
export const NO_ITEMS: readonly never[] = Object.freeze([]);
export const NO_DATE: Data = Object.freeze({
  calendar: 0,
  dateval: Object.freeze([0, 0, 0, false]),
  format: null,
  modifier: 0,
  newyear: 0,
  quality: 0,
  sortval: 0,
  text: "",
  year: 0,
});

/** V8 copies a shorter piece of a text. A longer one refers to the whole text, and so keeps that in memory. */
const MIN_SLICE_LENGTH = 13;

/**
 * Returns V8's single copy of a long text, which is what the name of a property is. That frees the XML around it, and
 * lets all the links to a record share one handle, which a `Map` then finds by its address.
 */
export function intern(text: string): string {
  if (text.length < MIN_SLICE_LENGTH) return text;
  const holder = Object.create(null) as Data;
  holder[text] = true;
  return Object.keys(holder)[0]!;
}

export const HOW_TO_EXPORT =
  'In Gramps, choose Family Trees > Export, then "Gramps XML (family tree)", and name the .gramps file that it writes.';

export function damaged(path: string, reason: string): ToolError {
  return new ToolError(`${path} is damaged or incomplete: ${reason.replace(/\.?$/, ".")} ${HOW_TO_EXPORT}`);
}

export function olderTree(path: string): ToolError {
  return new ToolError(`${path} is a tree of Gramps 5 or earlier, which only Gramps can read. ${HOW_TO_EXPORT}`);
}

export function tooLarge(path: string, limit: number, state: "" | " once it is unpacked" = ""): ToolError {
  const size = limit % 2 ** 20 === 0 ? `${limit / 2 ** 20} MB` : `${limit} bytes`;
  return new ToolError(`${path} is larger than ${size}${state}. Set GRAMPS_FILE_MAX_BYTES to allow more.`);
}

/** What a record takes in the indexes and in the privacy rule's decisions, with a margin over the benchmark's tree. */
export const BYTES_PER_RECORD = 1200;

/** The rest of the heap is for the work of calls. */
const MAX_HEAP_FRACTION = 0.75;

/**
 * Returns a function that adds up the bytes which a tree will take once all of it has been asked for. It throws when
 * they would not fit, because Node would end the process.
 */
export function memoryBudget(path: string): (bytes: number) => void {
  const limit = getHeapStatistics().heap_size_limit;
  let left = limit * MAX_HEAP_FRACTION;
  return (bytes) => {
    left -= bytes;
    if (left >= 0) return;
    const fix = `Set NODE_OPTIONS=--max-old-space-size=${Math.round((2 * limit) / 2 ** 20)} to give it twice as much.`;
    throw new ToolError(`${path} does not fit in Node's memory. ${fix}`);
  };
}
