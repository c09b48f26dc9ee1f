import type { Backend } from "openworkflow/internal";
import type { Value } from "../../../../store/database.ts";

/** Gives the statement that adds our own row for the run with this id. */
export type Insertion = (id: string) => [string, ...Value[]];

/** What differs between the engine's two back ends. */
export interface Driver extends Clock {
  readonly backend: Backend;
  /** Goes before the name of each of its tables. */
  readonly schema: string;
  /** Stores a run and runs `insertion`, in one transaction. */
  create(input: string, insertion: Insertion): Promise<string>;
  /** Runs a write that is only bookkeeping: if a power cut loses it, a step is tried again, as it would be anyway. */
  readonly lightly: <Result>(write: () => Result) => Result;
  close(): Promise<void>;
}

/** Times in SQL. Leases and waits go by the database's clock, so that all workers agree on them. */
export interface Clock {
  readonly now: string;
  /** The time that a number of milliseconds, given as a parameter, is from now. */
  readonly later: string;
  /** A column's time, as milliseconds since 1970. */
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

/** The time that `milliseconds` is from now, or the last that can be stored. */
export function dateAfter(milliseconds: number): Date {
  return new Date(Math.min(Date.now() + milliseconds, LAST_TIME));
}
