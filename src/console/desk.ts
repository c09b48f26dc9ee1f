import { escapeInvisible } from "../access/consent-form.ts";
import { inWords } from "../access/principal.ts";
import { SetupError } from "../core/errors.ts";
import { tasksOf } from "../features/tasks/extension.ts";
import { Operator } from "../features/tasks/operator.ts";
import { hasEnded, type Task } from "../features/tasks/queue/task.ts";
import { toInputRequest } from "../features/tasks/task-waiter.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { SESSION } from "./caller.ts";
import type { Journal } from "./journal.ts";
import type { Api, TaskSummary } from "./protocol.ts";
import { toAsk } from "./questions.ts";
import type { Handlers } from "./routes.ts";

const MAX_LISTED_TASKS = 100;

type Operations = Pick<Handlers<Api>, "desk" | "task" | "answerTask" | "cancelTask" | "decide" | "revoke">;

/** Tasks and consent, whoever they belong to: what `toolwright tasks` and `toolwright consent` do. */
export function deskOperations(runtime: Runtime, journal: Journal): Operations {
  const { queue, admin, service } = tasksOf(runtime);
  const operator = new Operator(admin, runtime.approvals);

  return {
    async desk() {
      if (!runtime.store.mayHaveData) return { tasks: [], requests: [], grants: [] };
      const tasks = await operator.listTasks(MAX_LISTED_TASKS);
      const requests = await operator.listRequests();
      // A holder has a grant for each of a tool's questions, and the page revokes them together.
      const grants = new Map((await operator.listGrants()).map((grant) => [`${grant.tool} ${grant.holder}`, grant]));
      return {
        tasks: tasks.map(summaryOf),
        requests: requests.map((request) => ({ ...request, questions: request.questions.map(escapeInvisible) })),
        grants: [...grants.values()],
      };
    },

    async task({ task: id }) {
      const task = await queue.get(id);
      if (!task) return null;
      const { sent, timeline } = await operator.readTask(task);
      return {
        ...summaryOf(task),
        sent,
        progress: task.status === "working" ? task.progress : undefined,
        questions: task.questions.map((open) => {
          const ask = toAsk(open.key, toInputRequest(open), true);
          // An operator's yes is not remembered for the task's caller.
          return open.kind === "consent" ? { ...ask, form: undefined } : ask;
        }),
        timeline,
        logs: journal.logOfTask(id),
        output: hasEnded(task) ? service.result(task, { remote: false, session: SESSION }) : undefined,
      };
    },

    async answerTask({ task, question, response }) {
      const wasOpen = await operator.answerTask(task, question, response);
      if (!wasOpen) gone("That question is no longer open.");
    },

    async cancelTask({ task: id }) {
      await operator.cancelTask((await queue.get(id)) ?? gone("That task has expired."));
    },

    async decide({ request: id, isApproved }) {
      const request = (await operator.findRequest(id)) ?? gone("That request has expired, or has been used.");
      await (isApproved ? operator.approve(request) : operator.deny(request));
    },

    async revoke({ tool, holder }) {
      await operator.revoke(tool, holder);
    },
  };
}

export function gone(message: string): never {
  throw new SetupError(message);
}

function summaryOf({ id, tool, status, owner, createdAt }: Task): TaskSummary {
  return { id, tool, status, caller: inWords(owner), createdAt };
}
