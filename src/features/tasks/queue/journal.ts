// What the rest of this folder sees of the engine. Every value and note is JSON text.

/** One try at a step, or one wait. */
export interface Attempt {
  readonly name: string;
  /** What was said about it when it began. */
  readonly note: string;
  readonly isWait: boolean;
  /** A step stays `running` for ever if its worker died. */
  readonly state: "running" | "done" | "failed";
  /** Its result, its signal or its error. Nothing for a wait that timed out. */
  readonly value: string | undefined;
  /** Once it is done: its place among the run's attempts that are. */
  readonly order: number | undefined;
  readonly startedAt: number;
  readonly endedAt: number | undefined;
  /** When a wait times out. */
  readonly until: number | undefined;
}

/** What is stored of an attempt that is done. */
export interface Done {
  readonly order: number;
  readonly value?: string | undefined;
}

/** A wait that has no signal yet. */
export interface OpenWait extends Pick<Attempt, "note"> {
  readonly run: string;
  readonly until: number;
}

export interface RunState {
  /** A worker has it. */
  readonly isHeld: boolean;
  /** No worker has it, and none will until a wait ends. */
  readonly isParked: boolean;
  /** When it was last written to, or began an attempt. */
  readonly changedAt: number;
  readonly endedAt: number | undefined;
  /** A run that has ended without one was cancelled. */
  readonly output: string | undefined;
}

/** A run's past, and the way to add to it. A name may be used once, and not if it is done. What these reject with has to reach the engine. */
export interface Journal {
  readonly history: readonly Attempt[];
  /** How many attempts a run can have. */
  readonly capacity: number;
  /** Runs `attempt`, and stores its result. If it throws, its message is stored and the run is to be retried. */
  step(name: string, note: string, attempt: () => Promise<string>): Promise<Done>;
  /** Gives the signal, or no value once the time is up. Until then it rejects. */
  wait(name: string, note: string, milliseconds: number): Promise<Done>;
  /** Ends a wait, for the next claim to find. False if another signal got there first. */
  signal(name: string, value: string): Promise<boolean>;
  /** What to throw to leave the run for any worker, after `delay`. With a delay it then queues anew, unless it `keepsPlace`. */
  release(delay: number, options?: { keepsPlace?: boolean }): Error;
  /** Why a step or wait rejected. Nothing, if it was a fault of the store's. */
  explain(error: unknown): { kind: "wait"; until: number } | { kind: "retry" } | undefined;
}

/** A run that this worker holds. */
export interface Claim {
  readonly id: string;
  readonly input: string;
  /** How often it has been claimed, counting this time. */
  readonly count: number;
  /** Extends the lease. False if the run was cancelled, or is another worker's now. */
  renew(): Promise<boolean>;
  /** Ends the run with what `work` gives, or parks it for what `work` throws. Rejects for a fault of the store's. */
  run(
    work: (journal: Journal) => Promise<string>,
    options: { isHeld: () => boolean; retryDelay: number },
  ): Promise<void>;
}
