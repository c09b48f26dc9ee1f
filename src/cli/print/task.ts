import { showArguments } from "../../access/consent-form.ts";
import { storeFlag } from "../../access/consent.ts";
import { inWords } from "../../access/principal.ts";
import { printable } from "../../core/text.ts";
import { inUnits } from "../../core/units.ts";
import type { TaskRecord } from "../../features/tasks/operator.ts";
import { hasEnded, type PendingInput, type Task } from "../../features/tasks/queue/task.ts";
import type { TimelineEntry } from "../../features/tasks/queue/timeline.ts";
import { statusMessage } from "../../features/tasks/report.ts";
import type { Store } from "../../store/store.ts";
import { fieldPlaceholders, formatExpiry, print, printTable, toIsoTime } from "../terminal.ts";
import { describeBlock } from "./result.ts";

export const TASK_CONTINUES = 'The task goes on while a server or "toolwright worker" runs.';
const LOCAL_PRINCIPAL = { remote: false };

/** A task as `--json` prints it. */
interface TaskSummary extends Pick<Task, "tool" | "status"> {
  readonly taskId: string;
  readonly isError: boolean | undefined;
  readonly statusMessage: string | undefined;
  readonly percent: number | undefined;
  readonly caller: string;
  readonly createdAt: string;
  readonly updatedAt: string;
  readonly expiresAt: string | null | undefined;
}

function taskSummary(task: Task): TaskSummary {
  const result = task.ending?.result;
  return {
    taskId: task.id,
    tool: task.tool,
    status: task.status,
    isError: result?.isError,
    statusMessage: result?.isError ? result.content.map(describeBlock).at(-1) : statusMessage(task, LOCAL_PRINCIPAL),
    percent: hasEnded(task) ? undefined : task.progress.percent,
    caller: inWords(task.owner),
    createdAt: toIsoTime(task.createdAt),
    updatedAt: toIsoTime(task.updatedAt),
    expiresAt: hasEnded(task) ? formatExpiry(task.expiresAt) : undefined,
  };
}

/** Returns one task of the output of `tasks list --json`. */
export function taskListing(task: Task, app: string | undefined): object {
  return { ...taskSummary(task), app };
}

/** Returns the output of `tasks show --json`. */
export function taskDetails({ task, sent, timeline }: TaskRecord): object {
  return {
    ...taskSummary(task),
    arguments: sent,
    questions: task.questions.map((open) => ({
      key: open.key,
      kind: open.kind,
      ...("form" in open && { message: open.message, form: open.form }),
    })),
    steps: timeline.map((entry) => ({
      ...entry,
      startedAt: toIsoTime(entry.startedAt),
      endedAt: entry.endedAt && toIsoTime(entry.endedAt),
    })),
    result: task.ending?.result,
    error: task.ending?.failure?.message,
  };
}

/** Prints a table of tasks. `app` is set only if the tasks belong to several apps. */
export function printTasks(tasks: readonly { task: Task; app: string | undefined }[]): void {
  const rows = tasks.map(({ task, app }) => {
    const { caller, statusMessage: statusText = "" } = taskSummary(task);
    const age = `${inUnits(Date.now() - task.createdAt)} ago`;
    return [task.id, toolWithApp(task.tool, app), statusInWords(task), caller, age, statusText];
  });
  printTable([["TASK", "TOOL", "STATUS", "CALLER", "STARTED", ""], ...rows]);
}

/** Returns a tool's name, followed by its app if one is given. */
export function toolWithApp(tool: string, app: string | undefined): string {
  return app ? `${tool} of ${app}` : tool;
}

export function printTask({ task, sent, timeline }: TaskRecord, store: Store): void {
  const { percent, statusMessage: statusText, caller, createdAt, updatedAt, expiresAt } = taskSummary(task);
  const status = [
    statusInWords(task),
    percent !== undefined && `${Math.round(percent)}%`,
    task.questions.length === 0 && statusText,
  ];
  const facts = {
    Task: task.id,
    Tool: task.tool,
    Status: status.filter(Boolean).join(", "),
    Caller: caller,
    Started: createdAt,
    ...(hasEnded(task) && { Ended: updatedAt, Expires: expiresAt ?? "never" }),
    Arguments: showArguments(sent, 200).replace(/\n\s*/g, " "),
  };
  for (const [name, value] of Object.entries(facts)) print(printable(`${`${name}:`.padEnd(11)}${value}`));
  if (timeline.length > 0) {
    print("");
    printTable([["AT", "KIND", "NAME", "STATE", "TOOK", ""], ...timeline.map((entry) => toRow(entry, task))]);
  }
  const result = task.ending?.result;
  const ending =
    result && `${result.isError ? "Failed result" : "Result"}:\n${result.content.map(describeBlock).join("\n")}`;
  for (const part of [howToAnswer(task, store), ending ?? []].flat()) print(printable(`\n${part}`));
}

/** Describes each question that a person can answer, with a command that answers it from any folder. */
export function howToAnswer({ id, questions }: Task, store: Store): string[] {
  const command = (words: string, { key }: PendingInput): string => {
    const which = questions.length > 1 ? ` --key ${JSON.stringify(key)}` : "";
    return `  toolwright tasks answer ${id}${words}${which}${storeFlag(store.location, LOCAL_PRINCIPAL)}`;
  };
  return questions.flatMap((open) => {
    if (open.kind === "consent") return `It needs consent: ${open.question}\n${command("", open)}`;
    if (open.kind === "link") return `It waits for its user: ${open.message}\n  ${open.url}`;
    if (open.kind !== "input") return [];
    const fields = JSON.stringify(open.form["properties"]);
    return `It asks: ${open.message}\nFields: ${fields}\n${command(` ${fieldPlaceholders(open.form)}`, open)}`;
  });
}

function statusInWords({ status, ending }: Task): string {
  return ending?.result?.isError ? `${status} with an error` : status;
}

function toRow({ kind, name, label, state, error, startedAt, endedAt }: TimelineEntry, task: Task): string[] {
  const took = state === "interrupted" ? "" : inUnits(Math.max((endedAt ?? Date.now()) - startedAt, 0));
  return [`+${inUnits(Math.max(startedAt - task.createdAt, 0))}`, kind, name, state, took, error ?? label ?? ""];
}
