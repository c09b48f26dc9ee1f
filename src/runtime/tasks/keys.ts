import type { Execution } from "../../tasks/execution.ts";
import type { InputNeed } from "../../tasks/task.ts";

/**
 * Gives each of a task's questions the key that it had before, or a new one: its name, then `name#2` and so on.
 * Parallel branches reach their questions in another order on a replay, so those with one name are told apart by their words.
 */
export class QuestionKeys {
  readonly #execution: Execution;
  readonly #taken = new Set<string>();
  #asked: Map<string, InputNeed> | undefined;

  constructor(execution: Execution) {
    this.#execution = execution;
  }

  async for(need: InputNeed): Promise<string> {
    const asked = (this.#asked ??= this.#execution.asked);
    const nth = (count: number): string => (count === 1 ? need.name : `${need.name}#${count}`);
    const earlier: string[] = [];
    while (asked.has(nth(earlier.length + 1))) earlier.push(nth(earlier.length + 1));
    const free = (): string[] => earlier.filter((key) => !this.#taken.has(key) && asked.get(key)!.kind === need.kind);

    let key = free().find((candidate) => wordsOf(asked.get(candidate)!) === wordsOf(need));
    // What is still free once the other branches have taken their own was reworded, as by a deploy.
    for (const candidate of key === undefined ? free() : []) {
      await this.#execution.justBefore(candidate);
      if (this.#taken.has(candidate)) continue;
      key = candidate;
      break;
    }
    for (let count = earlier.length + 1; key === undefined; count++) if (!this.#taken.has(nth(count))) key = nth(count);
    this.#taken.add(key);
    return key;
  }
}

function wordsOf(need: InputNeed): string {
  if (need.kind === "sample") return JSON.stringify(need.params);
  return need.kind === "roots" ? "" : need.kind === "consent" ? need.question : need.message;
}

/** A key for each time that one question has to be put. Clients are promised that a task never uses a key twice. */
export function* rounds(key: string): Generator<string, never> {
  yield key;
  for (let round = 2; ; round++) yield `${key}~${round}`;
}

/** The same for all keys of one question. */
export function withoutRound(key: string): string {
  return key.replace(/~\d+$/, "");
}
