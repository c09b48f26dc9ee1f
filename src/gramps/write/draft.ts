import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { ToolError } from "../../index.ts";
import type { Api } from "../api/api.ts";
import { ServerTree } from "../api/server-tree.ts";
import { asText, handleOf, idOf, isData, type Data, type Link } from "../data.ts";
import { parseDate } from "../dates/parse.ts";
import { writeFields, type Edit, type FieldType } from "../model/fields.ts";
import { kindOf, kinds, type Kind } from "../model/kinds.ts";
import { keyOf, linksIn } from "../model/links.ts";
import { customNames, toType, type TypeList } from "../model/types.ts";
import { ambiguous, find, lookUp } from "../read/find.ts";
import { Reader } from "../read/reader.ts";
import { customTypes } from "../read/tree-types.ts";
import { capitalised, excerpt } from "../wording.ts";
import { Conflict, loadStored, type Change } from "./changes.ts";
import { keepHidden } from "./keep-hidden.ts";
import { keepUndatedHidden } from "./undated-relatives.ts";

/** The tree is locked while a change is saved, and one of several thousand records takes minutes. */
const MAX_WRITTEN_RECORDS = 2000;

/** The records that one call adds, changes and deletes. It only reads: a `Writer` saves it, all at once. */
export class Draft implements Edit {
  readonly api: Api;
  readonly view: Reader;
  /** What the model may see of the tree as it was, and the records that it is adding. */
  readonly shown: Reader;
  /** The same as `shown`, except that it does not follow the draft's changes when nothing is hidden. */
  readonly before: Reader;
  /** What the model could see of each changed record before the change. `finish` fills it in. */
  readonly shownBefore = new Map<string, Data | undefined>();
  /** True for the undo of a change that this server made, which restores nothing that was not shown before. */
  isOwnUndo = false;
  readonly #added: ReadonlySet<string>;
  readonly warnings = new Set<string>();
  isUndo = false;
  isMerge = false;
  readonly #deleted: ReadonlyMap<Kind, ReadonlySet<string>>;
  readonly #changes = new Map<string, Change>();
  #customTypes: Promise<unknown> | undefined;

  /**
   * `deleted` has the IDs of deleted records, by kind. They are not reused, since the model may still refer to them.
   * `added` has the handles of the records that this server added, which the model may name even if they are hidden.
   */
  constructor(api: Api, deleted: ReadonlyMap<Kind, ReadonlySet<string>>, added: ReadonlySet<string>) {
    this.#deleted = deleted;
    this.#added = added;
    this.api = api;
    this.before = new Reader(new ServerTree(api)).shown;
    this.view = new Reader(new ServerTree(api, { isStrict: true }), { shown: this.before });
    this.shown = this.view.shown;
  }

