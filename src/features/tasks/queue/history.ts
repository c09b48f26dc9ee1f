import type { Attempt, Done } from "./journal.ts";
import { noteOf, type InputNeed } from "./task.ts";

/** What earlier executions of a task did, by each attempt's name, and how much of it this one has yet to get to. */
export class History {
  readonly #attempts = new Map<string, Attempt[]>();
  readonly #history: readonly Attempt[];
  readonly #unreached: Set<string>;

  constructor(history: readonly Attempt[]) {
    this.#history = history;
    for (const attempt of history) {
      if (!this.#attempts.get(attempt.name)?.push(attempt)) this.#attempts.set(attempt.name, [attempt]);
    }
    this.#unreached = new Set(this.#attempts.keys());
  }

  /** Whether an earlier execution got further than this one has. */
  get isAhead(): boolean {
    return this.#unreached.size > 0;
  }

  /** The questions that have been put, by key. */
  get questions(): Map<string, InputNeed> {
    const notes = this.#history.map(noteOf);
    return new Map(notes.flatMap((note) => (note.kind === "question" ? [[note.name, note.need] as const] : [])));
  }

  /** The soonest to end comes first. */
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

  /** Something new has happened, so what is still unreached lies on a path that the code no longer takes. */
  overtake(): void {
    this.#unreached.clear();
  }
}
