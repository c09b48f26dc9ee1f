import type { Attempt, Journal } from "./journal.ts";
import { never, type Suspension, type Wait } from "./suspension.ts";

/** What a task that waits in memory needs from the worker that holds its run. */
export interface PauseSupervisor {
  /** Frees the task's slot in the worker, so that it can wait in memory. Returns false if it must be suspended instead. */
  giveUpSlot(): boolean;
  takeSlot(): Promise<void>;
  /** Is called when the task waits in memory, and has nothing to do. */
  onIdle(): void;
}

/** A wait in memory. */
interface Pause {
  readonly wake: () => void;
  /** Resolves once the task has been woken, has a slot again, and may go on. */
  readonly resumed: Promise<void>;
  isIdle: boolean;
}

/** A replay costs more with each round of a loop. So after this many waits, a task waits in memory and is not replayed. */
const WAITS_BEFORE_PAUSING = 4;
const LONGEST_PAUSE_MS = 3_600_000;
/** A longer wait spends only this long in memory, in case it is answered at once. */
const BRIEF_PAUSE_MS = 5000;
const SUSPEND_RETRY_MS = 100;

/** Decides whether an execution that can only wait is suspended or waits in memory, and resumes one that did the latter. */
export class Pauses {
  /** Is called when a pause begins. Once the task is `woken`, it says whether the code may go on without a replay. */
  onPause = (woken: Promise<void>): Promise<boolean> => woken.then(() => true);
  readonly #suspension: Suspension;
  readonly #journal: Journal;
  readonly #supervisor: PauseSupervisor;
  /** How many of the task's attempts are waits, or tries that were followed by a wait. */
  #waitCount: number;
  #current: Pause | undefined;

  constructor(suspension: Suspension, journal: Journal, history: readonly Attempt[], supervisor: PauseSupervisor) {
    this.#suspension = suspension;
    this.#journal = journal;
    this.#supervisor = supervisor;
    this.#waitCount = history.filter(({ isWait, state }) => isWait || state === "failed").length;
  }

  /** Whether the task waits in memory for a sleep or a question, and has nothing else to do. */
  get isIdle(): boolean {
    return this.#current?.isIdle === true && !this.#suspension.isBusy && !this.#suspension.isOver;
  }

  countWait(): void {
    this.#waitCount++;
  }

  pauseOrSuspend(wait: Wait): void {
    this.#current ??= this.#begin(wait);
    if (!this.#current) return this.#suspension.end({ kind: "wait", ...wait });
    this.#current.isIdle = !wait.isRetry;
    this.#supervisor.onIdle();
  }

  /** Ends the pause, if there is one. The promise resolves once the code may go on. */
  wake(): Promise<void> | undefined {
    this.#current?.wake();
    return this.#current?.resumed;
  }

  #begin(wait: Wait): Pause | undefined {
    if (this.#waitCount <= WAITS_BEFORE_PAUSING || !this.#supervisor.giveUpSlot()) return undefined;
    const suspension = this.#suspension;
    const isLong = wait.until - this.#journal.now() > LONGEST_PAUSE_MS;
    const suspend = (): void => {
      // The end of the wait may be on its way to the store, and nothing would then wake the suspended run.
      if (suspension.isBusy) timer = setTimeout(suspend, SUSPEND_RETRY_MS).unref();
      else suspension.end({ kind: "wait", ...wait });
    };
    let timer = isLong ? setTimeout(suspend, BRIEF_PAUSE_MS).unref() : undefined;
    let wake!: () => void;
    const woken = new Promise<void>((resolve) => (wake = resolve)).then(() => {
      clearTimeout(timer);
      return suspension.isOver ? never() : this.#supervisor.takeSlot();
    });
    const resumed = this.onPause(woken).then((mayGoOn) => {
      if (!mayGoOn) suspension.end({ kind: "release" });
      this.#current = undefined;
    });
    return { wake, resumed, isIdle: false };
  }
}
