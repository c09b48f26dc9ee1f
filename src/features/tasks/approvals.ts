// A task's consent can be given on a page or through `server.consent`, as a call's can.
import { argumentsIn, YES } from "../../access/consent-form.ts";
import type { WaitingRequest } from "../../access/pending-approvals.ts";
import { approvalId } from "./questions.ts";
import type { PendingInput, Task } from "./queue/task.ts";
import { answer, type TaskAdmin } from "./task-admin.ts";

type PendingConsent = Extract<PendingInput, { kind: "consent" }>;

/** Returns a consent's arguments in full. Its message is for a form, and may have them shortened. */
export function wholeArgumentsOf(consent: PendingConsent): string {
  return consent.arguments ?? argumentsIn(consent.message);
}

/** Returns a consent's message with its arguments in full, which is what an operator approves. */
export function wholeMessageOf(consent: PendingConsent): string {
  const { message } = consent;
  return message.slice(0, -argumentsIn(message).length) + wholeArgumentsOf(consent);
}

/** Returns the tasks that wait for a consent. */
export function tasksAwaitingConsent({ tasks }: TaskAdmin): Promise<Task[]> {
  return tasks.waiting((wait) => wait.kind === "question" && wait.need.kind === "consent");
}

/** Returns the consents that tasks wait for, or only the one with `id`. */
export async function waitingConsents(admin: TaskAdmin, id: string | undefined): Promise<WaitingRequest[]> {
  const found = id === undefined ? await tasksAwaitingConsent(admin) : [await admin.tasks.get(id.split(".")[0]!)];
  const requests = found.filter((task) => task !== undefined).flatMap((task) => requestsOf(admin, task));
  return requests.filter((request) => id === undefined || request.id === id);
}

function requestsOf(admin: TaskAdmin, task: Task): WaitingRequest[] {
  return task.questions
    .filter((open) => open.kind === "consent")
    .map((open) => ({
      id: approvalId(task.id, open.key),
      tool: task.tool,
      owner: task.owner,
      questions: [open.question],
      arguments: wholeArgumentsOf(open),
      expiresAt: open.until,
      decide: (isApproved, actor) => answer(admin, task, [[open, isApproved ? YES : { action: "decline" }]], actor),
    }));
}
