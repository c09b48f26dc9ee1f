import type { Attempt, Claim } from "./journal.ts";
import type { TaskTable } from "./task-table.ts";

export interface HealthRecord {
  /** How many claims did not end in a crash, or were followed by progress. */
  spared?: number;
  /** How many steps were done at the last crash. */
  done?: number;
  /** Whether the task's code has run in a claim that ended cleanly. */
  ran?: boolean;
  /** The time since which no worker has been able to run the task. */
  strandedAt?: number;
  /** Why the last worker could not run it. */
  obstacle?: string;
}

/** Counts a task's crashes and deferrals. A crash writes nothing, so crashes are the claims that have no recorded end. */
export class Health {
  readonly #table: TaskTable;
  readonly #claim: Claim;
  readonly #record: HealthRecord;

  private constructor(table: TaskTable, claim: Claim, record: HealthRecord) {
    this.#table = table;
    this.#claim = claim;
    this.#record = record;
  }

  static async of(table: TaskTable, claim: Claim, history: readonly Attempt[]): Promise<Health> {
    const json = claim.count === 1 ? undefined : (await table.get(claim.id))?.health;
    const health = new Health(table, claim, JSON.parse(json ?? "{}") as HealthRecord);
    const done = history.filter(({ state }) => state === "done").length;
    if (health.crashes > 1 && done > (health.#record.done ?? 0)) await health.#save({ spared: claim.count - 2, done });
    return health;
  }

  /** How many times the task's worker has died since one of its steps last finished. */
  get crashes(): number {
    return this.#claim.count - 1 - (this.#record.spared ?? 0);
  }

  get hasRun(): boolean {
    return this.#record.ran === true || this.crashes > 0;
  }

  get deferredForMs(): number {
    return Date.now() - (this.#record.strandedAt ?? Date.now());
  }

  /** Records that this claim has ended without a crash. */
  recordCleanEnd({ obstacle, hasRun }: { obstacle: string | undefined; hasRun: boolean }): Promise<void> {
    const { spared = 0, strandedAt = Date.now() } = this.#record;
    return this.#save({
      spared: spared + 1,
      ran: this.hasRun || hasRun,
      obstacle,
      strandedAt: obstacle === undefined ? undefined : strandedAt,
    });
  }

  #save(change: HealthRecord): Promise<void> {
    return this.#table.set(this.#claim.id, "health", JSON.stringify(Object.assign(this.#record, change)));
  }
}
