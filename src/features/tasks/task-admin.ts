import type { Actor, Requester } from "../../access/audit.ts";
import { readConsent } from "../../access/consent-form.ts";
import { approveCommand } from "../../access/consent.ts";
import type { Principal } from "../../access/principal.ts";
import { rememberConsent } from "../../access/remembered-consent.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, isRecord, preview } from "../../core/json.ts";
import { readRoots, readSample } from "../../runtime/call/input-requests.ts";
import type { RuntimeDeps } from "../../runtime/deps.ts";
import { checkerFor } from "../../schema/checker.ts";
import { explain } from "../../schema/explain.ts";
import { ownFields } from "../../schema/form.ts";
import { withoutRound } from "./questions.ts";
import type { TaskQueue } from "./queue/task-queue.ts";
import { shortId, type InputNeed, type PendingInput, type Task } from "./queue/task.ts";
import { onlyUserChooses } from "./report.ts";

/** What is needed to answer or cancel a task. A command can build this without loading any tools. */
export interface TaskAdmin extends Pick<RuntimeDeps, "store" | "validator" | "limits" | "audit"> {
  readonly tasks: TaskQueue;
}

/** An answer is refused, and its task keeps waiting. */
export class WrongAnswer extends ToolError {
  readonly problem: string;

  constructor(key: string, problem: string) {
    super(`The answer to "${key}" does not fit, so the task is still waiting:\n${problem}`, { reason: "invalid" });
    this.problem = problem;
  }
}

/** Validates an answer in MCP's shape, and returns what is stored of it. Throws a `WrongAnswer` if it does not fit. */
function checkAnswer({ validator }: TaskAdmin, question: PendingInput, response: unknown): unknown {
  const { key } = question;
  if (question.kind === "sample" || question.kind === "roots") {
    try {
      (question.kind === "sample" ? readSample : readRoots)(response);
      return response;
    } catch (error) {
      throw error instanceof ToolError ? new WrongAnswer(key, error.message) : error;
    }
  }
  const action = getOwn(response, "action");
  if (action === "decline" || action === "cancel") return { action };
  if (action !== "accept") throw new WrongAnswer(key, 'Its "action" must be "accept", "decline" or "cancel".');
  if (question.kind === "link") return { action };
  const given = getOwn(response, "content") ?? {};
  if (!isRecord(given)) throw new WrongAnswer(key, `It must be an object of the form's fields, not ${preview(given)}.`);
  const schema = question.kind === "input" ? question.schema : question.form;
  const content = ownFields(schema, given);
  const issues = checkerFor(validator, schema).issues(content);
  if (issues.length > 0) throw new WrongAnswer(key, explain(schema, content, issues));
  return { action, content };
}

/** Gives a task the answers to its questions, or none if one is wrong. Returns false if another answer came first. */
export async function answer(
  admin: TaskAdmin,
  task: Task,
  responses: readonly (readonly [PendingInput, unknown])[],
  actor: Actor,
): Promise<boolean> {
  for (const [question, response] of responses) {
    if ("principal" in actor && isOutOfReach(question, actor.principal) && getOwn(response, "action") === "accept")
      throw new ToolError(onlyUserChooses(task.id, question.key, admin.store.location, actor.principal));
  }
  const checked = responses.map(([question, response]) => [question, checkAnswer(admin, question, response)] as const);
  const delivered: boolean[] = [];
  for (const [question, content] of checked) {
    if (!agreesToOpenLink(question, content)) delivered.push(await deliver(admin, task, question, content, actor));
  }
  return !delivered.includes(false);
}

/** Whether a question is for a path on this machine, and the caller is remote. Its user may have started the task on stdio. */
export function isOutOfReach(question: PendingInput, { remote }: Principal): boolean {
  return remote && question.kind === "input" && question.isForPerson === true;
}

/** Whether the person has agreed to open a link. That is no answer, since the question ends when its page is finished. */
export function agreesToOpenLink(question: PendingInput, response: unknown): boolean {
  return question.kind === "link" && getOwn(response, "action") === "accept";
}

/** Ends the questions that wait for the browser action `id`. Their tasks then look in the store. */
export async function resumeAfterLink({ tasks }: TaskAdmin, id: string): Promise<void> {
  const waitsForIt = (need: InputNeed): boolean => need.kind === "link" && need.id === id;
  for (const task of await tasks.waiting((wait) => wait.kind === "question" && waitsForIt(wait.need))) {
    for (const { key } of task.questions.filter(waitsForIt))
      await tasks.resolve(task.id, { kind: "question", name: key }, { action: "accept" });
  }
}

