import { coalesce } from "../../../core/async.ts";
import { fitsFairShare } from "../../../core/capacity.ts";
import { ToolError } from "../../../core/errors.ts";
import type { ResolvedLimits } from "../../../core/limits.ts";
import type { Logger } from "../../../core/log.ts";
import type { Store } from "../../../store/store.ts";
import type { Engine } from "./engine/index.ts";
import { TaskEvents, type TaskEvent } from "./task-events.ts";
import type { RunTask } from "./task-runner.ts";
import { TaskTable, type NewTaskRow, type TaskRow } from "./task-table.ts";
import { engineName, hasEnded, noteOf, toTask, type Note, type Task } from "./task.ts";
import type { StoredAnswer, TimelineEntry } from "./timeline.ts";
import type { Worker } from "./worker.ts";

/** Which tasks a process runs: all that are due, those that a call in it is waiting for, or none. */
type WorkerScope = "all" | "awaited" | "none";

interface NewTask extends Pick<NewTaskRow, "owner" | "tool" | "ttl" | "share"> {
  /** The JSON data that the function which runs the task receives. */
  readonly input: object;
  /** The step after which the execution ends once, as if the process had died. Only tests set this. */
  readonly crashAfter?: string | undefined;
}

const ID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const PURGE_INTERVAL_MS = 60_000;
const STORE_POLL_INTERVAL_MS = 1000;
const RECOUNT_INTERVAL_MS = 1000;
const PAGE_SIZE = 100;
/** This cap keeps an expiry time finite, and exact as a double. */
const MAX_TTL_MS = 100 * 365 * 86_400_000;

/** The tasks in a store, without any access control. The engine is loaded when it is first needed. */
export class TaskQueue {
  readonly #store: Store;
  readonly #table: TaskTable;
  readonly #limits: ResolvedLimits;
  readonly #log: Logger;
  readonly #taskEvents: TaskEvents;
  readonly #runTask: RunTask | undefined;
  readonly #crashes = new Map<string, string>();
  /** The set has one entry for each call that waits for a task. */
  readonly #awaited = new Set<{ id: string }>();
  #scope: WorkerScope = "none";
  #opened: Promise<Engine> | undefined;
  #openedAt = Infinity;
  #worker: Worker | undefined;
  #storePoll: NodeJS.Timeout | undefined;
  #purger: NodeJS.Timeout | undefined;
  #backlog: { counted: Promise<Map<string, number>>; countedAt: number } | undefined;

  constructor(store: Store, limits: ResolvedLimits, log: Logger, runTask?: RunTask) {
    this.#store = store;
    this.#table = new TaskTable(store.query);
    this.#limits = limits;
    this.#log = log;
    this.#runTask = runTask;
    this.#taskEvents = new TaskEvents(store.events, (ids) => this.#worker?.check(ids));
  }

  get scope(): WorkerScope {
    return this.#scope;
  }

  /** A running task that falls outside the new scope is released before its next step. */
  set scope(scope: WorkerScope) {
    this.#scope = scope;
    this.#worker?.wake();
  }

