import { member } from "../core/json.ts";
import type { Attempt } from "./journal.ts";
import type { Outcome } from "./outcome.ts";
import { noteOf, type Note } from "./task.ts";

/** One try at a step, one sleep or one question. */
export interface TimelineEntry {
  readonly kind: Note["kind"];
  readonly name: string;
  /** A step's label, or a question's message. */
  readonly label?: string | undefined;
  /** `interrupted`: its worker died, or the task ended first. */
  readonly state: "running" | "waiting" | "done" | "failed" | "declined" | "expired" | "interrupted";
  readonly error?: string | undefined;
  readonly startedAt: number;
  readonly endedAt?: number | undefined;
}

export function toTimeline(history: readonly Attempt[], hasEnded: boolean): TimelineEntry[] {
  // A failure can be stored within the millisecond in which the next try begins.
  const ordered = history.toSorted(
    (a, b) => a.startedAt - b.startedAt || (a.endedAt ?? Infinity) - (b.endedAt ?? Infinity),
  );
  const latest = new Map(ordered.map((attempt) => [attempt.name, attempt]));
  return ordered.map((attempt) => {
    const { startedAt, endedAt } = attempt;
    const note = noteOf(attempt);
    const label =
      note.kind === "question"
        ? ((member(note.need, "question") ?? member(note.need, "message")) as string | undefined)
        : note.label;
    const isOver = hasEnded || latest.get(attempt.name) !== attempt;
    return { kind: note.kind, name: note.name, label, ...verdict(attempt, note, isOver), startedAt, endedAt };
  });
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
  if (note.kind === "question") {
    const { action, content } = JSON.parse(value) as { action?: string; content?: unknown };
    const isNo =
      note.need.kind === "consent" ? member(content, "confirm") !== true : action === "decline" || action === "cancel";
    return { state: isNo ? "declined" : state };
  }
  const { error } = JSON.parse(value) as Outcome;
  return error ? { state: "failed", error: error.message } : { state };
}
