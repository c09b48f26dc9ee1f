import type { Attempt, Done } from "./journal.ts";
import { noteOf, type InputNeed } from "./task.ts";

/** The attempts of a task's earlier executions, and which of them this execution has not reached yet. */
export class History {
  readonly #attempts = new Map<string, Attempt[]>();
  readonly #history: readonly Attempt[];
  readonly #unreached: Set<string>;

  constructor(history: readonly Attempt[]) {
    this.#history = history;
    for (const attempt of history) {
      if (!this.#attempts.has(attempt.name)) this.#attempts.set(attempt.name, []);
      this.#attempts.get(attempt.name)!.push(attempt);
    }
    this.#unreached = new Set(this.#attempts.keys());
  }

  /** Whether an earlier execution got further than this one has. */
  get isAhead(): boolean {
    return this.#unreached.size > 0;
  }

  /** The questions that have been asked, by key. */
  get questions(): Map<string, InputNeed> {
    const notes = this.#history.map(noteOf).filter((note) => note.kind === "question");
    return new Map(notes.map(({ name, need }) => [name, need]));
  }

  /** The waits that have not ended, with the earliest time-out first. */
  get openWaits(): Attempt[] {
    return this.#history
      .filter(({ isWait, state }) => isWait && state === "running")
      .sort((a, b) => a.until! - b.until!);
  }

  attemptsAt(name: string): readonly Attempt[] {
    return this.#attempts.get(name) ?? [];
  }

  done(name: string): Done | undefined {
    return this.attemptsAt(name).find(({ state }) => state === "done") as Done | undefined;
  }

  reach(name: string): void {
    this.#unreached.delete(name);
  }

  /** Marks the replay as over. Something new has happened, so the code no longer takes the path to any unreached attempt. */
  endReplay(): void {
    this.#unreached.clear();
  }
}
