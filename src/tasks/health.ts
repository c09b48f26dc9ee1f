import type { TaskTable } from "../store/tasks.ts";
import type { Attempt, Claim } from "./journal.ts";

interface Record {
  /** The claims that did not end in a crash, or that were followed by progress. */
  spared?: number;
  /** How many steps were done at the last crash. */
  done?: number;
  /** Since when no worker has been able to run it. */
  strandedAt?: number;
}

/** What a task's past claims say about it. A crash writes nothing, so crashes are the claims that nothing accounts for. */
export class Health {
  readonly #table: TaskTable;
  readonly #claim: Claim;
  readonly #record: Record;

  private constructor(table: TaskTable, claim: Claim, record: Record) {
    [this.#table, this.#claim, this.#record] = [table, claim, record];
  }

  static async of(table: TaskTable, claim: Claim, history: readonly Attempt[]): Promise<Health> {
    const json = claim.count === 1 ? undefined : (await table.get(claim.id))?.health;
    const health = new Health(table, claim, JSON.parse(json ?? "{}") as Record);
    const done = history.filter(({ state }) => state === "done").length;
    if (health.crashes > 1 && done > (health.#record.done ?? 0)) await health.#save({ spared: claim.count - 2, done });
    return health;
  }

  /** How often its worker has died since a step of it last finished. */
  get crashes(): number {
    return this.#claim.count - 1 - (this.#record.spared ?? 0);
  }

  get strandedFor(): number {
    return Date.now() - (this.#record.strandedAt ?? Date.now());
  }

  /** This claim ends in good order. */
  spare(isStranded: boolean): Promise<void> {
    const { spared = 0, strandedAt = Date.now() } = this.#record;
    return this.#save({ spared: spared + 1, strandedAt: isStranded ? strandedAt : undefined });
  }

  #save(change: Record): Promise<void> {
    return this.#table.set(this.#claim.id, "health", JSON.stringify(Object.assign(this.#record, change)));
  }
}
