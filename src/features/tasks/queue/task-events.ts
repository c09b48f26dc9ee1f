import type { Progress } from "../../../core/context.ts";
import { headOf } from "../../../core/text.ts";
import type { Events } from "../../../store/events.ts";
import type { TaskTable } from "./task-table.ts";
import type { TimedProgress } from "./task.ts";

/** An empty event says only that the task may have changed. Events with fields come from this process's own worker. */
export interface TaskEvent {
  readonly progress?: TimedProgress;
  readonly log?: unknown;
  /** What the task's code threw. */
  readonly error?: unknown;
}

/** Changes are passed to the other processes in batches, so that a busy worker does not write an event for each. */
const BATCH_DELAY_MS = 25;
/** An event is lost if its process dies before sending it. So a fixed number of watchers is also woken at each interval. */
const RECHECK_INTERVAL_MS = 5000;
const RECHECK_BATCH_SIZE = 50;

/** Tells those who watch a task, in any process that shares the store, when to look at it again. */
export class TaskEvents {
  readonly #events: Events;
  readonly #watchers = new Map<string, Set<(event: TaskEvent) => void>>();
  readonly #unsent = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #recheck: NodeJS.Timeout | undefined;

  /** `onRemote` is called with the ids of the tasks that other processes have changed. */
  constructor(events: Events, onRemote: (ids: readonly string[]) => void) {
    this.#events = events;
    events.on<string[]>("tasks", (ids) => {
      for (const id of ids) this.emit(id, {});
      onRemote(ids);
    });
  }

  /** Subscribes to a task's events. Returns a function that ends the subscription. */
  watch(id: string, listener: (event: TaskEvent) => void): () => void {
    const watchers = this.#watchers.get(id) ?? new Set();
    this.#watchers.set(id, watchers.add(listener));
    this.#recheck ??= setTimeout(() => this.#emitToSome(), RECHECK_INTERVAL_MS).unref();
    return () => {
      const wasWatching = watchers.delete(listener);
      if (wasWatching && watchers.size === 0) this.#watchers.delete(id);
    };
  }

  /** Sends an event to the watchers in this process only. */
  emit(id: string, event: TaskEvent): void {
    for (const listener of this.#watchers.get(id) ?? []) listener(event);
  }

  /** Tells the watchers in all processes that something about the task has been stored. */
  changed(id: string): void {
    this.emit(id, {});
    this.#unsent.add(id);
    this.#timer ??= setTimeout(() => this.flush(), BATCH_DELAY_MS).unref();
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#unsent.size > 0) this.#events.publish("tasks", [...this.#unsent]);
    this.#unsent.clear();
  }

  #emitToSome(): void {
    for (const [id, watchers] of [...this.#watchers].slice(0, RECHECK_BATCH_SIZE)) {
      this.#watchers.delete(id);
      this.#watchers.set(id, watchers);
      this.emit(id, {});
    }
    if (this.#watchers.size > 0) this.#recheck?.refresh();
    else this.#recheck = undefined;
  }
}

const THROTTLE_MS = 100;
const MAX_MESSAGE_LENGTH = 1000;

export interface ProgressWriter {
  /** Reports an update. A replayed one is not sent, but is kept so that a later update without a percentage has the last one. */
  report(update: Progress, isReplay: boolean): void;
  /** Stops reporting. With `keep`, the latest update is stored first. */
  close(keep: boolean): Promise<void>;
}

/** Reports one execution's progress. Watchers in this process get each update, while writes to the store are throttled. */
export function progressWriter(id: string, table: TaskTable, taskEvents: TaskEvents): ProgressWriter {
  let latest: TimedProgress = {};
  let timer: NodeJS.Timeout | undefined;
  let written = Promise.resolve();
  let isClosed = false;
  return { report, close };

  function report(update: Progress, isReplay: boolean): void {
    if (isClosed) return;
    const at = Math.max(Date.now(), (latest.at ?? 0) + 0.01);
    const message = update.message && headOf(update.message, MAX_MESSAGE_LENGTH);
    latest = { percent: update.percent ?? latest.percent, message: message ?? latest.message, at };
    if (isReplay) return;
    taskEvents.emit(id, { progress: { ...update, at } });
    timer ??= setTimeout(() => write(), THROTTLE_MS);
  }

  function close(keep: boolean): Promise<void> {
    isClosed = true;
    clearTimeout(timer);
    if (timer && keep) write();
    timer = undefined;
    return written;
  }

  /** Progress that cannot be stored is no reason to stop the work. */
  function write(): void {
    timer = undefined;
    written = written
      .then(() => table.set(id, "progress", JSON.stringify(latest)))
      .then(() => taskEvents.changed(id))
      .catch(() => {});
  }
}
