import { setImmediate as nextTurn } from "node:timers/promises";
import { ToolError } from "../../index.ts";
import type {
  HistoryPage,
  Paging,
  Prefetch,
  RecordPage,
  SearchPage,
  Thumbnail,
  TreeFacts,
  WholeTree,
} from "../backend.ts";
import { getOrCreate } from "../collections.ts";
import {
  asData,
  asEntries,
  asHandle,
  asHandles,
  asText,
  handleOf,
  idOf,
  toTable,
  type Data,
  type Link,
} from "../data.ts";
import { noThumbnail, tooLarge } from "../media/files.ts";
import { findKind, kinds, type Kind } from "../model/kinds.ts";
import { keyOf } from "../model/links.ts";
import { ownedKinds } from "../privacy/privacy.ts";
import type { Settings } from "../settings.ts";
import type { Api } from "./api.ts";
import { history } from "./history.ts";
import { ApiError, ResponseTooLarge, type Query } from "./transport.ts";

/** Web servers refuse a request line of more than 4,094 or 8,190 bytes. */
const MAX_HANDLE_LIST_BYTES = 3800;

const SCAN_PAGE_SIZE = 2000;

/** What the keys of `extended` hold, where a key is not a kind's own name. */
const extensions = new Map([
  ["children", "person"],
  ["father", "person"],
  ["mother", "person"],
  ["parent_families", "family"],
]);

/**
 * A tree on Gramps Web, for one call. It fetches each record at most once. Records that are asked for in the same tick
 * are fetched in one request, so code that formats a record can simply await whatever it mentions.
 *
 * It never asks for the API's `profile`, which fails a whole list for one broken reference or date.
 */
export class ServerTree implements WholeTree {
  readonly settings: Settings;
  readonly batchSize = SCAN_PAGE_SIZE;
  readonly #api: Api;
  readonly #isStrict: boolean;
  readonly #records = new Map<string, Promise<Data | undefined>>();
  readonly #referrers = new Map<string, Link[]>();
  readonly #batches = new Map<string, { handles: Set<string>; loaded: Promise<Map<string, Data>> }>();
  readonly #scans = new Map<Kind, Promise<Data[]>>();

  /** A result can leave out a record that the server fails on. A write cannot, so it sets `isStrict`. */
  constructor(api: Api, { isStrict = false } = {}) {
    this.settings = api.settings;
    this.#api = api;
    this.#isStrict = isStrict;
  }

