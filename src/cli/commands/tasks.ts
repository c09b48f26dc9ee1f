import { showArguments } from "../../access/consent-form.ts";
import { inWords } from "../../access/identity.ts";
import { inUnits } from "../../core/duration.ts";
import { SetupError } from "../../core/errors.ts";
import { printable } from "../../core/printable.ts";
import { cancelTask, pickQuestion } from "../../runtime/tasks/answers.ts";
import { statusMessage } from "../../runtime/tasks/report.ts";
import type { StoredCall } from "../../runtime/tasks/start.ts";
import { brief, hasEnded, type Task, type TaskStatus } from "../../tasks/task.ts";
import type { TimelineEntry } from "../../tasks/timeline.ts";
import { answerOnTerminal } from "../ask/task-question.ts";
import { toValues } from "../flags/values.ts";
import { operate, operateOn, type Operated, type StoreFlags } from "../open/store.ts";
import { describeBlock } from "../print/result.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";
import { UsageError } from "../usage.ts";

const OPERATOR = { remote: false };

export function list(flags: StoreFlags & { status?: TaskStatus; limit: number; json?: boolean }): Promise<void> {
  return operate(flags, async ({ tasks, store }) => {
    const found: Task[] = [];
    for await (const task of tasks.list()) {
      const states = [task.status, task.ending?.result?.isError && "failed"];
      if ((!flags.status || states.includes(flags.status)) && found.push(task) >= flags.limit) break;
    }
    if (!store.exists) remark(`${store.location.label} does not exist yet.`);
    if (flags.json) return printJson(found.map(summary));
    if (found.length === 0)
      return remark(`No ${flags.status ? `${flags.status} ` : ""}tasks in ${store.location.label}.`);
    const rows = found.map((task) => {
      const { taskId, tool, caller, statusMessage: said = "" } = summary(task);
      return [taskId, tool, statusInWords(task), caller, `${inUnits(Date.now() - task.createdAt)} ago`, said];
    });
    printTable([["TASK", "TOOL", "STATUS", "CALLER", "STARTED", ""], ...rows]);
  });
}

export function show(id: string, flags: StoreFlags & { json?: boolean }): Promise<void> {
  return withTask(id, flags, async (task, { tasks }) => {
    const [{ sent }, timeline] = [(await tasks.input(task)) as StoredCall, await tasks.timeline(task)];
    const about = summary(task);
    const questions = task.questions.map((open) => ({
      key: open.key,
      kind: open.kind,
      ...("form" in open && { message: open.message, form: open.form }),
    }));
    if (flags.json) {
      const steps = timeline.map((entry) => ({
        ...entry,
        startedAt: iso(entry.startedAt),
        endedAt: entry.endedAt && iso(entry.endedAt),
      }));
      return printJson({
        ...about,
        arguments: sent,
        questions,
        steps,
        result: task.ending?.result,
        error: task.ending?.failure?.message,
      });
    }

    const facts = {
      Task: about.taskId,
      Tool: about.tool,
      Status: [
        statusInWords(task),
        about.percent === undefined ? [] : `${Math.round(about.percent)}%`,
        (questions.length === 0 && about.statusMessage) || [],
      ]
        .flat()
        .join(", "),
      Caller: about.caller,
      Started: about.createdAt,
      ...(hasEnded(task) && { Ended: about.updatedAt, Expires: iso(task.expiresAt) }),
      Arguments: showArguments(sent, 200).replace(/\n\s*/g, " "),
    };
    const show = (text: string): void => print(printable(text));
    show(
      Object.entries(facts)
        .map(([name, value]) => `${`${name}:`.padEnd(11)}${value}`)
        .join("\n"),
    );
    if (timeline.length > 0) print("");
    if (timeline.length > 0)
      printTable([["AT", "KIND", "NAME", "STATE", "TOOK", ""], ...timeline.map((entry) => toRow(entry, task))]);
    for (const open of task.questions) {
      if (open.kind === "consent")
        show(
          `\nIt needs consent (${open.key}): ${open.question}\nTo give it: toolwright tasks answer ${brief(task.id)} --yes`,
        );
      if (open.kind === "input")
        show(`\nIt asks (${open.key}): ${open.message}\nFields: ${JSON.stringify(open.form["properties"])}`);
    }
    const result = task.ending?.result;
    if (result)
      show(`\n${result.isError ? "Failed result" : "Result"}:\n${result.content.map(describeBlock).join("\n")}`);
  });
}

export function answer(
  id: string,
  pairs: string[],
  flags: StoreFlags & { args?: string; key?: string; yes?: boolean; decline?: boolean },
): Promise<void> {
  const values = pairs.length > 0 || flags.args !== undefined ? toValues(pairs, flags.args) : undefined;
  if (values && flags.decline) throw new UsageError("Give values or --decline, not both.");
  return withTask(id, flags, (task, operated) => {
    const meant = task.questions.filter(({ kind }) => kind === (values ? "input" : flags.yes && "consent"));
    const question = pickQuestion(task, flags.key, meant.length > 0 ? meant : task.questions);
    return answerOnTerminal(operated, task, question, { ...flags, values });
  });
}

export function cancel(id: string, flags: StoreFlags): Promise<void> {
  return withTask(id, flags, async (task, operated) => {
    if (!(await cancelTask(operated, task, { operatorFor: inWords(task.owner) })))
      throw new SetupError("The task has ended already.");
    print(`Cancelled ${task.id}.`);
  });
}

async function withTask(
  id: string,
  flags: StoreFlags,
  work: (task: Task, operated: Operated) => Promise<void>,
): Promise<void> {
  const find = async ({ tasks }: Operated): Promise<Task | undefined> => {
    const [task, other] = await tasks.find(id);
    if (other) throw new UsageError(`Several tasks have an id that starts with ${id}. Give more of it.`);
    return task;
  };
  if (await operateOn(flags, find, work)) return;
  throw new SetupError(
    `There is no task ${id}. It may have expired; or run this in the server's project, or with --store.`,
  );
}

function summary(task: Task) {
  return {
    taskId: task.id,
    tool: task.tool,
    status: task.status,
    isError: task.ending?.result?.isError,
    statusMessage: task.ending?.result?.isError
      ? task.ending.result.content.map(describeBlock).at(-1)
      : statusMessage(task, OPERATOR),
    percent: hasEnded(task) ? undefined : task.progress.percent,
    caller: inWords(task.owner),
    createdAt: iso(task.createdAt),
    updatedAt: iso(task.updatedAt),
  };
}

function statusInWords({ status, ending }: Task): string {
  return ending?.result?.isError ? `${status} with an error` : status;
}

function toRow({ kind, name, label, state, error, startedAt, endedAt }: TimelineEntry, task: Task): string[] {
  const took = state === "interrupted" ? "" : inUnits(Math.max((endedAt ?? Date.now()) - startedAt, 0));
  return [`+${inUnits(Math.max(startedAt - task.createdAt, 0))}`, kind, name, state, took, error ?? label ?? ""];
}

function iso(time: number): string {
  return new Date(time).toISOString();
}
