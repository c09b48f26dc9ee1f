import { argumentsIn, escapeInvisible } from "../access/consent-form.ts";
import { detailsOf } from "../access/consent.ts";
import { inWords } from "../access/principal.ts";
import { SetupError } from "../core/errors.ts";
import { tasksOf } from "../features/tasks/extension.ts";
import { hasEnded, shortId, type Task } from "../features/tasks/queue/task.ts";
import type { StoredCall } from "../features/tasks/stored-call.ts";
import { answer } from "../features/tasks/task-admin.ts";
import { toInputRequest } from "../features/tasks/task-waiter.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { RequestRow } from "../store/consents.ts";
import { SESSION } from "./caller.ts";
import type { Journal } from "./journal.ts";
import type { Api, ConsentRequest, Grant, TaskSummary } from "./protocol.ts";
import { toAsk } from "./questions.ts";
import type { Handlers } from "./routes.ts";

const LISTED_TASKS = 100;

type Operations = Pick<Handlers<Api>, "desk" | "task" | "answerTask" | "cancelTask" | "decide" | "revoke">;

/** Tasks and consent, whoever they belong to: what `toolwright tasks` and `toolwright consent` do. */
export function deskOperations(runtime: Runtime, journal: Journal): Operations {
  const { store, approvals } = runtime;
  const { queue: tasks, admin: desk, service } = tasksOf(runtime);
  const find = async (id: string): Promise<Task> => (await tasks.get(id)) ?? gone("That task has expired.");

  return {
    async desk() {
      if (!store.mayHaveData) return { tasks: [], requests: [], grants: [] };
      const latest: Task[] = [];
      for await (const task of tasks.list()) if (latest.push(task) >= LISTED_TASKS) break;
      const grants = (await store.consents.grants()).map(({ tool, holder, expires_at }): [string, Grant] => [
        `${tool} ${holder}`,
        { tool, holder, caller: inWords(holder), expiresAt: expires_at },
      ]);
      return {
        tasks: latest.map(summaryOf),
        requests: [
          ...(await store.consents.requests()).map(toRequest),
          ...(await tasks.awaitingConsent()).flatMap(requestsOf),
        ],
        grants: [...new Map(grants).values()],
      };
    },

    async task({ task: id }) {
      const task = await tasks.get(id);
      if (!task) return null;
      return {
        ...summaryOf(task),
        sent: ((await tasks.input(task)) as StoredCall).sent,
        progress: task.status === "working" ? task.progress : undefined,
        questions: task.questions.map((open) => {
          const ask = toAsk(open.key, toInputRequest(open), true);
          // An operator's yes is not remembered for the task's caller.
          return open.kind === "consent" ? { ...ask, form: undefined } : ask;
        }),
        timeline: await tasks.timeline(task),
        logs: journal.logOfTask(id),
        output: hasEnded(task) ? service.result(task, { remote: false, session: SESSION }) : undefined,
      };
    },

    async answerTask({ task: id, question: key, response }) {
      const task = await find(id);
      const question = task.questions.find((open) => open.key === key);
      if (!question || !(await answer(desk, task, question, response, { operatorFor: inWords(task.owner) })))
        gone("That question is no longer open.");
    },

    async cancelTask({ task: id }) {
      const { tool: name, owner } = await find(id);
      if (!(await tasks.cancel(id))) gone("The task has ended already.");
      const event = { event: "call", kind: "tool", name, task: shortId(id), outcome: "cancelled" } as const;
      desk.audit?.(event, { operatorFor: inWords(owner) });
    },

    async decide({ request: id, isApproved }) {
      const [request = gone("That request has expired, or has been used.")] = await store.consents.requests(id);
      if (!isApproved) await approvals.deny(request);
      else if (!(await approvals.approve(request))) gone("That request is no longer pending.");
    },

    async revoke({ tool, holder }) {
      await store.consents.revoke(tool, holder);
      desk.audit?.(
        { event: "consent", kind: "tool", name: tool, outcome: "revoked" },
        { operatorFor: inWords(holder) },
      );
    },
  };
}

export function gone(message: string): never {
  throw new SetupError(message);
}

function summaryOf({ id, tool, status, owner, createdAt }: Task): TaskSummary {
  return { id, tool, status, caller: inWords(owner), createdAt };
}

function toRequest(row: RequestRow): ConsentRequest {
  const details = detailsOf(row);
  return {
    id: row.id,
    task: undefined,
    tool: row.tool,
    caller: inWords(row.owner),
    questions: [...details.earlier, details].flatMap(({ question }) => (question ? escapeInvisible(question) : [])),
    arguments: details.arguments,
    isApproved: row.state === "approved",
    expiresAt: row.expires_at,
  };
}

function requestsOf({ id: task, tool, owner, questions }: Task): ConsentRequest[] {
  return questions
    .filter((open) => open.kind === "consent")
    .map(({ key, question, message, until }) => ({
      id: key,
      task,
      tool,
      caller: inWords(owner),
      questions: [escapeInvisible(question)],
      arguments: argumentsIn(message),
      isApproved: false,
      expiresAt: until,
    }));
}
