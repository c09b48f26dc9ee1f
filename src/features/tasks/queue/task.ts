import type { ToolResult } from "../../../core/content.ts";
import type { Progress } from "../../../core/context.ts";
import type { JsonSchema } from "../../../core/json.ts";
import type { HealthRecord } from "./health.ts";
import type { Attempt, OpenWait, RunState } from "./journal.ts";
import type { TaskRow } from "./task-table.ts";

export const statuses = ["working", "input_required", "completed", "failed", "cancelled"] as const;

export type TaskStatus = (typeof statuses)[number];

/** What a task needs from its caller. It is stored, so it is all JSON. */
export type InputNeed = { readonly name: string } & (
  | (Form & {
      readonly kind: "input";
      /** The whole schema that the answer has to fit, which can say more than a form shows. */
      readonly schema: JsonSchema;
      /** Whether it asks for a path on this machine, which no model may choose. */
      readonly isForPerson?: boolean;
    })
  | (Form & {
      readonly kind: "consent";
      /** The tool's own words. `message` has the arguments too. */
      readonly question: string;
      /** The topic under which the consent can be remembered, if it can. */
      readonly topic: string | undefined;
      /** Whether `message` is too long for a form. */
      readonly isTooLong: boolean;
      /** The arguments in full, if `message` has them shortened. */
      readonly arguments?: string | undefined;
      /** The page on which the task's user can answer, if there is one. */
      readonly url?: string | undefined;
    })
  /** `id` identifies what the person has to do on the page. A link that stands for a consent is never stored. */
  | {
      readonly kind: "link";
      readonly message: string;
      readonly url: string;
      readonly id: string;
      readonly isConsent?: true;
    }
  | { readonly kind: "sample"; readonly params: object }
  | { readonly kind: "roots" }
);

interface Form {
  readonly message: string;
  readonly form: JsonSchema;
}

/** An open question. Its `name` is the key that the tool gave it, while its `key` is unique within the task. */
export type PendingInput = InputNeed & { readonly key: string; readonly until: number };

/** A progress update with its time. `at` rises with each update. */
export type TimedProgress = Progress & { readonly at?: number };

/** How a task ended, unless it was cancelled. A failure's `masked` message is for callers who may not see `message`. */
export type TaskResult =
  | {
      readonly result: ToolResult;
      /** The number of blocks at the end of the content that say what became of the arguments. */
      readonly notes?: number;
      /** The outcome in the audit log's terms, if the result comes from a `ToolError`. */
      readonly outcome?: string;
      readonly failure?: undefined;
    }
  | { readonly failure: Failure; readonly result?: undefined };

interface Failure {
  readonly message: string;
  readonly masked: string;
  /** Whether the tool threw. The task is then completed with a failed result, which is what a plain call would give. */
  readonly isThrown?: boolean;
}

/** A task at one moment. Times are milliseconds since 1970. */
export interface Task {
  readonly id: string;
  readonly tool: string;
  readonly owner: string;
  readonly status: TaskStatus;
  /** Whether nothing more will happen until the task is answered, time passes or its obstacle is removed. */
  readonly isIdle: boolean;
  /** Why it was deferred, if the last worker that took it could not run it. It may hold what a caller must not see. */
  readonly obstacle: string | undefined;
  /** Whether it has been deferred repeatedly since this process began to run tasks. */
  readonly isStuck: boolean;
  readonly progress: TimedProgress;
  readonly questions: readonly PendingInput[];
  readonly sleeps: readonly { readonly name: string; readonly until: number }[];
  readonly ending: TaskResult | undefined;
  readonly createdAt: number;
  readonly updatedAt: number;
  /** When the task expires. For a task that has not ended, this is the earliest possible time. */
  readonly expiresAt: number;
}

/** What is stored with each attempt, to say what it is. */
export type Note =
  /** A `check` is the verdict on an answer. */
  | { readonly kind: "step" | "check"; readonly name: string; readonly label?: string | undefined }
  | { readonly kind: "sleep"; readonly name: string; readonly label?: undefined }
  | { readonly kind: "question"; readonly name: string; readonly need: InputNeed };

/** What is stored in place of the answer to a question that the task's code no longer asks. An answer is an object. */
export const WITHDRAWN = '"withdrawn"';

/** This is long enough for a deferred task to have been tried three times. */
const STUCK_AFTER_MS = 2500;

/** Returns the engine's name for a step, sleep or question. It is JSON, so it holds nothing that a database would refuse. */
export function engineName({ kind, name }: Pick<Note, "kind" | "name">): string {
  return `${kind} ${JSON.stringify(name)}`;
}

export function noteOf({ note }: Pick<Attempt, "note">): Note {
  return JSON.parse(note) as Note;
}

export function hasEnded({ status }: Pick<Task, "status">): boolean {
  return status !== "working" && status !== "input_required";
}

/** Returns enough of an id to find its task by. The whole id can give access to the task, so it is never logged. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}

/**
 * Builds a task from its row, its run and the run's open waits, from which its status follows. `openedAt` is when this
 * process began to run tasks.
 */
export function toTask(row: TaskRow, run: RunState, waits: readonly OpenWait[], openedAt: number): Task {
  const { endedAt, output, isSuspended, isHeld } = run;
  const now = Date.now();
  const open = waits.filter(({ until }) => until > run.readAt).map((wait) => ({ ...noteOf(wait), until: wait.until }));
  const questions = open
    .filter((wait) => wait.kind === "question")
    .map(({ need, name, until }) => ({ ...need, key: name, until }));
  const ending = output === undefined ? undefined : (JSON.parse(output) as TaskResult);
  const progress = JSON.parse(row.progress) as TimedProgress;
  const { obstacle, strandedAt, isRetrying }: HealthRecord =
    isHeld || endedAt !== undefined ? {} : JSON.parse(row.health);
  const isStuck = strandedAt !== undefined && now - Math.max(strandedAt, openedAt) > STUCK_AFTER_MS;
  let status: TaskStatus = questions.length > 0 ? "input_required" : "working";
  if (endedAt !== undefined) status = finalStatus(ending);
  return {
    id: row.id,
    tool: row.tool,
    owner: row.owner,
    status,
    isIdle: endedAt !== undefined || isStuck || (isSuspended && !isRetrying && open.length > 0),
    obstacle,
    isStuck,
    progress,
    questions,
    sleeps: open.filter(({ kind }) => kind === "sleep").map(({ name, until }) => ({ name, until })),
    ending,
    createdAt: row.created_at,
    updatedAt: Math.max(row.created_at, endedAt ?? Math.max(run.changedAt, Math.floor(progress.at ?? 0))),
    expiresAt: (endedAt ?? now) + row.ttl,
  };
}

function finalStatus(ending: TaskResult | undefined): TaskStatus {
  if (!ending) return "cancelled";
  return ending.failure && !ending.failure.isThrown ? "failed" : "completed";
}
