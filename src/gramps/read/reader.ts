import { setImmediate as nextTurn } from "node:timers/promises";
import { ToolError } from "../../index.ts";
import type { Api } from "../api/api.ts";
import { ApiError, type Query } from "../api/transport.ts";
import { asData, asEntries, asHandles, asText, handleOf, type Data } from "../data.ts";
import type { Link, View } from "../model/fields.ts";
import { findKind, keyOf, kindOf, linksIn, type Kind } from "../model/kinds.ts";
import { ownedKinds, Privacy } from "../privacy/privacy.ts";
import { joined } from "../wording.ts";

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

type OnShow = (kind: Kind, record: Data, extent: "summary" | "whole") => void;

interface ReaderOptions {
  /** A result can leave out a record that the server fails on. A write cannot, so it sets this. */
  isStrict?: boolean;
  onShow?: OnShow;
  /** The reader that words labels, if this one holds records that are being changed. */
  shown?: Reader;
}

/**
 * Reads records for one call, each at most once. Records that are asked for in the same tick are fetched in one
 * request, so code that formats a record can simply await whatever it mentions.
 *
 * Its records are whole. Tools read through `shown`, which leaves out what is hidden, and so do labels.
 *
 * It never asks for the API's `profile`, which fails a whole list for one broken reference or date.
 */
export class Reader implements View {
  readonly api: Api;
  /** Call this for each record that a result shows. */
  readonly noteShown: OnShow;
  readonly #isStrict: boolean;
  readonly #records = new Map<string, Promise<Data | undefined>>();
  readonly #referrers = new Map<string, Link[]>();
  readonly #batches = new Map<string, { handles: Set<string>; loaded: Promise<Map<string, Data>> }>();
  readonly #named = new Map<string, Promise<Data[]>>();

  #shown: Reader | undefined;
  /** Undefined unless this reader hides anything. */
  readonly privacy: Privacy | undefined;

  constructor(api: Api, { isStrict = false, onShow, shown }: ReaderOptions = {}, privacy?: Privacy) {
    this.noteShown = onShow ?? (() => {});
    this.api = api;
    this.privacy = privacy;
    this.#isStrict = isStrict;
    this.#shown = shown;
  }

  /** The reader of what the model may see. */
  get shown(): Reader {
    const level = this.api.settings.privacy;
    if (this.privacy || level === "show-all") return this;
    this.#shown ??= new ScreenedReader(this, new Privacy(this, level));
    return this.#shown;
  }

  /** Returns a reader that hides only what is marked private. Nothing that it reads may be quoted. */
  withLiving(): Reader {
    return new ScreenedReader(this, new Privacy(this, "show-living"));
  }

  /** Returns what this reader would show of a whole record. */
  async screen(kind: string, record: Data): Promise<Data | undefined> {
    return this.privacy ? this.privacy.screen(kind, record) : record;
  }

