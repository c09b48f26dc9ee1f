import type { HistoryPage, Paging, RecordPage, SearchPage, Thumbnail, TreeFacts, WholeTree } from "../backend.ts";
import { getOrCreate } from "../collections.ts";
import { asNumber, handleOf, type Data, type Link } from "../data.ts";
import { kinds, type Kind } from "../model/kinds.ts";
import { itemsOnPage } from "../read/pages.ts";
import type { Settings } from "../settings.ts";
import type { Contents } from "./contents.ts";
import { TreeIndex } from "./tree-index.ts";

export interface LoadedTree {
  readonly contents: Contents;
  readonly name: string;
  /** A line that says where the tree comes from. */
  readonly origin: string;
  /** Returns the file of a media record. Throws if it is missing, or is larger than `maxBytes`. */
  readMedia(media: Data, maxBytes: number): Promise<Buffer>;
}

/** A tree that is held in memory, and never changes. Each method waits until it has been read. */
export class MemoryTree implements WholeTree {
  readonly settings: Settings;
  /** What a batch of this size allocates is still young when it is collected, which halves the time of a scan. */
  readonly batchSize = 50;
  readonly #loaded: Promise<LoadedTree>;
  readonly #index: Promise<TreeIndex>;

  constructor(loading: Promise<LoadedTree>, settings: Settings) {
    this.settings = settings;
    this.#loaded = loading;
    this.#index = loading.then(({ contents }) => new TreeIndex(contents));
    // Each call that needs the tree reports the failure.
    this.#index.catch(() => {});
  }

  get(kind: Kind, handle: string): Promise<Data | undefined> {
    return this.#index.then((index) => index.get(kind, handle));
  }

  async load(kind: Kind, handles: readonly string[]): Promise<Data[]> {
    const index = await this.#index;
    return handles.map((handle) => index.get(kind, handle)).filter((record) => record !== undefined);
  }

  byHandle(kind: Kind, handle: string): Promise<Data | undefined> {
    return this.get(kind, handle);
  }

  async byId(kind: Kind, id: string): Promise<Data | undefined> {
    return (await this.#index).byId(kind, id);
  }

  usersOf(kind: Kind, handle: string): Promise<Link[]> {
    return this.#index.then((index) => index.usersOf(kind, handle));
  }

  async scan(kind: Kind): Promise<readonly Data[]> {
    return (await this.#index).all(kind);
  }

  async page(kind: Kind, paging: Paging, sort = "gramps_id"): Promise<RecordPage | undefined> {
    const all = await this.scan(kind);
    const ordered = sort === "gramps_id" ? all : sort === "-gramps_id" && all.toReversed();
    return ordered ? { records: itemsOnPage(ordered, paging), total: all.length } : undefined;
  }

  async search(query: string, only: readonly Kind[], paging: Paging): Promise<SearchPage> {
    const hits = (await this.#index).search(query, only.length > 0 ? only : kinds);
    return { hits: itemsOnPage(hits, paging), total: hits.length };
  }

  async about(): Promise<TreeFacts> {
    const { contents, name, origin } = await this.#loaded;
    const counts = Object.fromEntries(kinds.map((kind) => [kind.plural, contents.tables.get(kind.name)!.size]));
    return { name, counts, home: contents.home, origin };
  }

  async bookmarks(): Promise<Link[]> {
    const { bookmarks } = (await this.#loaded).contents;
    return kinds.flatMap(({ name }) => bookmarks.filter(({ kind }) => kind === name));
  }

  async customTypes(): Promise<unknown> {
    return (await this.#index).customTypes();
  }

  /** A file keeps no history, only the time at which each record was last changed. */
  async history(paging: Paging): Promise<HistoryPage> {
    const index = await this.#index;
    const byTime = new Map<number, Data[]>();
    for (const kind of kinds) {
      for (const record of index.all(kind)) {
        const item = { type: "last change of", _class: kind.name, handle: handleOf(record) };
        getOrCreate(byTime, asNumber(record["change"]), (): Data[] => []).push(item);
      }
    }
    const newestFirst = [...byTime.keys()].toSorted((one, other) => other - one);
    const times = itemsOnPage(newestFirst, paging);
    const entries = times.map((seconds) => ({ description: "", user: "", seconds, items: byTime.get(seconds)! }));
    return { entries, total: byTime.size };
  }

  async mediaFile(media: Data, thumbnail?: Thumbnail): Promise<Buffer> {
    const loaded = await this.#loaded;
    const read = (maxBytes: number): Promise<Buffer> => loaded.readMedia(media, maxBytes);
    if (!thumbnail) return read(this.settings.media.maxBytes);
    const { makeThumbnail } = await import("../media/thumbnail.ts");
    return makeThumbnail(media, read, thumbnail, this.settings.media);
  }
}