  async resolve(kind: string, reference: string): Promise<string> {
    if (this.#changes.get(keyOf({ kind, handle: reference }))?.now) return reference;
    return handleOf(await this.#find(kindOf(kind), reference));
  }

  /** Returns the whole record that the model names. A hidden one is reported as missing. */
  async #find(kind: Kind, reference: string): Promise<Data> {
    let found = await lookUp(this.view, kind, reference);
    if (!found || !(this.#added.has(handleOf(found)) || (await this.shown.get(kind.name, handleOf(found))))) {
      const handle = handleOf(await find(this.shown, kind, reference));
      found = await find(this.view, kind, handle);
    }
    await this.#refuseSharedId(kind, reference, found);
    return found;
  }

  hiddenIn(part: unknown): ReadonlySet<unknown> {
    return this.shown.privacy?.hiddenIn(part) ?? new Set();
  }

  async show(fieldType: FieldType, value: unknown): Promise<string> {
    return fieldType.show(this.shown.privacy?.withoutHidden(value) ?? value, this.shown);
  }

  /** A look-up by an ID that two records share gives either of them. */
  async #refuseSharedId(kind: Kind, reference: string, found: Data): Promise<void> {
    const id = asText(found["gramps_id"]);
    const holders = id === reference.trim() ? await holdersOf(this.api, kind, [id]) : [];
    const handles = holders.map(({ handle }) => handle);
    if (handles.length > 1) throw ambiguous(kind, `ID ${id}`, handles);
  }

  type(list: TypeList, text: string): Promise<Data> {
    return toType(list, text, async () => {
      this.#customTypes ??= this.api.get("/types/custom/");
      const all = await this.#customTypes;
      // The error for an unknown type lists the known ones, and only then is it worth finding out which are hidden.
      const isKnown = /^custom:/i.test(text) || customNames(list, all).includes(text);
      return isKnown ? all : customTypes(this.shown, [list]);
    });
  }

  date(text: string): Data {
    const { date, warning } = parseDate(text, this.api.settings.dateOrder);
    if (warning) this.warn(warning);
    return { _class: "Date", ...date };
  }

  warn(message: string): void {
    this.warnings.add(message);
  }

  /** Adds a record to the draft. The server fills in the keys that are left out. */
  async create(name: string, args: Data): Promise<Data> {
    const kind = kindOf(name);
    const record = {
      _class: capitalised(kind.name),
      handle: randomBytes(10).toString("hex"),
      ...structuredClone(kind.defaults),
    };
    await writeFields(kind.fields, args, record, this);
    this.put(kind, record.handle, record);
    this.shown.remember(kind.name, record);
    return record;
  }

  /** Opens the record that a tool's caller named. `stored` is to be changed in place, and `fetched` is what a GET gave. */
  async target(kind: Kind, reference: string): Promise<{ fetched: Data; stored: Data }> {
    const found = await this.#find(kind, reference);
    const [record] = await this.open(kind.name, [handleOf(found)]);
    // Opening takes a second request, and the guard on the write only covers what comes after that.
    const [again] = await this.view.load(kind, [handleOf(found)]);
    if (!record || !isDeepStrictEqual(again, found)) throw new Conflict(`the ${kind.name} ${idOf(found)}`);
    // This notes which parts of the record are hidden, for `hiddenIn`.
    await this.shown.screen(kind.name, record);
    return { fetched: found, stored: record };
  }

  async open(name: string, handles: readonly string[]): Promise<Data[]> {
    const kind = kindOf(name);
    const unique = [...new Set(handles)];
    const changeOf = (handle: string): Change | undefined => this.#changes.get(keyOf({ kind: name, handle }));
    const unopened = unique.filter((handle) => !changeOf(handle));
    for (const old of await loadStored(this.api, this.view, kind, unopened)) {
      const handle = handleOf(old);
      const now = structuredClone(old);
      this.#changes.set(keyOf({ kind: name, handle }), { kind, handle, old, now });
      this.view.remember(name, now);
    }
    return unique.map((handle) => changeOf(handle)?.now).filter(isData);
  }

  /** Sets a record's new content, or deletes it if `now` is undefined. An existing record must have been opened. */
  put(kind: Kind, handle: string, now: Data | undefined): void {
    const key = keyOf({ kind: kind.name, handle });
    this.#changes.set(key, { kind, handle, old: this.#changes.get(key)?.old, now });
    if (now) this.view.remember(kind.name, now);
  }

  /** The records that have been opened or added so far, whether or not they are changed. */
  get opened(): Change[] {
    return [...this.#changes.values()];
  }

  wasAddedByModel(handle: string): boolean {
    return this.#added.has(handle);
  }

  isDeleted(link: Link): boolean {
    const change = this.#changes.get(keyOf(link));
    return change !== undefined && !change.now;
  }

  /** A draft that only adds can use a simpler endpoint, which assigns IDs itself and which a contributor may use. */
  get isOnlyAdding(): boolean {
    return !this.isUndo && this.opened.every(({ old }) => !old);
  }

  /** Throws if a change of this many records is too large to be saved. */
  refuseIfTooMany(count: number): void {
    if (count <= MAX_WRITTEN_RECORDS) return;
    const limit = `the limit is ${MAX_WRITTEN_RECORDS}, since more would lock the tree for minutes`;
    throw new ToolError(`Nothing was saved: this touches ${count} records, and ${limit}. Use Gramps itself.`);
  }

  /** Applies each kind's rule, refuses what would damage the tree, and gives what is then to be written. */
  async finish(): Promise<Change[]> {
    const isReal = ({ old, now }: Change): boolean => !isDeepStrictEqual(old, now);
    if (!this.isOwnUndo) await keepHidden(this, this.opened.filter(isReal));
    for (const change of this.#changes.values()) {
      if (change.now && isReal(change)) await change.kind.rule?.(change.now, change.old ?? {}, this);
    }
    // This comes after the rules, since they add a person's side of a link and choose their birth and death.
    await keepUndatedHidden(this, this.opened.filter(isReal));
    const changes = this.opened.filter(isReal);
    for (const { now } of changes) JSON.stringify(now, refuseBrokenText);
    await Promise.all(changes.map((change) => this.#checkLinks(change)));
    for (const kind of kinds) await this.#assignIds(kind, changes);
    const screened = changes.map(async ({ kind, handle, old }) => {
      this.shownBefore.set(keyOf({ kind: kind.name, handle }), old && (await this.shown.screen(kind.name, old)));
    });
    await Promise.all(screened);
    return changes;
  }

  async #checkLinks({ kind, handle, old, now }: Change): Promise<void> {
    const before = new Set(linksIn(old).map(keyOf));
    const added = linksIn(now).filter((link) => !before.has(keyOf(link)));
    const targets = await Promise.all(added.map((link) => this.view.get(link.kind, link.handle)));
    const broken = added.find((link, index) => !targets[index] || this.isDeleted(link));
    if (!broken) return;
    const label = await this.view.label(kind.name, handle);
    throw new ToolError(`The ${kind.name} ${label} would refer to the ${broken.kind} ${broken.handle}, which is gone.`);
  }

  /** No two records of a kind may share a Gramps ID. */
  async #assignIds(kind: Kind, changes: readonly Change[]): Promise<void> {
    const { api } = this;
    const renamed = changes
      .filter((change) => change.kind === kind && kind.prefix)
      .filter(({ old, now }) => now && (!old || now["gramps_id"] !== old["gramps_id"]))
      .map(({ now }) => now!);
    const wanted = renamed.map((record) => asText(record["gramps_id"])).filter(Boolean);
    for (const { id, handle } of await holdersOf(api, kind, wanted)) {
      if (!this.isUndo) throw new ToolError(`The ID ${id} is taken by ${await this.view.label(kind.name, handle)}.`);
      this.warn(`The ID ${id} belongs to another ${kind.name} now, so the restored one has a new ID.`);
      for (const record of renamed) if (record["gramps_id"] === id) record["gramps_id"] = "";
    }

    // The API would give out the first ID that is free.
    const deleted = this.#deleted.get(kind);
    if (this.isOnlyAdding && !deleted) return;
    const ids = freeIds(api, kind);
    for (const record of renamed) {
      while (!record["gramps_id"]) {
        const { value: id } = await ids.next();
        if (!wanted.includes(id) && !deleted?.has(id)) record["gramps_id"] = id;
      }
    }
  }
}

/** Half of a surrogate pair crashes the server, which leaves the outcome of the write unknown. */
function refuseBrokenText(_key: string, value: unknown): unknown {
  if (typeof value !== "string" || value.isWellFormed()) return value;
  throw new ToolError(`The text "${excerpt(value.toWellFormed(), 80)}" holds half of a character.`);
}

const ID_BATCH_SIZE = 100;

/** The records that have any of these Gramps IDs. A look-up by ID would show only one of two that share it. */
async function holdersOf(api: Api, kind: Kind, ids: readonly string[]): Promise<{ id: string; handle: string }[]> {
  const rows = await api.selectAmong(kind.plural, ["handle", "gramps_id"], "gramps_id", ids);
  return rows.map((row) => ({ id: idOf(row), handle: handleOf(row) }));
}

/** Gramps IDs that are not in use, after the highest that is. A raw transaction does not make its own. */
async function* freeIds(api: Api, kind: Kind): AsyncGenerator<string, never> {
  const { items, total } = await api.select(kind.plural, {
    select: ["gramps_id"],
    where: [{ column: "gramps_id", op: "like", value: `${kind.prefix}%` }],
    order_by: [{ column: "gramps_id", direction: "desc" }],
    limit: ID_BATCH_SIZE,
    count: true,
  });
  const highest = items.map((item) => idOf(item).slice(1)).find((digits) => /^\d{1,9}$/.test(digits));
  // Sorted as text, 9999 comes after 10000, so the count of records is a second lower bound.
  for (let next = Math.max(Number(highest ?? -1) + 1, total); ; next += ID_BATCH_SIZE) {
    const numbers = Array.from({ length: ID_BATCH_SIZE }, (_, offset) => `${next + offset}`);
    const ids = numbers.map((number) => kind.prefix + number.padStart(highest?.length ?? 4, "0"));
    const taken = new Set((await holdersOf(api, kind, ids)).map(({ id }) => id));
    yield* ids.filter((id) => !taken.has(id));
  }
}
