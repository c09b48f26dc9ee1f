import { getOwn } from "../../../core/json.ts";
import type { Attempt } from "./journal.ts";
import type { Outcome } from "./outcome.ts";
import { hasEnded, noteOf, WITHDRAWN, type InputNeed, type Note, type Task } from "./task.ts";

/** One attempt at a step, one sleep or one question. */
export interface TimelineEntry {
  readonly kind: "step" | "sleep" | "question";
  readonly name: string;
  /** A step's label, or a question's message. */
  readonly label?: string | undefined;
  /**
   * `answered`: no worker has read the answer yet. `withdrawn`: the task's code no longer asks it.
   * `interrupted`: its worker died, or the task ended first.
   */
  readonly state:
    | "running"
    | "waiting"
    | "answered"
    | "done"
    | "failed"
    | "declined"
    | "expired"
    | "withdrawn"
    | "interrupted";
  readonly error?: string | undefined;
  readonly startedAt: number;
  readonly endedAt?: number | undefined;
}

export function toTimeline(history: readonly Attempt[], task: Task): TimelineEntry[] {
  // A failure can be stored within the millisecond in which the next try begins.
  const ordered = history.toSorted(
    (a, b) => a.startedAt - b.startedAt || (a.endedAt ?? Infinity) - (b.endedAt ?? Infinity),
  );
  const latest = new Map(ordered.map((attempt) => [attempt.name, attempt]));
  const shown = ordered.filter((attempt) => noteOf(attempt).kind !== "check");
  return shown.map((attempt) => {
    const { startedAt, endedAt } = attempt;
    const note = noteOf(attempt);
    const kind = note.kind as TimelineEntry["kind"];
    const label =
      note.kind === "question"
        ? ((getOwn(note.need, "question") ?? getOwn(note.need, "message")) as string | undefined)
        : note.label;
    const isOver = hasEnded(task) || latest.get(attempt.name) !== attempt;
    const isAnswered =
      kind === "question" &&
      !isOver &&
      attempt.state === "running" &&
      attempt.until! > Date.now() &&
      !task.questions.some(({ key }) => key === note.name);
    if (isAnswered) return { kind, name: note.name, label, state: "answered", startedAt };
    return { kind, name: note.name, label, ...verdict(attempt, note, isOver), startedAt, endedAt };
  });
}

/** A task's question, and its answer in MCP's shape. The response is undefined if the question expired. */
export interface StoredAnswer {
  readonly kind: InputNeed["kind"];
  readonly key: string;
  readonly response: unknown;
}

export function toAnswers(history: readonly Attempt[]): StoredAnswer[] {
  const answers: StoredAnswer[] = [];
  for (const attempt of history.toSorted((a, b) => a.startedAt - b.startedAt)) {
    const note = noteOf(attempt);
    if (note.kind !== "question" || attempt.state !== "done" || attempt.value === WITHDRAWN) continue;
    const response: unknown = JSON.parse(attempt.value ?? "null") ?? undefined;
    answers.push({ kind: note.need.kind, key: note.need.name, response });
  }
  return answers;
}

function verdict(
  { state, isWait, value }: Attempt,
  note: Note,
  isOver: boolean,
): Pick<TimelineEntry, "state" | "error"> {
  if (state === "running") return { state: isOver ? "interrupted" : isWait ? "waiting" : "running" };
  if (state === "failed") return { state, error: value };
  if (note.kind === "sleep") return { state };
  if (value === undefined || value === "null") return { state: "expired" };
  if (value === WITHDRAWN) return { state: "withdrawn" };
  if (note.kind === "question") {
    const { action, content } = JSON.parse(value) as { action?: string; content?: unknown };
    const isNo =
      note.need.kind === "consent" ? getOwn(content, "confirm") !== true : action === "decline" || action === "cancel";
    return { state: isNo ? "declined" : state };
  }
  const { error } = JSON.parse(value) as Outcome;
  return error ? { state: "failed", error: error.message } : { state };
}