async function deliver(
  admin: TaskAdmin,
  task: Task,
  question: PendingInput,
  checked: unknown,
  actor: Actor,
): Promise<boolean> {
  if (!(await admin.tasks.resolve(task.id, { kind: "question", name: question.key }, checked))) return false;
  const what = { kind: "tool", name: task.tool, task: shortId(task.id) };
  const isOperator = "operatorFor" in actor;
  if (question.kind === "link" && question.isConsent)
    admin.audit?.({ event: "consent", ...what, outcome: "declined" }, actor);
  if (question.kind !== "consent") {
    const outcome = getOwn(checked, "action") === "accept" ? "given" : "declined";
    // Only an operator's answer is audited, since any other comes from the task's owner.
    if (isOperator) admin.audit?.({ event: "answer", ...what, outcome }, actor);
    return true;
  }

  const { confirmed, remember } = readConsent(checked);
  const outcome = confirmed ? (isOperator ? "approved" : "confirmed") : isOperator ? "denied" : "declined";
  admin.audit?.({ event: "consent", ...what, outcome }, actor);
  // An operator's consent is not remembered for the task's caller.
  if (confirmed && remember && !isOperator && question.topic !== undefined)
    await rememberConsent(admin, actor.principal, task.tool, [question.topic]);
  return true;
}

/** Cancels a task, and audits that. Returns false if it had already ended. */
export async function cancelTask({ tasks, audit }: TaskAdmin, { id, tool }: Task, actor: Actor): Promise<boolean> {
  const wasOpen = await tasks.cancel(id);
  if (wasOpen) audit?.({ event: "call", kind: "tool", name: tool, task: shortId(id), outcome: "cancelled" }, actor);
  return wasOpen;
}

/** Returns the open question that `key` names, or the only one. Throws a `ToolError` that says why if there is none. */
export function pickQuestion(task: Task, key: string | undefined, among = task.questions): PendingInput {
  const named = task.questions.filter((open) =>
    key === undefined ? among.includes(open) : [open.key, withoutRound(open.key)].includes(key),
  );
  if (named.length === 1) return named[0]!;
  if (task.questions.length === 0) {
    throw new ToolError(`The task is not waiting for an answer: it is ${task.status}.`);
  }
  const keys = (named.length > 0 ? named : task.questions).map((open) => `"${open.key}"`).join(", ");
  throw new ToolError(
    key === undefined || named.length > 0
      ? `Say which question this answers: ${keys}.`
      : `The task has no open question ${preview(key)}. It waits for: ${keys}.`,
  );
}

/** Delivers an answer that a model may have made up. Such an answer can fill in a form, but never gives consent. */
export async function relayAnswer(
  admin: TaskAdmin,
  task: Task,
  key: string | undefined,
  response: unknown,
  actor: Requester,
): Promise<void> {
  const forms = task.questions.filter(({ kind }) => kind === "input");
  const question = pickQuestion(task, key, forms.length > 0 ? forms : task.questions.slice(0, 1));
  if (question.kind === "consent") {
    const command = approveCommand(task.id, admin.store.location, actor.principal);
    const how = question.url ? `open this link:\n${question.url}` : `run this themselves:\n${command}`;
    throw new ToolError(`The task waits for consent, which only the user can give. Ask them to ${how}`);
  }
  if (question.kind === "link") {
    if (getOwn(response, "action") !== "decline")
      throw new ToolError(`The task waits for the user to finish on this page:\n${question.url}`);
    await answer(admin, task, [[question, response]], actor);
    return;
  }
  if (question.kind !== "input") throw new ToolError("The task waits for the client itself, and not for a form.");
  if (question.isForPerson && getOwn(response, "action") !== "decline")
    throw new ToolError(onlyUserChooses(task.id, question.key, admin.store.location, actor.principal));
  const content = getOwn(response, "content");
  const given = isRecord(content) ? Object.keys(content) : [];
  const unknown = given.filter((name) => getOwn(question.schema["properties"], name) === undefined);
  if (unknown.length > 0) {
    const names = unknown.slice(0, 20).map((name) => preview(name));
    throw new WrongAnswer(question.key, `The form has no field ${names.join(", ")}.`);
  }
  if (!(await answer(admin, task, [[question, response]], actor)))
    throw new ToolError("That question has been answered already.");
}
