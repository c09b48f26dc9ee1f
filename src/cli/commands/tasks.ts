import type { Task, TaskStatus } from "../../features/tasks/queue/task.ts";
import { pickQuestion } from "../../features/tasks/task-admin.ts";
import { answerOnTerminal } from "../ask/task-question.ts";
import { toValues } from "../flags/values.ts";
import { findTask, withApps, withFound, type OpenStore, type StoreFlags } from "../open/store.ts";
import { printTask, printTasks, taskDetails, taskListing } from "../print/task.ts";
import { print, printJson, printNote, UsageError } from "../terminal.ts";

export async function list(flags: StoreFlags & { status?: TaskStatus; limit: number; json?: boolean }): Promise<void> {
  const { results, where } = await withApps(flags, ({ operator }) => operator.listTasks(flags.limit, flags.status));
  const found = results
    .flatMap(({ value: tasks, app }) => tasks.map((task) => ({ task, app })))
    .toSorted((a, b) => b.task.createdAt - a.task.createdAt)
    .slice(0, flags.limit);
  if (flags.json) printJson(found.map(({ task, app }) => taskListing(task, app)));
  else if (found.length > 0) printTasks(found);
  if (found.length === 0) printNote(`No ${flags.status ? `${flags.status} ` : ""}tasks in ${where}.`);
}

export function show(id: string, flags: StoreFlags & { json?: boolean }): Promise<void> {
  return withTask(id, flags, async (task, { operator, store }) => {
    const record = await operator.readTask(task);
    if (flags.json) printJson(taskDetails(record));
    else printTask(record, store);
  });
}

export function answer(
  id: string,
  pairs: string[],
  flags: StoreFlags & { args?: string; key?: string; yes?: boolean; decline?: boolean },
): Promise<void> {
  const values = pairs.length > 0 || flags.args !== undefined ? toValues(pairs, flags.args) : undefined;
  if (values && flags.decline) throw new UsageError("Give values or --decline, not both.");
  return withTask(id, flags, (task, open) => {
    const meant = task.questions.filter(({ kind }) => kind === (values ? "input" : flags.yes && "consent"));
    const question = pickQuestion(task, flags.key, meant.length > 0 ? meant : task.questions);
    return answerOnTerminal(open.operator, task, question, { ...flags, values });
  });
}

export function cancel(id: string, flags: StoreFlags): Promise<void> {
  return withTask(id, flags, async (task, { operator }) => {
    await operator.cancelTask(task);
    print(`Cancelled ${task.id}.`);
  });
}

function withTask(id: string, flags: StoreFlags, work: (task: Task, open: OpenStore) => Promise<void>): Promise<void> {
  return withFound(`task ${id}`, flags, (open) => findTask(open, id), work);
}
