import type { Backend, CreateWorkflowRunParams } from "openworkflow/internal";
import type { Value } from "../../../../store/database.ts";

/** Returns the statement that adds Toolwright's own row for the run with this id. */
export type Insertion = (id: string) => [string, ...Value[]];

/** What differs between the engine's two back ends. */
export interface Driver extends Clock {
  readonly backend: Backend;
  /** The prefix of each of the engine's table names. */
  readonly schema: string;
  /** The condition for the waits of the run whose id is its one parameter, in a form that an index serves. */
  readonly waitsOfRun: string;
  /** Has the engine store a run, and runs `insertion`, in one transaction. */
  create(run: CreateWorkflowRunParams, insertion: Insertion): Promise<string>;
  /** Runs a write without waiting for the disk. If a power cut loses it, a step is retried, as it would be anyway. */
  readonly unsynced: <Result>(write: () => Result) => Result;
  close(): Promise<void>;
}

/** SQL expressions for times. Leases and waits use the database's clock, so that all workers agree on them. */
interface Clock {
  readonly now: string;
  /** The expression for now plus a number of milliseconds, which is given as a parameter. */
  readonly later: string;
  /** Returns the expression for a column's time in milliseconds since 1970. */
  readonly time: (column: string) => string;
}

/** SQLite holds times as ISO text. */
export const clocks: Readonly<Record<"sqlite" | "postgres", Clock>> = {
  sqlite: {
    now: "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')",
    later: "strftime('%Y-%m-%dT%H:%M:%fZ', 'now', (? / 1000.0) || ' seconds')",
    time: (column) => `round(unixepoch(${column}, 'subsec') * 1000)`,
  },
  postgres: {
    now: "now()",
    later: "now() + CAST(? AS DOUBLE PRECISION) * interval '1 millisecond'",
    time: (column) => `CAST(round(extract(epoch FROM ${column}) * 1000) AS DOUBLE PRECISION)`,
  },
};

/** Later times have no four-digit year, and SQLite compares them as text. */
const LAST_TIME = Date.UTC(9999, 0);

/** Returns the date of a time, or the latest date that can be stored. */
export function toDate(time: number): Date {
  return new Date(Math.min(Math.ceil(time), LAST_TIME));
}
