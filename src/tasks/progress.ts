import type { Progress } from "../core/context.ts";
import { headOf } from "../core/text.ts";
import type { TaskTable } from "../store/tasks.ts";
import type { TaskEvents } from "./task-events.ts";
import type { TimedProgress } from "./task.ts";

const THROTTLE = 100;
const MAX_MESSAGE = 1000;

/** One execution's progress. Watchers in this process hear of each update; the store gets only the latest, now and then. */
export class ProgressWriter {
  readonly #id: string;
  readonly #table: TaskTable;
  readonly #taskEvents: TaskEvents;
  #latest: TimedProgress = {};
  #timer: NodeJS.Timeout | undefined;
  #written: Promise<void> = Promise.resolve();
  #isClosed = false;

  constructor(id: string, table: TaskTable, taskEvents: TaskEvents) {
    [this.#id, this.#table, this.#taskEvents] = [id, table, taskEvents];
  }

  /** What a replay reports again is only kept, so that a later update without a percentage still has the last one. */
  report(update: Progress, isReplay: boolean): void {
    if (this.#isClosed) return;
    const at = Math.max(Date.now(), (this.#latest.at ?? 0) + 0.01);
    const message = update.message && headOf(update.message, MAX_MESSAGE);
    this.#latest = { percent: update.percent ?? this.#latest.percent, message: message ?? this.#latest.message, at };
    if (isReplay) return;
    this.#taskEvents.emit(this.#id, { progress: { ...update, at } });
    this.#timer ??= setTimeout(() => this.#write(), THROTTLE);
  }

  /** With `keep`, what has not been stored yet is. */
  close(keep: boolean): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    if (this.#timer && keep) this.#write();
    this.#timer = undefined;
    return this.#written;
  }

  /** Progress that cannot be stored is no reason to stop the work. */
  #write(): void {
    this.#timer = undefined;
    this.#written = this.#written
      .then(() => this.#table.set(this.#id, "progress", JSON.stringify(this.#latest)))
      .then(() => this.#taskEvents.changed(this.#id))
      .catch(() => {});
  }
}
