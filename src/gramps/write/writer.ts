import { ToolError } from "../../index.ts";
import { UnknownOutcome, type Api } from "../api/api.ts";
import { Refusal } from "../api/transport.ts";
import { idOf } from "../data.ts";
import type { DateOrder } from "../dates/day.ts";
import type { Kind } from "../model/kinds.ts";
import { history } from "../read/history.ts";
import { Reader } from "../read/reader.ts";
import { joined } from "../wording.ts";
import { actionOf, toChanges, type Change } from "./changes.ts";
import { Draft } from "./draft.ts";
import { report } from "./report.ts";
import { asGuard, classOf, Conflict, isSameRecord, loadStored } from "./stored.ts";

/** The tree is locked while a change is saved, and one of several thousand records takes minutes. */
const MOST_RECORDS = 2000;

/** Every write goes through here. */
export class Writer {
  /** The numbers of the changes made here that are not undone, oldest first. Undefined where it could not be found. */
  readonly undoable: (number | undefined)[] = [];
  readonly #api: Api;
  readonly #dateOrder: DateOrder | undefined;
  readonly #onWrite: (changes: readonly Change[]) => void;
  readonly #deletedIds = new Map<Kind, Set<string>>();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(api: Api, dateOrder: DateOrder | undefined, onWrite: (changes: readonly Change[]) => void) {
    this.#api = api;
    this.#dateOrder = dateOrder;
    this.#onWrite = onWrite;
  }

  /** Has `plan` fill in a draft and name it for the history, saves that, and says what changed. */
  write(signal: AbortSignal, plan: (draft: Draft) => Promise<string>): Promise<string> {
    return this.inTurn(async () => {
      await this.requireRole("contributor");
      const draft = this.draft();
      const message = await plan(draft);
      return this.answer(draft, await this.save(draft, message, signal));
    });
  }

  /** Two writes at once can lock a SQLite tree until its server is restarted. A job's reads wait too, to be current. */
  inTurn<Result>(job: () => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(job);
    this.#queue = result.catch(() => {});
    return result;
  }

  draft(): Draft {
    return new Draft(new Reader(this.#api, { isStrict: true }), this.#dateOrder, this.#deletedIds);
  }

  async requireRole(role: "contributor" | "editor"): Promise<void> {
    if (await this.#hasRole(role)) return;
    const limit = (await this.#hasRole("contributor"))
      ? "add records. To change one, even by linking something to it, or to add a family or a file,"
      : "read. To make changes";
    throw new ToolError(`Nothing was saved: this Gramps Web user may only ${limit} takes the role of editor.`);
  }

  async #hasRole(role: "contributor" | "editor"): Promise<boolean> {
    const { permissions } = await this.#api.session();
    const needed = role === "editor" ? ["AddObject", "EditObject", "DeleteObject"] : ["AddObject"];
    return !permissions || needed.every((permission) => permissions.includes(permission));
  }

  /** Writes all of a draft or none of it. A call can be cancelled until it is sent. */
  async save(draft: Draft, message: string, signal?: AbortSignal): Promise<Change[]> {
    const changes = await draft.finish();
    if (changes.length === 0) return [];
    if (changes.length > MOST_RECORDS) {
      const limit = `the limit is ${MOST_RECORDS}, since more would lock the tree for minutes`;
      throw new ToolError(
        `Nothing was saved: this touches ${changes.length} records, and ${limit}. Use Gramps itself.`,
      );
    }
    const hasFamily = changes.some(({ kind }) => kind.name === "family");
    await this.requireRole(draft.isOnlyAdding && !hasFamily ? "contributor" : "editor");
    signal?.throwIfAborted();
    if (!draft.isOnlyAdding) return this.#transact(changes, `Assistant: ${message}`);
    return this.send({ path: "/objects/", json: changes.map(({ now }) => now) });
  }

  async send(request: Parameters<Api["write"]>[0]): Promise<Change[]> {
    try {
      const saved = toChanges(await this.#api.write(request));
      this.#onWrite(saved);
      for (const { kind, old, now } of saved) {
        if (!now) this.#deletedIds.set(kind, (this.#deletedIds.get(kind) ?? new Set<string>()).add(idOf(old!)));
      }
      return saved;
    } catch (error) {
      // An undo with no number must not then reach past it, to the change before.
      if (error instanceof UnknownOutcome) this.undoable.push(undefined);
      throw error;
    }
  }

  async #transact(changes: readonly Change[], message: string): Promise<Change[]> {
    for (const guard of [asGuard, (old: unknown) => old]) {
      const json = changes.map((change) => ({
        type: actionOf(change),
        _class: classOf(change.kind),
        handle: change.handle,
        old: guard(change.old ?? null),
        new: change.now ?? null,
      }));
      try {
        return await this.send({ path: "/transactions/", query: { message }, json });
      } catch (error) {
        if (!(error instanceof Refusal) || error.detail !== "Object has changed") throw error;
      }
      // That wrote nothing. If nothing has changed either, this Gramps compares dates in full and needs no help.
      await this.#blame(changes);
    }
    throw new Conflict("one of the records");
  }

  /** Throws a `Conflict` that names the first record which is not as the changes expect. */
  async #blame(changes: readonly Change[]): Promise<void> {
    const reader = new Reader(this.#api, { isStrict: true });
    for (const kind of new Set(changes.map((change) => change.kind))) {
      const expected = changes.filter((change) => change.kind === kind && change.old);
      const handles = expected.map(({ handle }) => handle);
      const stored = await loadStored(reader, kind, handles);
      const stale = expected.find(({ old }, index) => !isSameRecord(old, stored[index]));
      if (stale) throw new Conflict(`the ${kind.name} ${await reader.label(kind.name, stale.handle)}`);
    }
  }

  /** The number that the history gave to changes just saved. A write's own answer does not have it. */
  async numberOf(saved: readonly Change[]): Promise<number | undefined> {
    const recent = await history(this.#api, { page: 1, pagesize: 5 }).catch(() => undefined);
    return recent?.entries.find(({ user, items }) => {
      const handles = new Set(items.map((item) => item["handle"]));
      return user === this.#api.user && saved.every(({ handle }) => handles.has(handle));
    })?.id;
  }

  async answer(draft: Draft, saved: readonly Change[]): Promise<string> {
    const warnings = [...draft.warnings].map((warning) => `Note: ${warning}`);
    if (saved.length === 0)
      return joined("\n", "Nothing changed, since no new value was given. Only [] clears a list.", ...warnings);
    const [lines, number] = await Promise.all([
      report(draft.view, saved, draft.isUndo ? "undone" : "done"),
      this.numberOf(saved),
    ]);
    if (!draft.isUndo) this.undoable.push(number);
    const canUndo = await this.#hasRole("editor").catch(() => true);
    const undoing = canUndo ? "which undo can reverse" : "which only an editor can undo";
    const heading = number === undefined ? "Saved:" : `Saved as change ${number}, ${undoing}:`;
    return joined("\n", heading, lines, ...warnings);
  }
}