  /** Opens the engine, and starts running the tasks that are in scope. After a failure, the next call tries again. */
  open(): Promise<Engine> {
    this.#opened ??= this.#connect().catch((error: unknown) => {
      this.#opened = undefined;
      throw error;
    });
    return this.#opened;
  }

  /** Opens the store if there is one, or else as soon as another process has made it. */
  async resume(): Promise<void> {
    if (this.#store.isExpected) await this.open();
    if (this.#opened) return;
    this.#storePoll ??= setInterval(() => {
      if (this.#opened) clearInterval(this.#storePoll);
      else if (this.#store.exists) this.open().catch(() => {});
    }, STORE_POLL_INTERVAL_MS).unref();
  }

  /** Creates a task, and resolves once it is stored. */
  async create({ input, crashAfter, ...fields }: NewTask): Promise<Task> {
    const { share } = fields;
    await this.#store.requireDurable();
    const { app } = await this.#store.open();
    const engine = await this.open();
    await this.#checkRoom(engine, share);
    const row = { ...fields, ttl: Math.ceil(Math.min(fields.ttl, MAX_TTL_MS)), created_at: Date.now() };
    // A worker reads the share from the input, which comes with its claim.
    const id = await engine.create(JSON.stringify({ ...input, share }), (run) =>
      this.#table.insertion(app, { ...row, id: run }),
    );
    if (crashAfter !== undefined) this.#crashes.set(id, crashAfter);
    this.#changed(id);
    const task = toTask(
      { ...row, id, progress: "{}", health: "{}" },
      {
        readAt: row.created_at,
        isHeld: false,
        isSuspended: false,
        changedAt: 0,
        endedAt: undefined,
        output: undefined,
      },
      [],
      this.#openedAt,
    );
    return { ...task, expiresAt: row.created_at + row.ttl };
  }

  /** Returns a task, unless it is unknown or has expired. `evenIfExpired` lets a waiting caller get one with a short `ttl`. */
  async get(id: string, { evenIfExpired = false } = {}): Promise<Task | undefined> {
    const row = ID.test(id) && this.#store.mayHaveData ? await this.#table.get(id) : undefined;
    return row && this.#read(row, evenIfExpired);
  }

  /** Yields the tasks of `owner`, or of everyone, newest first. It starts after `last`. */
  async *list(owner?: string, last?: Pick<Task, "id" | "createdAt">): AsyncGenerator<Task> {
    if (!this.#store.mayHaveData) return;
    for (let from = last && { id: last.id, created_at: last.createdAt }; ;) {
      const rows = await this.#table.page(owner, from, PAGE_SIZE);
      for (const row of rows) {
        const task = await this.#read(row);
        if (task) yield task;
      }
      if (rows.length < PAGE_SIZE) return;
      from = rows.at(-1)!;
    }
  }

  /** Returns at most two of the tasks whose ids start with `start`. */
  async find(start: string): Promise<Task[]> {
    const rows = /^[\da-f-]+$/.test(start) && this.#store.mayHaveData ? await this.#table.startingWith(start) : [];
    return (await Promise.all(rows.map((row) => this.#read(row)))).filter((task) => task !== undefined);
  }

  /** Returns the tasks that wait for an answer or sleep. With `isWanted`, only those waits count. */
  async waiting(isWanted: (wait: Note) => boolean = () => true): Promise<Task[]> {
    if (!this.#store.mayHaveData || (await this.#table.page(undefined, undefined, 1)).length === 0) return [];
    const waits = await (await this.open()).waits();
    const ids = new Set(waits.filter((wait) => isWanted(noteOf(wait))).map(({ run }) => run));
    const tasks = await Promise.all([...ids].map((id) => this.get(id)));
    return tasks.filter((task) => task !== undefined).filter((task) => !hasEnded(task));
  }

  /** Returns the input that the task was created with. */
  async input({ id }: Task): Promise<unknown> {
    return JSON.parse((await (await this.open()).input(id)) ?? "{}");
  }

  async timeline(task: Task): Promise<TimelineEntry[]> {
    const { toTimeline } = await import("./timeline.ts");
    return toTimeline(await (await this.open()).history(task.id), task);
  }

  /** Returns the answers that a task has read, in the order of its questions. */
  async answers(task: Task): Promise<StoredAnswer[]> {
    const { toAnswers } = await import("./timeline.ts");
    return toAnswers(await (await this.open()).history(task.id));
  }

  /**
   * Ends a sleep, or answers a question with `value`, where null means a time-out. Only one attempt returns true,
   * across all processes.
   */
  async resolve(id: string, wait: Pick<Note, "kind" | "name">, value: unknown): Promise<boolean> {
    const isFirst = await (await this.open()).signal(id, engineName(wait), JSON.stringify(value));
    if (isFirst) this.#changed(id);
    return isFirst;
  }

  /** Cancels a task. Returns false if it had already ended. */
  async cancel(id: string): Promise<boolean> {
    const wasOpen = await (await this.open()).cancel(id);
    if (wasOpen) this.#changed(id);
    return wasOpen;
  }

  /** Subscribes to a task's events. Returns a function that ends the subscription. */
  watch(id: string, listener: (event: TaskEvent) => void): () => void {
    return this.#taskEvents.watch(id, listener);
  }

  /** Subscribes as `watch` does, and also marks the task as awaited by a call in this process. */
  waitFor(id: string, listener: (event: TaskEvent) => void): () => void {
    const entry = { id };
    const unwatch = this.watch(id, listener);
    this.#awaited.add(entry);
    if (this.#scope === "awaited") this.#worker?.wake();
    return () => {
      this.#awaited.delete(entry);
      unwatch();
    };
  }

  /** Stops the worker. Running steps get `grace` milliseconds, and their tasks are then left for the next worker. */
  async close(grace = 0): Promise<void> {
    this.#scope = "none";
    clearInterval(this.#storePoll);
    const opened = this.#opened;
    this.#opened = Promise.reject(new Error("The store is closed."));
    this.#opened.catch(() => {});
    const engine = await opened?.catch(() => undefined);
    clearInterval(this.#purger);
    await this.#worker?.close(grace);
    this.#taskEvents.flush();
    await engine?.close();
  }

  async #connect(): Promise<Engine> {
    const [{ openEngine }, { Worker }] = await Promise.all([import("./engine/index.ts"), import("./worker.ts")]);
    const store = this.#store;
    await store.events.start();
    const engine = await store.extend((opened) => openEngine(opened, store.location.address));
    const runTask = this.#runTask;
    if (!runTask) return engine;
    // A failed purge is ignored, since the next one deletes the same rows.
    const purge = coalesce(async () => {
      while (await engine.purge()) await new Promise(setImmediate);
    });
    void purge();
    this.#purger = setInterval(() => void purge(), PURGE_INTERVAL_MS).unref();
    this.#openedAt = Date.now();
    const context = {
      table: this.#table,
      taskEvents: this.#taskEvents,
      limits: this.#limits,
      log: this.#log,
      crashes: this.#crashes,
    };
    this.#worker = new Worker(engine, { ...context, runTask }, () => {
      if (this.#scope === "all") return undefined;
      return this.#scope === "none" ? [] : [...new Set([...this.#awaited].map(({ id }) => id))];
    });
    this.#worker.wake();
    return engine;
  }

  async #read(row: TaskRow, evenIfExpired = false): Promise<Task | undefined> {
    const engine = await this.open();
    const isWaitingHere = this.#worker?.isWaiting(row.id);
    const state = await engine.state(row.id);
    if (!state) return undefined;
    const waits = state.endedAt === undefined ? await engine.waits(row.id) : [];
    const task = toTask(row, isWaitingHere ? { ...state, isSuspended: true } : state, waits, this.#openedAt);
    return evenIfExpired || !hasEnded(task) || task.expiresAt > Date.now() ? task : undefined;
  }

  /** Throws if the caller has no room in the queue. Counting is slow, so between two counts new tasks are only added on. */
  async #checkRoom(engine: Engine, share: string | undefined): Promise<void> {
    if (!this.#backlog || performance.now() - this.#backlog.countedAt > RECOUNT_INTERVAL_MS) {
      // If the store is down, the attempt to store the task reports that.
      const counted = engine.backlog().catch(() => new Map<string, number>());
      this.#backlog = { counted, countedAt: performance.now() };
    }
    const backlog = await this.#backlog.counted;
    const total = [...backlog.values()].reduce((sum, size) => sum + size, 0);
    const own = backlog.get(share ?? "") ?? 0;
    if (!fitsFairShare(this.#limits.queuedTasks, { total, own: share === undefined ? undefined : own }))
      throw new ToolError("Too many tasks are waiting for a worker already. Try again later.", { reason: "busy" });
    backlog.set(share ?? "", own + 1);
  }

  #changed(id: string): void {
    this.#taskEvents.changed(id);
    this.#worker?.check([id]);
  }
}
