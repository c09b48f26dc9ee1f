import { ToolError } from "../../index.ts";
import type { Prefetch, WholeTree } from "../backend.ts";
import { getOrCreate } from "../collections.ts";
import { asEntries, asText, handleOf, toTable, type Data, type Link, type Table } from "../data.ts";
import type { View } from "../model/fields.ts";
import { kindOf, kinds, type Kind } from "../model/kinds.ts";
import { keyOf, linksIn } from "../model/links.ts";
import { Privacy } from "../privacy/privacy.ts";
import type { Settings } from "../settings.ts";
import { joined } from "../wording.ts";

type OnShow = (kind: Kind, record: Data, extent: "summary" | "whole") => void;

interface ReaderOptions {
  onShow?: OnShow;
  /** The reader that words labels, if this one holds records that are being changed. */
  shown?: Reader;
}

/**
 * Reads the records of either back end, and words their labels.
 *
 * Its records are whole. Tools read through `shown`, which leaves out what is hidden, and so do labels.
 */
export class Reader implements View {
  /** The back end's own tree. Pass any record that comes from it through `accept` before it is shown. */
  readonly tree: WholeTree;
  readonly settings: Settings;
  /** Call this for each record that a result shows. */
  readonly noteShown: OnShow;
  /** Undefined unless this reader hides anything. */
  readonly privacy: Privacy | undefined;
  readonly #remembered = new Map<string, Data>();
  readonly #tables = new Map<string, Promise<Table>>();
  #shown: Reader | undefined;

  constructor(tree: WholeTree, { onShow, shown }: ReaderOptions = {}, privacy?: Privacy) {
    this.tree = tree;
    this.settings = tree.settings;
    this.noteShown = onShow ?? (() => {});
    this.privacy = privacy;
    this.#shown = shown;
  }

  /** The reader of what the model may see. */
  get shown(): Reader {
    const level = this.settings.privacy;
    if (this.privacy || level === "show-all") return this;
    this.#shown ??= new ScreenedReader(this, new Privacy(this, level));
    return this.#shown;
  }

  /** Returns a reader that hides only what is marked private. Nothing that it reads may be quoted. */
  withLiving(): Reader {
    return new ScreenedReader(this, new Privacy(this, "show-living"));
  }

  /** Returns what this reader would show of a whole record. */
  screen(kind: string, record: Data): Promise<Data | undefined> {
    return this.privacy ? this.privacy.screen(kind, record) : Promise.resolve(record);
  }

  get(kind: string, handle: string): Promise<Data | undefined> {
    if (handle === "") return Promise.resolve(undefined);
    const remembered = this.#remembered.size > 0 && this.#remembered.get(keyOf({ kind, handle }));
    return remembered ? Promise.resolve(remembered) : this.tree.get(kindOf(kind), handle);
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

  /** What refers to a record, or undefined if the back end does not say. */
  usersOf(kind: string, handle: string): Promise<Link[] | undefined> {
    return this.tree.usersOf(kindOf(kind), handle);
  }

  /** What refers to any of the records, each once. */
  async referrersOfAll(links: readonly Link[]): Promise<Link[]> {
    const users = await Promise.all(links.map(({ kind, handle }) => this.usersOf(kind, handle)));
    const all = links.flatMap((link, index) => {
      const referrers = users[index];
      // Deleting without knowing the referrers could leave broken references behind.
      if (!referrers) throw new ToolError(`Gramps Web did not say what refers to the ${link.kind} ${link.handle}.`);
      return referrers;
    });
    return [...new Map(all.map((link) => [keyOf(link), link])).values()];
  }

  /** Returns every record of a kind. */
  async scan(kind: Kind): Promise<Data[]> {
    return [...(await this.tree.scan(kind))];
  }

  /** Returns every record of a kind by its handle, for work on the whole tree. The records must not be changed. */
  table(kind: string): Promise<Table> {
    return getOrCreate(this.#tables, kind, async () => toTable(await this.scan(kindOf(kind))));
  }

  named(kind: string): Promise<Data[]> {
    return this.scan(kindOf(kind));
  }

  /** Makes `get` return this record from now on. */
  remember(kind: string, record: Data): void {
    this.#remembered.set(keyOf({ kind, handle: handleOf(record) }), record);
  }

  /** Fetches records afresh. */
  async load(kind: Kind, handles: readonly string[], prefetch?: Prefetch): Promise<Data[]> {
    return this.accept(kind, await this.tree.load(kind, handles, prefetch));
  }

  /** Returns what this reader shows of records that came from `tree`. */
  accept(_: Kind, records: readonly (Data | undefined)[]): Promise<Data[]> {
    return Promise.resolve(asEntries(records));
  }
}

/** Passes on what `Privacy` leaves of another reader's records. To it, a hidden record does not exist. */
class ScreenedReader extends Reader {
  readonly #whole: Reader;
  /** What is shown of each record that has been asked for, by its kind and its handle. */
  readonly #screened = new Map(kinds.map(({ name }) => [name, new Map<string, Promise<Data | undefined>>()]));

  constructor(whole: Reader, privacy: Privacy) {
    super(whole.tree, { onShow: whole.noteShown }, privacy);
    this.#whole = whole;
  }

  override get(kind: string, handle: string): Promise<Data | undefined> {
    return getOrCreate(this.#screened.get(kind)!, handle, async () => {
      const record = await this.#whole.get(kind, handle);
      return record && (await this.screen(kind, record));
    });
  }

  override remember(kind: string, record: Data): void {
    this.#screened.get(kind)!.set(handleOf(record), Promise.resolve(record));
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
    return this.accept(kind, await this.#whole.scan(kind));
  }

  override async accept(kind: Kind, records: readonly (Data | undefined)[]): Promise<Data[]> {
    const handles = asEntries(records).map(handleOf);
    const shown: Data[] = [];
    const { batchSize } = this.tree;
    for (let start = 0; start < handles.length; start += batchSize)
      shown.push(...(await this.all(kind.name, handles.slice(start, start + batchSize))));
    return shown;
  }
}
