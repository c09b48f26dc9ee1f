// Where a tree is kept: on a Gramps Web server (`api/`), or in a file (`file/`). The read tools know only what is here.
import type { Data, Link } from "./data.ts";
import type { Kind, RecordWithKind } from "./model/kinds.ts";
import type { Settings } from "./settings.ts";

export interface Backend {
  /** Returns the tree for one call. It may return the same one again, for as long as nothing in it has changed. */
  open(): WholeTree;
}

export type Paging = { page: number; pagesize: number };

/** What will be read next. A back end that pays for each request fetches it along with the records. */
export interface Prefetch {
  /** The keys of the records whose targets are needed, joined by commas, or `all`. */
  readonly extend?: string;
  /** Whether what refers to the records is needed. */
  readonly backlinks?: 1;
}

/**
 * A tree with nothing hidden. Its records have the form in which Gramps Web sends them, with types as English names.
 * Tools do not read it directly, but through a `Reader`, which applies the privacy rule.
 */
export interface WholeTree {
  readonly settings: Settings;
  /** How many records to work on at once. More take fewer requests, and fewer take less memory and time. */
  readonly batchSize: number;

  /** Returns the same object each time for one record. */
  get(kind: Kind, handle: string): Promise<Data | undefined>;
  /** Returns the records that exist among `handles`, as they are now. */
  load(kind: Kind, handles: readonly string[], prefetch?: Prefetch): Promise<Data[]>;
  /** Returns a record as it is now. Unlike `get` and `load`, it throws if the record is there but cannot be read. */
  byHandle(kind: Kind, handle: string, prefetch?: Prefetch): Promise<Data | undefined>;
  /** Returns one of the records with this Gramps ID. */
  byId(kind: Kind, id: string, prefetch?: Prefetch): Promise<Data | undefined>;
  /** Returns what refers to a record, or undefined if that cannot be found out. */
  usersOf(kind: Kind, handle: string): Promise<Link[] | undefined>;
  /** Returns every record of a kind. */
  scan(kind: Kind): Promise<readonly Data[]>;
  /** Returns one page of a kind's records, or undefined if the caller has to sort them itself. */
  page(kind: Kind, paging: Paging, sort?: string): Promise<RecordPage | undefined>;
  /** Finds records by their words. The query has quoted terms, each perhaps with a final `*`, and `OR`. */
  search(query: string, kinds: readonly Kind[], paging: Paging): Promise<SearchPage>;

  about(): Promise<TreeFacts>;
  bookmarks(): Promise<Link[]>;
  /** Returns the types that the tree's users have added, by the keys in `TypeList.custom`. */
  customTypes(): Promise<unknown>;
  /** Returns one page of the changes, newest first. */
  history(paging: Paging): Promise<HistoryPage>;
  /** Returns a media record's file, or a scaled picture of it. Throws if it is missing or larger than the settings allow. */
  mediaFile(media: Data, thumbnail?: Thumbnail): Promise<Buffer>;
}

export interface RecordPage {
  readonly records: readonly Data[];
  readonly total: number;
  /** Says what is wrong with the page, if anything is. */
  readonly remark?: string;
}

export interface SearchPage {
  readonly hits: readonly RecordWithKind[];
  readonly total: number;
}

export interface TreeFacts {
  readonly name: string;
  /** The number of records, by the plural of their kind. */
  readonly counts: Data;
  /** The handle of the home person, or an empty string. */
  readonly home: string;
  /** A line that says where the tree comes from. */
  readonly origin: string;
}

export interface HistoryPage {
  readonly entries: readonly HistoryEntry[];
  readonly total: number;
}

export interface HistoryEntry {
  /** The number that an undo takes. A file has none. */
  readonly id?: number;
  readonly description: string;
  readonly user: string;
  readonly seconds: number;
  /** The changes, in the shape of a write's response. `old` and `new` are present only if they were asked for. */
  readonly items: readonly Data[];
}

export interface Thumbnail {
  /** The longer side, in pixels. */
  readonly size: number;
  /** Left, top, right and bottom, in per cent, or empty for the whole picture. */
  readonly region: readonly number[];
}