  get(kind: string, handle: string): Promise<Data | undefined> {
    if (handle === "") return Promise.resolve(undefined);
    const key = keyOf({ kind, handle });
    if (!this.#records.has(key))
      this.#records.set(key, this.#joinBatch(kindOf(kind), handle, this.#queryFor(kindOf(kind))));
    return this.#records.get(key)!;
  }

  /** Returns the records that exist among `handles`. */
  async all(kind: string, handles: readonly string[]): Promise<Data[]> {
    return asEntries(await Promise.all(handles.map((handle) => this.get(kind, handle))));
  }

  async label(kind: string, handle: string, date?: unknown): Promise<string> {
    const record = await this.shown.get(kind, handle);
    return record ? this.shown.line(kindOf(kind), record, date) : `(missing or hidden ${kind} ${handle})`;
  }

  async line(kind: Kind, record: Data, date?: unknown): Promise<string> {
    this.noteShown(kind, record, "summary");
    return joined(" ", asText(record["gramps_id"]), await kind.summary(record, this, date)) || handleOf(record);
  }

  async referrers(kind: string, handle: string): Promise<Link[]> {
    return (await this.usersOf(kind, handle)) ?? [];
  }

  /** What refers to a record, or undefined if the server does not say. */
  async usersOf(kind: string, handle: string): Promise<Link[] | undefined> {
    const key = keyOf({ kind, handle });
    if (!this.#referrers.has(key)) await this.#joinBatch(kindOf(kind), handle, { backlinks: 1 });
    return this.#referrers.get(key);
  }

  /** Returns every record of a kind. */
  async scan(kind: Kind): Promise<Data[]> {
    const records: Data[] = [];
    for (let page = 1, total = 1; (page - 1) * SCAN_PAGE_SIZE < total; page++) {
      const paging = { page, pagesize: SCAN_PAGE_SIZE };
      const path = `/${kind.plural}/`;
      try {
        const found = await this.api.page(path, { ...paging, ...this.#queryFor(kind), extend: undefined });
        records.push(...this.#cache(kind, found.items));
        total = found.total;
      } catch (error) {
        if (!isCrash(error)) throw error;
        const found = await this.api.page(path, { ...paging, keys: "handle" });
        records.push(...(await this.all(kind.name, found.items.map(handleOf))));
        total = found.total;
      }
    }
    return records;
  }

  /** What refers to any of the records, each once. */
  async referrersOfAll(links: readonly Link[]): Promise<Link[]> {
    for (const kind of new Set(links.map((link) => link.kind))) {
      const handles = links.filter((link) => link.kind === kind).map(({ handle }) => handle);
      await this.load(kindOf(kind), handles, { backlinks: 1 });
    }
    const all = links.flatMap((link) => {
      const referrers = this.#referrers.get(keyOf(link));
      // Deleting without knowing the referrers could leave broken references behind.
      if (!referrers) throw new ToolError(`Gramps Web did not say what refers to the ${link.kind} ${link.handle}.`);
      return referrers;
    });
    return [...new Map(all.map((link) => [keyOf(link), link])).values()];
  }

  named(kind: string): Promise<Data[]> {
    if (!this.#named.has(kind)) this.#named.set(kind, this.fetch(kindOf(kind), {}));
    return this.#named.get(kind)!;
  }

  /** Makes `get` return this record from now on. */
  remember(kind: string, record: Data): void {
    this.#records.set(keyOf({ kind, handle: handleOf(record) }), Promise.resolve(record));
  }

  /** Fetches records afresh. One that the server fails on is left out, and does not take the others with it. */
  async load(kind: Kind, handles: readonly string[], query: Query = {}): Promise<Data[]> {
    if (handles.length === 0) return [];
    const list = handles.join(",");
    if (handles.length === 1 || encodeURI(list).length <= MAX_HANDLE_LIST_BYTES) {
      try {
        const records = await this.fetch(kind, { ...query, handles: list });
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
    const first = await this.load(kind, handles.slice(0, half), query);
    return [...first, ...(await this.load(kind, handles.slice(half), query))];
  }

  async fetch(kind: Kind, query: Query): Promise<Data[]> {
    try {
      return this.#cache(kind, await this.api.get(`/${kind.plural}/`, query));
    } catch (error) {
      // The server may have failed on a related record, as it does on one that is hidden from a guest.
      if (!isCrash(error) || !query["extend"]) throw error;
      return this.fetch(kind, { ...query, extend: undefined, backlinks: undefined });
    }
  }

  /** Returns the records of one of the API's responses. */
  accept(kind: Kind, answer: unknown): Promise<Data[]> {
    return Promise.resolve(this.#cache(kind, answer));
  }

  /** Caches the records of a response and their related records, and returns the former. */
  #cache(kind: Kind, answer: unknown): Data[] {
    // A record that is hidden or missing comes as an empty object.
    return asEntries([answer].flat())
      .filter(handleOf)
      .map(({ extended, backlinks, ...record }) => {
        const key = keyOf({ kind: kind.name, handle: handleOf(record) });
        if (!this.#records.has(key)) this.remember(kind.name, record);
        if (backlinks) this.#referrers.set(key, toLinks(backlinks));
        for (const [name, records] of Object.entries(asData(extended))) {
          const other = findKind(extensions.get(name) ?? name);
          if (other) this.#cache(other, records);
        }
        return record;
      });
  }

  /** Whether some kinds are shown depends on what uses them, which can come in the same response. */
  #queryFor(kind: Kind): Query {
    const needsUsers = this.#shown?.privacy && !this.#isStrict && ownedKinds.has(kind.name);
    return needsUsers ? { backlinks: 1 } : { extend: kind.extend };
  }

  async #joinBatch(kind: Kind, handle: string, query: Query): Promise<Data | undefined> {
    const name = `${kind.name} ${Object.keys(query).join()}`;
    let batch = this.#batches.get(name);
    if (!batch) {
      const handles = new Set<string>();
      const loaded = nextTurn().then(async () => {
        this.#batches.delete(name);
        const records = await this.load(kind, [...handles], query);
        return new Map(records.map((record) => [handleOf(record), record]));
      });
      batch = { handles, loaded };
      this.#batches.set(name, batch);
    }
    batch.handles.add(handle);
    return (await batch.loaded).get(handle);
  }
}

/** Passes on what `Privacy` leaves of another reader's records. To it, a hidden record does not exist. */
class ScreenedReader extends Reader {
  readonly #whole: Reader;
  readonly #screened = new Map<string, Promise<Data | undefined>>();

  constructor(whole: Reader, privacy: Privacy) {
    super(whole.api, { onShow: whole.noteShown }, privacy);
    this.#whole = whole;
  }

  override get(kind: string, handle: string): Promise<Data | undefined> {
    const key = keyOf({ kind, handle });
    if (!this.#screened.has(key)) {
      const screened = this.#whole.get(kind, handle).then((record) => record && this.screen(kind, record));
      this.#screened.set(key, screened);
    }
    return this.#screened.get(key)!;
  }

  override remember(kind: string, record: Data): void {
    this.#screened.set(keyOf({ kind, handle: handleOf(record) }), Promise.resolve(record));
  }

  override async usersOf(kind: string, handle: string): Promise<Link[]> {
    const links = await this.#whole.referrers(kind, handle);
    const users = await Promise.all(links.map((link) => this.get(link.kind, link.handle)));
    const isShown = (user: Data | undefined, link: Link): boolean =>
      user !== undefined && (link.kind === "note" || linksIn(user).some((other) => other.handle === handle));
    return links.filter((link, index) => isShown(users[index], link));
  }

  override async scan(kind: Kind): Promise<Data[]> {
    // Reading these whole takes far fewer requests than reading most of them by their handles.
    const related = ["person", "family", "event", "citation"];
    if (related.includes(kind.name))
      await Promise.all(related.filter((name) => name !== kind.name).map((name) => this.#whole.scan(kindOf(name))));
    return this.#shownOf(kind, await this.#whole.scan(kind));
  }

  override async fetch(kind: Kind, query: Query): Promise<Data[]> {
    return this.#shownOf(kind, await this.#whole.fetch(kind, query));
  }

  override async accept(kind: Kind, answer: unknown): Promise<Data[]> {
    return this.#shownOf(kind, await this.#whole.accept(kind, answer));
  }

  #shownOf(kind: Kind, records: readonly Data[]): Promise<Data[]> {
    return this.all(kind.name, records.map(handleOf));
  }
}

/** The API itself failed, as it does on a damaged record. A proxy's 502 to 504 mean that it is down. */
export function isCrash(error: unknown): boolean {
  return error instanceof ApiError && error.status === 500;
}

function toLinks(backlinks: unknown): Link[] {
  return Object.entries(asData(backlinks)).flatMap(([kind, handles]) =>
    findKind(kind) ? [...new Set(asHandles(handles))].map((handle) => ({ kind, handle })) : [],
  );
}
