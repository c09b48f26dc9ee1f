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
  /** Whether the last worker left it with a step to retry. */
  isRetrying?: boolean;
}

export interface Health {
  /** How many times the task's worker has died since one of its steps last finished. */
  readonly crashes: number;
  readonly hasRun: boolean;
  deferredForMs(): number;
  /** Records that this claim has ended without a crash. */
  recordCleanEnd(end: Pick<HealthRecord, "obstacle" | "ran" | "isRetrying">): Promise<void>;
}

/** Counts a task's crashes and deferrals. A crash writes nothing, so crashes are the claims that have no recorded end. */
export async function readHealth(table: TaskTable, claim: Claim, history: readonly Attempt[]): Promise<Health> {
  const json = claim.count === 1 ? undefined : (await table.get(claim.id))?.health;
  const record = JSON.parse(json ?? "{}") as HealthRecord;
  const save = (change: HealthRecord): Promise<void> =>
    table.set(claim.id, "health", JSON.stringify(Object.assign(record, change)));
  const countCrashes = (): number => claim.count - 1 - (record.spared ?? 0);
  const done = history.filter(({ state }) => state === "done").length;
  if (countCrashes() > 1 && done > (record.done ?? 0)) await save({ spared: claim.count - 2, done });
  const hasRun = record.ran === true || countCrashes() > 0;
  return {
    crashes: countCrashes(),
    hasRun,
    deferredForMs: () => (record.strandedAt === undefined ? 0 : Date.now() - record.strandedAt),
    recordCleanEnd({ obstacle, ran, isRetrying }) {
      const { spared = 0, strandedAt = Date.now() } = record;
      return save({
        spared: spared + 1,
        ran: hasRun || ran,
        obstacle,
        isRetrying,
        strandedAt: obstacle === undefined ? undefined : strandedAt,
      });
    },
  };
}
