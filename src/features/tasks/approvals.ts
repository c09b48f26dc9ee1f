// A task's consent can be given on a page or through `server.consent`, as a call's can.
import { argumentsIn, YES } from "../../access/consent-form.ts";
import type { WaitingRequest } from "../../access/pending-approvals.ts";
import { approvalId } from "./questions.ts";
import type { Task } from "./queue/task.ts";
import { answer, type TaskAdmin } from "./task-admin.ts";

/** Returns the consents that tasks wait for, or only the one with `id`. */
export async function waitingConsents(admin: TaskAdmin, id: string | undefined): Promise<WaitingRequest[]> {
  const { tasks } = admin;
  const found =
    id === undefined
      ? await tasks.waiting((wait) => wait.kind === "question" && wait.need.kind === "consent")
      : [await tasks.get(id.split(".")[0]!)];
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
      arguments: open.arguments ?? argumentsIn(open.message),
      expiresAt: open.until,
      decide: (isApproved, actor) => answer(admin, task, [[open, isApproved ? YES : { action: "decline" }]], actor),
    }));
}
