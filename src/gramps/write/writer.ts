import { ToolError } from "../../index.ts";
import { UnknownOutcome, type Api } from "../api/api.ts";
import { requireRole } from "../api/roles.ts";
import { idOf, type Data } from "../data.ts";
import type { DateOrder } from "../dates/day.ts";
import type { Kind } from "../model/kinds.ts";
import { history } from "../read/history.ts";
import { Reader } from "../read/reader.ts";
import { joined } from "../wording.ts";
import { toChanges, type Change } from "./changes.ts";
import { Draft } from "./draft.ts";
import { report } from "./report.ts";
import type { Shown } from "./shown.ts";
import { transact } from "./transaction.ts";

/** The tree is locked while a change is saved, and one of several thousand records takes minutes. */
const MOST_RECORDS = 2000;

/** Every write goes through here. */
export class Writer {
  /** The numbers of the changes made here that are not undone, oldest first. Undefined where it could not be found. */
  readonly undoable: (number | undefined)[] = [];
  readonly #api: Api;
  readonly #dateOrder: DateOrder | undefined;
  readonly #shown: Shown;
  readonly #deletedIds = new Map<Kind, Set<string>>();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(api: Api, dateOrder: DateOrder | undefined, shown: Shown) {
    this.#api = api;
    this.#dateOrder = dateOrder;
    this.#shown = shown;
  }

  /** Has `plan` fill in a draft and name it for the history, saves that, and says what changed. */
  write(signal: AbortSignal, plan: (draft: Draft) => Promise<string>): Promise<string> {
    return this.inTurn("contributor", async () => {
      const draft = this.draft();
      const message = await plan(draft);
      return this.answer(draft, await this.save(draft, message, signal));
    });
  }

  /** Two writes at once can lock a SQLite tree until its server is restarted. A job's reads wait too, to be current. */
  inTurn(role: "contributor" | "editor", job: () => Promise<string>): Promise<string> {
    const result = this.#queue.then(async () => {
      requireRole((await this.#api.session()).role, role);
      return job();
    });
    this.#queue = result.catch(() => {});
    return result;
  }

  draft(): Draft {
    return new Draft(new Reader(this.#api, { isStrict: true }), this.#dateOrder, this.#deletedIds);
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
    if (hasFamily || !draft.isOnlyAdding) requireRole((await this.#api.session()).role, "editor");
    signal?.throwIfAborted();
    return this.#note(
      draft.isOnlyAdding
        ? this.#api.write({ path: "/objects/", json: changes.map(({ now }) => now) })
        : transact(this.#api, changes, `Assistant: ${message}`),
    );
  }

  /** Uploads a file, which adds a media record with no description. */
  async addFile(file: { bytes: Uint8Array; type: string }): Promise<Change> {
    const [added] = await this.#note(this.#api.write({ path: "/media/", file }));
    return added!;
  }

  /** Waits for a write, and keeps what later writes have to know of it. */
  async #note(write: Promise<Data[]>): Promise<Change[]> {
    try {
      const saved = toChanges(await write);
      this.#shown.noteWritten(saved);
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

  /** The number that the history gave to changes just saved. A write's own answer does not have it. */
  async numberOf(saved: readonly Change[]): Promise<number | undefined> {
    const recent = await history(this.#api, { page: 1, pagesize: 5 }).catch(() => undefined);
    return recent?.entries.find(({ user, items }) => {
      const handles = new Set(items.map((item) => item["handle"]));
      return user === this.#api.user && saved.every(({ handle }) => handles.has(handle));
    })?.id;
  }

  /** Says what a draft's write changed, and makes that the change that an undo reverses next. */
  async answer(draft: Draft, saved: readonly Change[]): Promise<string> {
    const warnings = [...draft.warnings].map((warning) => `Note: ${warning}`);
    if (saved.length === 0) {
      return joined("\n", "Nothing changed, since no new value was given. Only [] clears a list.", ...warnings);
    }
    const [lines, number] = await Promise.all([
      report(draft.view, saved, draft.isUndo ? "undone" : "done"),
      this.numberOf(saved),
    ]);
    if (!draft.isUndo) this.undoable.push(number);
    const canUndo = await this.#api.session().then(
      ({ role }) => role === "editor",
      () => true,
    );
    const undoing = canUndo ? "which undo can reverse" : "which only an editor can undo";
    const heading = number === undefined ? "Saved:" : `Saved as change ${number}, ${undoing}:`;
    return joined("\n", heading, lines, ...warnings);
  }
}
