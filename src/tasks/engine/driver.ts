import type { Backend } from "openworkflow/internal";
import type { Value } from "../../store/database.ts";
import type { Clock } from "./clock.ts";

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
