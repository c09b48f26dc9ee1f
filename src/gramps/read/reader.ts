import { setImmediate as nextTurn } from "node:timers/promises";
import { ToolError } from "../../index.ts";
import type { Api } from "../api/api.ts";
import { ApiError, type Query } from "../api/transport.ts";
import { asData, asEntries, asHandles, asText, handleOf, type Data } from "../data.ts";
import type { Link, View } from "../model/fields.ts";
import { findKind, keyOf, kindOf, type Kind } from "../model/kinds.ts";
import { joined } from "../wording.ts";

/** Web servers refuse a request line of more than 4,094 or 8,190 bytes. */
const MAX_HANDLE_LIST_BYTES = 3800;

/** What the keys of `extended` hold, where a key is not a kind's own name. */
const extensions = new Map([
  ["children", "person"],
  ["father", "person"],
  ["mother", "person"],
  ["parent_families", "family"],
]);

type OnShow = (kind: Kind, record: Data, extent: "summary" | "whole") => void;

/**
 * Reads records for one call, each at most once. Records that are asked for in the same tick are fetched in one
 * request, so code that formats a record can simply await whatever it mentions.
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
  readonly #batches = new Map<string, { handles: string[]; loaded: Promise<Data[]> }>();
  readonly #named = new Map<string, Promise<Data[]>>();

  /** A result can leave out a record that the server fails on. A write cannot, so it sets `isStrict`. */
  constructor(api: Api, { isStrict = false, onShow }: { isStrict?: boolean; onShow?: OnShow } = {}) {
    this.noteShown = onShow ?? (() => {});
    this.api = api;
    this.#isStrict = isStrict;
  }

  get(kind: string, handle: string): Promise<Data | undefined> {
    if (handle === "") return Promise.resolve(undefined);
    const key = keyOf({ kind, handle });
    if (!this.#records.has(key)) this.#records.set(key, this.#joinBatch(kindOf(kind), handle));
    return this.#records.get(key)!;
  }

  /** Returns the records that exist among `handles`. */
  async all(kind: string, handles: readonly string[]): Promise<Data[]> {
    return asEntries(await Promise.all(handles.map((handle) => this.get(kind, handle))));
  }

  async label(kind: string, handle: string): Promise<string> {
    const record = await this.get(kind, handle);
    return record ? this.line(kindOf(kind), record) : `(missing or hidden ${kind} ${handle})`;
  }

  async line(kind: Kind, record: Data): Promise<string> {
    this.noteShown(kind, record, "summary");
    return joined(" ", asText(record["gramps_id"]), await kind.summary(record, this)) || handleOf(record);
  }

  async referrers(kind: string, handle: string): Promise<Link[]> {
    const key = keyOf({ kind, handle });
    if (!this.#referrers.has(key)) await this.load(kindOf(kind), [handle], { backlinks: 1 });
    return this.#referrers.get(key) ?? [];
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
      return this.cacheRecords(kind, await this.api.get(`/${kind.plural}/`, query));
    } catch (error) {
      // The server may have failed on a related record, as it does on one that is hidden from a guest.
      if (!isCrash(error) || !query["extend"]) throw error;
      return this.fetch(kind, { ...query, extend: undefined, backlinks: undefined });
    }
  }

  /** Caches the records of a response and their related records, and returns the former. */
  cacheRecords(kind: Kind, answer: unknown): Data[] {
    // A record that is hidden or missing comes as an empty object.
    return asEntries([answer].flat())
      .filter(handleOf)
      .map(({ extended, backlinks, ...record }) => {
        const key = keyOf({ kind: kind.name, handle: handleOf(record) });
        if (!this.#records.has(key)) this.remember(kind.name, record);
        if (backlinks) this.#referrers.set(key, toLinks(backlinks));
        for (const [name, records] of Object.entries(asData(extended))) {
          const other = findKind(extensions.get(name) ?? name);
          if (other) this.cacheRecords(other, records);
        }
        return record;
      });
  }

  async #joinBatch(kind: Kind, handle: string): Promise<Data | undefined> {
    let batch = this.#batches.get(kind.name);
    if (!batch) {
      const handles: string[] = [];
      const loaded = nextTurn().then(() => {
        this.#batches.delete(kind.name);
        return this.load(kind, handles, { extend: kind.extend });
      });
      batch = { handles, loaded };
      this.#batches.set(kind.name, batch);
    }
    batch.handles.push(handle);
    return (await batch.loaded).find((record) => handleOf(record) === handle);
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
