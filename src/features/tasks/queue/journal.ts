// These interfaces are all that the rest of this folder knows about the engine. Every value and note is JSON text.

/** One try at a step, or one wait. */
export interface Attempt {
  readonly id: string;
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
  /** When it was read, by the store's clock. */
  readonly readAt: number;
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

/** Extends the history of a run that this worker holds. A method rejects once the run is no longer held. */
export interface Journal {
  /** Returns the time by the store's clock, which all workers share. */
  now(): number;
  /** Stores that a step has begun, or a wait if it has an `until`. Returns the attempt's id. */
  begin(name: string, note: string, until?: number): Promise<string>;
  /** Stores an attempt's result. Calls may overlap, but they settle in the order in which they were made. */
  complete(attempt: string, value: string | undefined): Promise<Done>;
  /** Stores why a try at a step failed. */
  fail(attempt: string, message: string): Promise<void>;
  /** Returns the signal that a wait has been sent, if there is one, and when it was sent. */
  signalOf(attempt: string): Promise<{ value: string; sentAt: number } | undefined>;
  /** Sends a signal to a wait. Returns false if another signal came first. */
  signal(name: string, value: string): Promise<boolean>;
}

/** A run that this worker holds. It ends with `finish`, `suspend` or `release`, and then has to be closed. */
export interface Claim extends Journal {
  readonly id: string;
  readonly input: string;
  /** How often it has been claimed, counting this time. */
  readonly count: number;
  /** Reads the attempts of earlier claims. Call it before anything is written. */
  history(): Promise<Attempt[]>;
  /** Extends the lease. Returns false if the run was cancelled, or if another worker holds it now. */
  renew(): Promise<boolean>;
  /** Ends the run with this output. */
  finish(output: string): Promise<void>;
  /** Leaves the run until a time, or until one of its waits has a signal. It then goes ahead of new runs. */
  suspend(until: number): Promise<void>;
  /** Leaves the run for any worker. After a `delay`, it joins the back of the queue unless it `keepsPlace`. */
  release(delay: number, options?: { keepsPlace?: boolean | undefined }): Promise<void>;
  /** Stops keeping the lease, and stops retrying writes. */
  close(): void;
}
