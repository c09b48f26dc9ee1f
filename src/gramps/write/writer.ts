import { UnknownOutcome, type Api } from "../api/api.ts";
import { history } from "../api/history.ts";
import { requireRole } from "../api/login.ts";
import { ServerTree } from "../api/server-tree.ts";
import { ApiError } from "../api/transport.ts";
import { idOf, isData, type Data } from "../data.ts";
import { modifiers } from "../dates/date.ts";
import type { Kind } from "../model/kinds.ts";
import { Reader } from "../read/reader.ts";
import { capitalised, joined } from "../wording.ts";
import { actionOf, Conflict, isSameStored, loadStored, toChanges, type Change } from "./changes.ts";
import { Draft } from "./draft.ts";
import { impossibleDates } from "./impossible-dates.ts";
import { RemovedLinks } from "./removed-links.ts";
import { report, screenChanges } from "./report.ts";
import type { SeenRecords } from "./seen-records.ts";

/** Every write goes through here. */
export class Writer {
  /** The numbers of the changes made here that are not undone, oldest first. Undefined where it could not be found. */
  readonly undoable: (number | undefined)[] = [];
  readonly #api: Api;
  readonly #seen: SeenRecords;
  readonly #deletedIds = new Map<Kind, Set<string>>();
  readonly #addedHandles = new Set<string>();
  readonly #removedLinks = new RemovedLinks();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(api: Api, seen: SeenRecords) {
    this.#api = api;
    this.#seen = seen;
  }

  /** Calls `plan`, which fills in a draft and returns its description. Then it saves the draft and reports the changes. */
  write(signal: AbortSignal, plan: (draft: Draft) => Promise<string>): Promise<string> {
    return this.enqueue("contributor", async () => {
      const draft = this.draft();
      const message = await plan(draft);
      return this.reportSaved(draft, await this.save(draft, message, signal));
    });
  }

  /** Runs jobs one at a time, since two writes at once can lock a SQLite tree until its server is restarted. */
  enqueue(role: "contributor" | "editor", job: () => Promise<string>): Promise<string> {
    const result = this.#queue.then(async () => {
      requireRole((await this.#api.login.session()).role, role);
      return job();
    });
    this.#queue = result.catch(() => {});
    return result;
  }

  draft(): Draft {
    return new Draft(this.#api, this.#deletedIds, this.#addedHandles);
  }

  /** Returns what saving a draft would write, or throws what saving it would be refused with. */
  async prepare(draft: Draft): Promise<Change[]> {
    await this.#removedLinks.restore(draft);
    const changes = await draft.finish();
    draft.refuseIfTooMany(changes.length);
    return changes;
  }

  /** Writes all of a draft or none of it. A call can be cancelled until it is sent. */
  async save(draft: Draft, message: string, signal?: AbortSignal): Promise<Change[]> {
    const changes = await this.prepare(draft);
    if (changes.length === 0) return [];
    const hasFamily = changes.some(({ kind }) => kind.name === "family");
    if (hasFamily || !draft.isOnlyAdding) requireRole((await this.#api.login.session()).role, "editor");
    signal?.throwIfAborted();
    // After a merge, a person may hold hidden details that the model did not write.
    if (draft.isMerge)
      for (const { kind, handle } of changes) if (kind.name === "person") this.#addedHandles.delete(handle);
    return this.#recordWrite(
      draft.isOnlyAdding
        ? this.#api.write({ path: "/objects/", json: changes.map(({ now }) => now) })
        : transact(this.#api, changes, `Assistant: ${message}`),
      !draft.isUndo && !draft.isMerge,
    );
  }

  /** Uploads a file, which adds a media record with no description. */
  async addFile(file: { bytes: Uint8Array; type: string }): Promise<Change> {
    const [added] = await this.#recordWrite(this.#api.write({ path: "/media/", file }));
    return added!;
  }

  /**
   * Waits for a write, and records what later writes need to know about it. `isModelsOwn` is false if the records
   * that it adds hold what the tree had before, which may be hidden.
   */
  async #recordWrite(write: Promise<Data[]>, isModelsOwn = true): Promise<Change[]> {
    try {
      const saved = toChanges(await write);
      for (const { kind, handle, old, now } of saved) {
        if (!old && isModelsOwn) this.#addedHandles.add(handle);
        if (!now) this.#deletedIds.set(kind, (this.#deletedIds.get(kind) ?? new Set<string>()).add(idOf(old!)));
      }
      return saved;
    } catch (error) {
      // An undo with no number must not then reach past it, to the change before.
      if (error instanceof UnknownOutcome) this.undoable.push(undefined);
      throw error;
    }
  }

  /** Looks up the history's number for changes that were just saved. The response to a write does not include it. */
  async numberOf(saved: readonly Change[]): Promise<number | undefined> {
    const recent = await history(this.#api, { page: 1, pagesize: 5 }).catch(() => undefined);
    return recent?.entries.find(({ user, items }) => {
      const handles = new Set(items.map((item) => item["handle"]));
      return user === this.#api.settings.username && saved.every(({ handle }) => handles.has(handle));
    })?.id;
  }

  /** Says what a draft's write changed, and makes that the change that an undo reverses next. */
  async reportSaved(draft: Draft, saved: readonly Change[]): Promise<string> {
    const warnings = [...draft.warnings].map((warning) => `Note: ${warning}`);
    if (saved.length === 0) {
      return joined("\n", "Nothing changed, since no new value was given. Only [] clears a list.", ...warnings);
    }
    const after = draft.shown.privacy ? new Reader(new ServerTree(this.#api)) : draft.view;
    const reader = after.shown;
    const shown = await screenChanges(draft, reader, saved);
    this.#seen.noteWritten(shown.map((change) => ({ ...change, ...change.shown })));
    const [lines, number] = await Promise.all([
      report(reader, shown, draft.isUndo ? "undone" : "done"),
      this.numberOf(saved),
    ]);
    // The write is done, and must not look as if it had failed because a date could not be looked up.
    const dated = reader.privacy ? after.withLiving() : after;
    const clashes = draft.isUndo ? [] : await impossibleDates(dated, reader, saved).catch(() => []);
    warnings.push(...clashes.map((clash) => `Note: ${clash}`));
    if (!draft.isUndo) this.undoable.push(number);
    this.#removedLinks.note(saved, draft);
    const canUndo = await this.#api.login.session().then(
      ({ role }) => role === "editor",
      () => true,
    );
    const undoing = canUndo ? "which undo can reverse" : "which only an editor can undo";
    const heading = number === undefined ? "Saved:" : `Saved as change ${number}, ${undoing}:`;
    return joined("\n", heading, lines, ...warnings);
  }
}

/**
 * Saves all the changes and returns the API's list of them, or throws a `Conflict` and saves none. A raw transaction is
 * the API's only write that is atomic and detects another user's edit.
 */
async function transact(api: Api, changes: readonly Change[], message: string): Promise<Data[]> {
  for (const guard of [asGuard, (old: unknown) => old]) {
    const json = changes.map((change) => ({
      type: actionOf(change),
      _class: capitalised(change.kind.name),
      handle: change.handle,
      old: guard(change.old ?? null),
      new: change.now ?? null,
    }));
    try {
      return await api.write({ path: "/transactions/", query: { message }, json });
    } catch (error) {
      if (!(error instanceof ApiError) || error.detail !== "Object has changed") throw error;
    }
    // Nothing was written. If no record is stale either, this Gramps compares dates in full, so retry with plain dates.
    await throwIfStale(api, changes);
  }
  throw new Conflict("one of the records");
}

/** Throws a `Conflict` that names the first record which is not as the changes expect. */
async function throwIfStale(api: Api, changes: readonly Change[]): Promise<void> {
  const reader = new Reader(new ServerTree(api, { isStrict: true }));
  for (const kind of new Set(changes.map((change) => change.kind))) {
    const expected = changes.filter((change) => change.kind === kind && change.old);
    const handles = expected.map(({ handle }) => handle);
    const stored = await loadStored(api, reader, kind, handles);
    const stale = expected.find(({ old }, index) => !isSameStored(old, stored[index]));
    if (stale) throw new Conflict(`the ${kind.name} ${await reader.label(kind.name, stale.handle)}`);
  }
}

/**
 * Prepares a record as the `old` of a transaction, which the server only compares with what it has stored.
 *
 * Gramps treats two dates as equal if either their days or their texts are, so it misses most edits of a date. This
 * blanks whichever of the two a date does not use, so that the other one decides.
 */
function asGuard(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asGuard);
  if (!isData(value)) return value;
  const { date, ...rest } = value;
  const guard = Object.fromEntries(Object.entries(rest).map(([key, member]) => [key, asGuard(member)]));
  if (!isData(date)) return { ...value, ...guard };
  const spoiled = date["modifier"] === modifiers.text ? { dateval: [] } : { text: null };
  return { ...guard, date: { ...date, ...spoiled } };
}
