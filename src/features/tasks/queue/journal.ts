// These interfaces are all that the rest of this folder knows about the engine. Every value and note is JSON text.

/** One try at a step, or one wait. */
export interface Attempt {
  readonly name: string;
  /** The `Note` that was stored when the attempt began. */
  readonly note: string;
  readonly isWait: boolean;
  /** A step stays `running` for ever if its worker died. */
  readonly state: "running" | "done" | "failed";
  /** Its result, its signal or its error. It is undefined for a wait that timed out. */
  readonly value: string | undefined;
  /** Its position among the run's finished attempts, once it is done. */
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
  /** Whether a worker holds the run. */
  readonly isHeld: boolean;
  /** Whether no worker holds the run, and none will until a wait ends. */
  readonly isSuspended: boolean;
  /** When it was last written to, or began an attempt. */
  readonly changedAt: number;
  readonly endedAt: number | undefined;
  /** The task's result as JSON. A run that has ended without one was cancelled. */
  readonly output: string | undefined;
}

/**
 * Reads and extends a run's history. A name may be used once, and not if it is already done. Any rejection of these
 * methods has to reach the engine.
 */
export interface Journal {
  readonly history: readonly Attempt[];
  /** How many attempts a run can have. */
  readonly capacity: number;
  /** Runs `attempt`, and stores its result. If it throws, its message is stored and the run is to be retried. */
  step(name: string, note: string, attempt: () => Promise<string>): Promise<Done>;
  /** Resolves with the signal, or with no value after the time-out. It rejects while neither has happened. */
  wait(name: string, note: string, milliseconds: number): Promise<Done>;
  /** Ends a wait, which the next claim then finds. Returns false if another signal came first. */
  signal(name: string, value: string): Promise<boolean>;
  /** Returns the error to throw to release the run. After a `delay`, it joins the back of the queue unless it `keepsPlace`. */
  release(delay: number, options?: { keepsPlace?: boolean }): Error;
  /** Says why a step or a wait rejected. Returns undefined if the store failed. */
  explain(error: unknown): { kind: "wait"; until: number } | { kind: "retry" } | undefined;
}

/** A run that this worker holds. */
export interface Claim {
  readonly id: string;
  readonly input: string;
  /** How often it has been claimed, counting this time. */
  readonly count: number;
  /** Extends the lease. Returns false if the run was cancelled, or if another worker holds it now. */
  renew(): Promise<boolean>;
  /** Ends the run with the result of `work`, or suspends it if `work` throws. Rejects if the store fails. */
  run(
    work: (journal: Journal) => Promise<string>,
    options: { isHeld: () => boolean; retryDelay: number },
  ): Promise<void>;
}
