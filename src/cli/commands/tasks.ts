import type { Task, TaskStatus } from "../../features/tasks/queue/task.ts";
import { pickQuestion } from "../../features/tasks/task-admin.ts";
import { answerOnTerminal } from "../ask/task-question.ts";
import { toValues } from "../flags/values.ts";
import {
  describeApp,
  describeStore,
  findTask,
  withApps,
  withFound,
  type OpenStore,
  type StoreFlags,
} from "../open/store.ts";
import { printTask, printTasks, taskDetails, taskSummary } from "../print/task.ts";
import { print, printJson, printNote, UsageError } from "../terminal.ts";

export async function list(flags: StoreFlags & { status?: TaskStatus; limit: number; json?: boolean }): Promise<void> {
  const lists = await withApps(flags, async (open) => {
    const tasks = await open.operator.listTasks(flags.limit, flags.status);
    return { tasks, app: describeApp(open), where: describeStore(open.store) };
  });
  const found = lists
    .flatMap(({ tasks, app }) => tasks.map((task) => ({ task, app: lists.length > 1 ? app : undefined })))
    .toSorted((a, b) => b.task.createdAt - a.task.createdAt)
    .slice(0, flags.limit);
  if (flags.json) printJson(found.map(({ task, app }) => ({ ...taskSummary(task), app })));
  else if (found.length > 0) printTasks(found);
  if (found.length === 0) printNote(`No ${flags.status ? `${flags.status} ` : ""}tasks in ${lists[0]!.where}.`);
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
  return withTask(id, flags, async (task, open) => {
    await open.operator.cancelTask(task);
    print(`Cancelled ${task.id}.`);
  });
}

function withTask(id: string, flags: StoreFlags, work: (task: Task, open: OpenStore) => Promise<void>): Promise<void> {
  return withFound(`task ${id}`, flags, (open) => findTask(open, id), work);
}
