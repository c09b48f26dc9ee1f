import type { Events } from "../store/events.ts";
import type { Stamped } from "./task.ts";

/** With nothing in it, news says only that the task may have changed. The rest comes from this process's own worker. */
export interface News {
  readonly progress?: Stamped;
  readonly log?: unknown;
  /** What the task's code threw. */
  readonly error?: unknown;
}

/** Changes are passed to the other processes in batches, so that a busy worker does not write an event for each. */
const BATCH = 25;
/** News is lost if a process dies before passing it on. So watchers are also told in turn, at a cost that does not grow with them. */
const [RECHECK, RECHECKED_AT_ONCE] = [5000, 50];

/** Tells those who watch a task, in any process that shares the store, when to look at it again. */
export class Feed {
  readonly #events: Events;
  readonly #watchers = new Map<string, Set<(news: News) => void>>();
  readonly #unsent = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #recheck: NodeJS.Timeout | undefined;

  /** `onRemote` hears of the tasks that other processes have changed. */
  constructor(events: Events, onRemote: (ids: readonly string[]) => void) {
    this.#events = events;
    events.on<string[]>("tasks", (ids) => {
      for (const id of ids) this.tell(id, {});
      onRemote(ids);
    });
  }

  /** Returns a function that ends the subscription. */
  watch(id: string, listener: (news: News) => void): () => void {
    const watchers = this.#watchers.get(id) ?? new Set();
    this.#watchers.set(id, watchers.add(listener));
    this.#recheck ??= setTimeout(() => this.#tellSome(), RECHECK).unref();
    return () => {
      if (watchers.delete(listener) && watchers.size === 0) this.#watchers.delete(id);
    };
  }

  /** Reaches only this process. */
  tell(id: string, news: News): void {
    for (const listener of this.#watchers.get(id) ?? []) listener(news);
  }

  /** Something about the task has been stored. */
  changed(id: string): void {
    this.tell(id, {});
    this.#unsent.add(id);
    this.#timer ??= setTimeout(() => this.flush(), BATCH).unref();
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#unsent.size > 0) this.#events.publish("tasks", [...this.#unsent]);
    this.#unsent.clear();
  }

  #tellSome(): void {
    for (const [id, watchers] of [...this.#watchers].slice(0, RECHECKED_AT_ONCE)) {
      this.#watchers.delete(id);
      this.#watchers.set(id, watchers);
      this.tell(id, {});
    }
    if (this.#watchers.size > 0) this.#recheck?.refresh();
    else this.#recheck = undefined;
  }
}
