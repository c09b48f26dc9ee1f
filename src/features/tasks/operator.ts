// What the operator of a server can do with anyone's tasks and consents. The command line and the console both use this.
import type { Approvals } from "../../access/approvals.ts";
import type { Actor } from "../../access/audit.ts";
import { detailsOf, questionsOf } from "../../access/consent.ts";
import { inWords } from "../../access/principal.ts";
import { SetupError } from "../../core/errors.ts";
import type { RequestRow } from "../../store/consents.ts";
import { tasksAwaitingConsent, wholeArgumentsOf } from "./approvals.ts";
import type { Task, TaskStatus } from "./queue/task.ts";
import type { TimelineEntry } from "./queue/timeline.ts";
import type { StoredCall } from "./stored-call.ts";
import { answer, cancelTask, type TaskAdmin } from "./task-admin.ts";

/** A call or a task that waits for consent, or a call that has been approved and not yet repeated. */
export interface ApprovalRequest {
  /** The id of a call's request, or the key of a task's question. */
  readonly id: string;
  /** The id of the task, if it is a task that waits. */
  readonly task: string | undefined;
  readonly state: RequestRow["state"];
  readonly tool: string;
  readonly caller: string;
  /** The question that is open, if the tool has worded one. */
  readonly question: string | undefined;
  /** All worded questions that an approval covers, with the open one last. */
  readonly questions: readonly string[];
  /** The call's arguments, as the text that a person is shown. */
  readonly arguments: string;
  readonly expiresAt: number;
}

/** A standing consent for a tool. */
export interface Grant {
  readonly tool: string;
  /** The key of the user or session that has the grant. `caller` says the same in words. */
  readonly holder: string;
  readonly caller: string;
  readonly expiresAt: number;
}

/** Everything that is stored of a task. */
export interface TaskRecord {
  readonly task: Task;
  /** The task's arguments, as they were sent. */
  readonly sent: object;
  readonly timeline: readonly TimelineEntry[];
}

/** Lists and changes the tasks and consents of all callers. Each change is audited as the operator's. */
export class Operator {
  readonly #admin: TaskAdmin;
  readonly #approvals: Approvals;

  constructor(admin: TaskAdmin, approvals: Approvals) {
    this.#admin = admin;
    this.#approvals = approvals;
  }

  /** Returns the newest tasks. A task that completed with an error result also counts as "failed". */
  async listTasks(limit: number, status?: TaskStatus): Promise<Task[]> {
    const found: Task[] = [];
    for await (const task of this.#admin.tasks.list()) {
      const isFailed = task.ending?.result?.isError === true;
      if (!status || status === task.status || (status === "failed" && isFailed)) found.push(task);
      if (found.length >= limit) break;
    }
    return found;
  }

  async readTask(task: Task): Promise<TaskRecord> {
    const { tasks } = this.#admin;
    const { sent } = (await tasks.input(task)) as StoredCall;
    return { task, sent, timeline: await tasks.timeline(task) };
  }

  /** Answers a task's question for its caller. Returns false if the question is no longer open. */
  async answerTask(id: string, key: string, response: unknown): Promise<boolean> {
    // The task is read again, since a person may have taken a while to answer.
    const task = await this.#admin.tasks.get(id);
    const question = task?.questions.find((open) => open.key === key);
    if (!task || !question) return false;
    return answer(this.#admin, task, [[question, response]], operatorFor(task));
  }

  async cancelTask(task: Task): Promise<void> {
    const wasOpen = await cancelTask(this.#admin, task, operatorFor(task));
    if (!wasOpen) throw new SetupError("The task has ended already.");
  }

  /** Returns the requests of calls, and then those of tasks. A store that does not exist yet is not created. */
  async listRequests(): Promise<ApprovalRequest[]> {
    const { store } = this.#admin;
    const ofCalls = store.mayHaveData ? await store.consents.requests() : [];
    const waiting = await tasksAwaitingConsent(this.#admin);
    return [...ofCalls.map(requestOfCall), ...waiting.flatMap(requestsOfTask)];
  }

  async listGrants(): Promise<Grant[]> {
    const { store } = this.#admin;
    const rows = store.mayHaveData ? await store.consents.grants() : [];
    return rows.map(({ tool, holder, expires_at }) => ({
      tool,
      holder,
      caller: inWords(holder),
      expiresAt: expires_at,
    }));
  }

  async findRequest(id: string): Promise<RequestRow | undefined> {
    const [request] = await this.#admin.store.consents.requests(id);
    return request;
  }

  /** Lets the same call through once. Approving a request twice changes nothing. */
  async approve(request: RequestRow): Promise<void> {
    if (request.state === "approved") return;
    const wasPending = await this.#approvals.approve(request);
    if (!wasPending) throw new SetupError("The request has expired. Have the call made again.");
  }

  async deny(request: RequestRow): Promise<void> {
    const wasOpen = await this.#approvals.deny(request);
    if (!wasOpen) throw new SetupError("The request has expired, or was answered in the meantime.");
  }

  /** Removes a tool's grants and unused approvals, those of `holder` or else everyone's, and returns their number. */
  async revoke(tool: string, holder: string | undefined): Promise<number> {
    return this.#admin.store.mayHaveData ? this.#approvals.revokeHolder(tool, holder) : 0;
  }
}

export function requestOfCall(row: RequestRow): ApprovalRequest {
  const questions = questionsOf(row);
  return {
    id: row.id,
    task: undefined,
    state: row.state,
    tool: row.tool,
    caller: inWords(row.owner),
    question: questions.at(-1),
    questions: questions.filter((text) => text !== undefined),
    arguments: detailsOf(row).arguments,
    expiresAt: row.expires_at,
  };
}

function requestsOfTask({ id, tool, owner, questions }: Task): ApprovalRequest[] {
  return questions
    .filter((open) => open.kind === "consent")
    .map((open) => ({
      id: open.key,
      task: id,
      state: "pending",
      tool,
      caller: inWords(owner),
      question: open.question,
      questions: [open.question],
      arguments: wholeArgumentsOf(open),
      expiresAt: open.until,
    }));
}

function operatorFor({ owner }: Task): Actor {
  return { operatorFor: inWords(owner) };
}
