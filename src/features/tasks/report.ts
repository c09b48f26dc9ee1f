import { approveCommand, storeFlag } from "../../access/consent.ts";
import { callerKey, type Principal } from "../../access/principal.ts";
import type { ToolResult } from "../../core/content.ts";
import { shorten } from "../../core/text.ts";
import { inUnits } from "../../core/units.ts";
import type { RuntimeDeps } from "../../runtime/deps.ts";
import type { StoreLocation } from "../../store/database.ts";
import type { Store } from "../../store/store.ts";
import { hasEnded, type PendingInput, type Task } from "./queue/task.ts";

/** Returns why a task failed, in as much detail as `reader` may see. */
export function failureOf({ ending }: Task, reader: Pick<Principal, "remote">): string | undefined {
  return ending?.failure && (reader.remote ? ending.failure.masked : ending.failure.message);
}

/** Returns a short text that says what a task is doing. */
export function statusMessage(task: Task, reader: Pick<Principal, "remote">): string | undefined {
  const { questions, sleeps, progress } = task;
  if (hasEnded(task)) return failureOf(task, reader);
  if (questions.length > 0) return questions.map((open) => describeQuestion(open, task)).join("\n");
  if (task.obstacle !== undefined)
    return `Waiting for a worker that can run it.${reader.remote ? "" : ` ${task.obstacle}`}`;
  const progressText =
    progress.message ?? (progress.percent === undefined ? undefined : `${Math.round(progress.percent)}%`);
  if (sleeps.length === 0) return progressText;
  const waking = `Waiting until ${new Date(Math.min(...sleeps.map(({ until }) => until))).toISOString()}`;
  return progressText === undefined ? waking : `${waking}, after: ${progressText}`;
}

function describeQuestion(question: PendingInput, { id }: Task): string {
  if (question.kind === "input") return question.message;
  if (question.kind === "link") return `${question.message}\n${question.url}`;
  if (question.kind === "consent") {
    if (question.url !== undefined) return `${shorten(question.question, 1000)}\n${question.url}`;
    const how = `It is too long for a form. To see and allow it, run: toolwright consent approve ${id}`;
    return question.isTooLong ? `${shorten(question.question, 1000)}\n${how}` : question.question;
  }
  return question.kind === "sample" ? "Waiting for the client's model." : "Waiting for the client's folders.";
}

/** Returns an ended task's result. Its text is stored whole and truncated here, so that this reader can fetch the rest. */
export function resultOf({ overflow, limits }: RuntimeDeps, task: Task, reader: Principal): ToolResult {
  const text = failureOf(task, reader) ?? "The task was cancelled.";
  const result = task.ending?.result ?? { content: [{ type: "text", text }], isError: true };
  const notesAt = result.content.length - (task.ending?.result ? (task.ending.notes ?? 0) : 0);
  const content = result.content.slice(0, notesAt);
  // Long output must not push out the reason for a failure, nor the notes.
  const lastText = content.findLastIndex(({ type }) => type === "text");
  const reasonAt = result.isError ? Math.max(lastText, 0) : 0;
  const parts = [content.slice(0, reasonAt), content.slice(reasonAt)];
  const capped = parts.flatMap((blocks) => overflow.cap(blocks, callerKey(reader), limits));
  return { ...result, content: [...capped, ...result.content.slice(notesAt)] };
}

/** Tells a model how the user gives a task the path of an upload. Only a local caller's task asks for one. */
export function onlyUserChooses(id: string, key: string, store: StoreLocation, reader: Principal): string {
  const command = `toolwright tasks answer ${id} path=FILE --key ${JSON.stringify(key)}${storeFlag(store, reader)}`;
  const where = reader.remote ? " on the server's machine" : "";
  return `Only the user can choose the file. Ask them to run this themselves${where}, with its whole path:\n${command}`;
}

/** Returns the result that tells a model that its task has not ended, what it is doing, and what to call next. */
export function handOff(store: Store, task: Task, reader: Principal, needsData: boolean): ToolResult {
  const { id, tool, status, questions, sleeps, progress } = task;
  const call = (more = ""): string => `{"taskId": "${id}"${more}}`;
  const lines = [`${tool} has not finished. It goes on as the task ${id}, so do not call ${tool} again.`];
  for (const question of questions) {
    if (question.kind === "input" && question.isForPerson) {
      lines.push(`It needs a file: ${question.message}`, onlyUserChooses(id, question.key, store.location, reader));
    } else if (question.kind === "input") {
      // The key is always given, so that an answer which is sent twice cannot land on the next question.
      const key = `, "key": ${JSON.stringify(question.key)}`;
      lines.push(
        `It has a question for the user: ${question.message}`,
        `Call task_answer with ${call(`${key}, "input": {…}`)}, where input fits this schema: ${JSON.stringify(question.form)}`,
      );
    } else if (question.kind === "link") {
      lines.push(
        `It waits for the user: ${question.message}`,
        `Give them this link to open in their browser:\n${question.url}`,
      );
    } else if (question.kind === "consent" && question.url !== undefined) {
      lines.push(
        `It needs the user's consent: ${question.question}`,
        `You cannot give it. Give the user this link to open in their browser:\n${question.url}`,
      );
    } else if (question.kind === "consent") {
      lines.push(
        `It needs the user's consent: ${question.question}`,
        reader.via === "agent"
          ? "You cannot give it. The app has to ask the user, or its operator has to approve it."
          : `You cannot give it. Ask the user to run this themselves:\n${approveCommand(id, store.location, reader)}`,
      );
    }
  }
  if (questions.length === 0) {
    const percent = progress.percent === undefined ? [] : `${Math.round(progress.percent)}%`;
    const doing = [percent, progress.message ?? []].flat().join(", ");
    if (doing !== "") lines.push(`Progress: ${doing}`);
    if (task.obstacle !== undefined) lines.push(statusMessage(task, reader)!);
    const left = Math.min(...sleeps.map(({ until }) => until)) - Date.now();
    if (Number.isFinite(left)) lines.push(`It is waiting for another ${inUnits(Math.max(left, 0))}.`);
  }
  lines.push(`Call task_status with ${call()} to wait for the result, or task_cancel to stop it.`);
  return {
    content: [{ type: "text", text: lines.join("\n") }],
    // Clients refuse any other result that lacks the data which the tool's output schema promises.
    ...(needsData && { isError: true }),
    _meta: { "toolwright/task": { taskId: id, status } },
  };
}