  get(kind: Kind, handle: string): Promise<Data | undefined> {
    const key = keyOf({ kind: kind.name, handle });
    return getOrCreate(this.#records, key, () => this.#joinBatch(kind, handle, this.#prefetchFor(kind)));
  }

  /** A record that the server fails on is left out, and does not take the others with it. */
  async load(kind: Kind, handles: readonly string[], prefetch: Prefetch = {}): Promise<Data[]> {
    if (handles.length === 0) return [];
    const list = handles.join(",");
    if (handles.length === 1 || encodeURI(list).length <= MAX_HANDLE_LIST_BYTES) {
      try {
        const records = await this.#fetch(kind, { ...prefetch, handles: list });
        for (const key of handles.map((handle) => keyOf({ kind: kind.name, handle }))) {
          if (!this.#records.has(key)) this.#records.set(key, Promise.resolve(undefined));
        }
        return records;
      } catch (error) {
        if (!isCrash(error) || this.#isStrict) throw error;
        if (handles.length === 1) return [];
      }
    }
    const half = Math.ceil(handles.length / 2);
    const first = await this.load(kind, handles.slice(0, half), prefetch);
    return [...first, ...(await this.load(kind, handles.slice(half), prefetch))];
  }

  async byHandle(kind: Kind, handle: string, prefetch?: Prefetch): Promise<Data | undefined> {
    return (await this.#fetch(kind, { ...prefetch, handles: handle })).find((record) => handleOf(record) === handle);
  }

  async byId(kind: Kind, id: string, prefetch?: Prefetch): Promise<Data | undefined> {
    try {
      return (await this.#fetch(kind, { ...prefetch, gramps_id: id }))[0];
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    }
  }

  async usersOf(kind: Kind, handle: string): Promise<Link[] | undefined> {
    const key = keyOf({ kind: kind.name, handle });
    if (!this.#referrers.has(key)) await this.#joinBatch(kind, handle, { backlinks: 1 });
    return this.#referrers.get(key);
  }

  scan(kind: Kind): Promise<Data[]> {
    return getOrCreate(this.#scans, kind, () => this.#fetchAll(kind));
  }

  async #fetchAll(kind: Kind): Promise<Data[]> {
    const records: Data[] = [];
    for (let page = 1, total = 1; (page - 1) * SCAN_PAGE_SIZE < total; page++) {
      const { backlinks } = this.#prefetchFor(kind);
      const found = await this.#fetchPage(kind, { page, pagesize: SCAN_PAGE_SIZE }, { backlinks });
      // A record that was fetched before stays the same object.
      records.push(...(await this.#all(kind, found.records)));
      total = found.total;
    }
    return records;
  }

  async page(kind: Kind, paging: Paging, sort?: string): Promise<RecordPage> {
    const { isDamaged, ...found } = await this.#fetchPage(kind, paging, { sort, extend: kind.extend });
    const remark = `Gramps Web failed on a damaged record, so this page ${sort ? "is not sorted" : "may lack it"}.`;
    return isDamaged ? { ...found, remark } : found;
  }

  async #fetchPage(kind: Kind, { page, pagesize }: Paging, query: Query): Promise<RecordPage & { isDamaged?: true }> {
    const path = `/${kind.plural}/`;
    try {
      const { items, total } = await this.#api.page(path, { page, pagesize, ...query });
      return { records: this.#cache(kind, items), total };
    } catch (error) {
      if (!isCrash(error)) throw error;
      // Ask for as little as possible, and then for the records in a way that gets round the damaged one.
      const { items, total } = await this.#api.page(path, { page, pagesize, keys: "handle" });
      return { records: await this.#all(kind, items), total, isDamaged: true };
    }
  }

  async #all(kind: Kind, items: readonly Data[]): Promise<Data[]> {
    return asEntries(await Promise.all(items.map((item) => this.get(kind, handleOf(item)))));
  }

  async search(query: string, only: readonly Kind[], { page, pagesize }: Paging): Promise<SearchPage> {
    // An index in PostgreSQL misreads a quoted word that ends in `*` or holds a colon.
    const words = query.replace(/"([^"]*)"/g, (term, text: string) => {
      const [word, second] = text.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
      return word && !second && !/^(?:and|or|not|near)$/i.test(word) ? word : term;
    });
    const type = only.map(({ name }) => name).join(",") || undefined;
    const { items, total } = await this.#api.page("/search/", { query: words, type, page, pagesize });
    const hits = items.flatMap((item) => {
      const kind = findKind(item["object_type"]);
      return kind ? this.#cache(kind, item["object"]).map((record) => ({ kind, record })) : [];
    });
    return { hits, total };
  }

  async about(): Promise<TreeFacts> {
    const metadata = asData(await this.#api.get("/metadata/"));
    const part = (key: string, member: string): string => asText(asData(metadata[key])[member]) || "unknown";
    return {
      name: part("database", "name"),
      counts: asData(metadata["object_counts"]),
      home: asHandle(metadata["default_person"]),
      origin: `Server: Gramps Web API ${part("gramps_webapi", "version")}, Gramps ${part("gramps", "version")}`,
    };
  }

  async bookmarks(): Promise<Link[]> {
    const all = asData(await this.#api.get("/bookmarks/"));
    return kinds.flatMap(({ name, plural }) => asHandles(all[plural]).map((handle) => ({ kind: name, handle })));
  }

  customTypes(): Promise<unknown> {
    return this.#api.get("/types/custom/");
  }

  history(paging: Paging): Promise<HistoryPage> {
    return history(this.#api, paging);
  }

  async mediaFile(media: Data, thumbnail?: Thumbnail): Promise<Buffer> {
    const crop = thumbnail?.region.length ? `cropped/${thumbnail.region.join("/")}/` : "";
    const part = thumbnail ? `${crop}thumbnail/${thumbnail.size}` : "file";
    const path = `/media/${encodeURIComponent(handleOf(media))}/${part}`;
    try {
      return (await this.#api.read({ method: "GET", path, maxBytes: this.settings.media.maxBytes })).bytes;
    } catch (error) {
      if (error instanceof ResponseTooLarge) throw tooLarge(this.settings.media, "A small thumbnail may do.");
      if (!(error instanceof ApiError)) throw error;
      if (error.status === 404)
        throw new ToolError(`The file of ${idOf(media)} is missing from the Gramps Web server.`);
      throw error.status === 415 ? noThumbnail(media) : error;
    }
  }

  async #fetch(kind: Kind, query: Query): Promise<Data[]> {
    try {
      return this.#cache(kind, await this.#api.get(`/${kind.plural}/`, query));
    } catch (error) {
      // The server may have failed on a related record, as it does on one that is hidden from a guest.
      if (!isCrash(error) || !query["extend"]) throw error;
      return this.#fetch(kind, { ...query, extend: undefined, backlinks: undefined });
    }
  }

  /** Caches the records of a response and their related records, and returns the former. */
  #cache(kind: Kind, answer: unknown): Data[] {
    // A record that is hidden or missing comes as an empty object.
    return asEntries([answer].flat())
      .filter(handleOf)
      .map(({ extended, backlinks, ...record }) => {
        const key = keyOf({ kind: kind.name, handle: handleOf(record) });
        if (!this.#records.has(key)) this.#records.set(key, Promise.resolve(record));
        if (backlinks) this.#referrers.set(key, toLinks(backlinks));
        for (const [name, records] of Object.entries(asData(extended))) {
          const other = findKind(extensions.get(name) ?? name);
          if (other) this.#cache(other, records);
        }
        return record;
      });
  }

  /** Whether some kinds are shown depends on what uses them, which can come in the same response. */
  #prefetchFor(kind: Kind): Prefetch {
    const needsUsers = this.settings.privacy !== "show-all" && !this.#isStrict && ownedKinds.has(kind.name);
    return needsUsers ? { backlinks: 1 } : { extend: kind.extend };
  }

  async #joinBatch(kind: Kind, handle: string, prefetch: Prefetch): Promise<Data | undefined> {
    const name = `${kind.name} ${Object.keys(prefetch).join()}`;
    let batch = this.#batches.get(name);
    if (!batch) {
      const handles = new Set<string>();
      const loaded = nextTurn().then(async () => {
        this.#batches.delete(name);
        return toTable(await this.load(kind, [...handles], prefetch));
      });
      batch = { handles, loaded };
      this.#batches.set(name, batch);
    }
    batch.handles.add(handle);
    return (await batch.loaded).get(handle);
  }
}

/** The API itself failed, as it does on a damaged record. A proxy's 502 to 504 mean that it is down. */
function isCrash(error: unknown): boolean {
  return error instanceof ApiError && error.status === 500;
}

function toLinks(backlinks: unknown): Link[] {
  return Object.entries(asData(backlinks)).flatMap(([kind, handles]) =>
    findKind(kind) ? [...new Set(asHandles(handles))].map((handle) => ({ kind, handle })) : [],
  );
}
