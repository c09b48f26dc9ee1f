import { escapeInvisible } from "../access/consent-form.ts";
import { inWords } from "../access/principal.ts";
import { SetupError } from "../core/errors.ts";
import { tasksOf } from "../features/tasks/extension.ts";
import { Operator } from "../features/tasks/operator.ts";
import { hasEnded, type Task } from "../features/tasks/queue/task.ts";
import { toInputRequest } from "../features/tasks/task-waiter.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { ObservedCall, Runtime } from "../runtime/runtime.ts";
import { asTest } from "./as-test.ts";
import type { Journal } from "./call-history.ts";
import { toAsk, type CallRecord } from "./call-record.ts";
import { expand, inspect, itemsFor } from "./catalog.ts";
import { PageRequest, SESSION } from "./page-request.ts";
import type { Api, Handlers, LoadReport, TaskSummary } from "./protocol.ts";

/** The server that a console shows. */
export interface Shown {
  readonly runtime: Runtime;
  /** The runtime's observer. */
  readonly journal: Journal;
  readonly endpoint: string | undefined;
  /** The sources, as they were typed on the command line. */
  readonly sources: readonly string[];
  load(): LoadReport;
}

export function createApi(shown: Shown): Handlers<Api> {
  const { runtime, journal, endpoint, sources } = shown;
  const recordOf = (id: number): CallRecord => journal.get(id) ?? gone("That call is no longer kept.");

  /** Starts a call on the same path as any client's, so that the history records its result or why it was refused. */
  const start = ({ kind, name, args }: ObservedCall, caller: CallRequest): number => {
    const id = journal.lastId + 1;
    try {
      const running =
        kind === "tool"
          ? tasksOf(runtime).service.callTool(runtime.findTool(name, caller), args, caller, { wait: Infinity })
          : kind === "prompt"
            ? runtime.getPrompt(name, args, caller)
            : runtime.readResource(name, caller);
      running.catch(() => {});
    } catch (error) {
      if (!journal.get(id)) throw error;
    }
    return id;
  };

  return {
    ...deskOperations(runtime, journal),

    async overview({ as }) {
      const caller = await PageRequest.as(as, runtime);
      const { name, profiles } = runtime.catalog;
      return {
        name,
        endpoint,
        profiles: [...profiles.keys()].filter((profile) => profile !== undefined),
        user: caller.principal.user && String(caller.principal.user.id),
        load: shown.load(),
        items: await itemsFor(runtime, caller),
      };
    },

    inspect: ({ tool }) => inspect(runtime.catalog.tools.get(tool) ?? gone("There is no such tool."), runtime),

    async complete({ kind, id, argument, args, as }) {
      const texts = Object.fromEntries(Object.entries(args).map(([name, value]) => [name, String(value)]));
      const of = kind === "prompt" ? { prompt: id } : { resource: id };
      const request = { of, argument, typed: texts[argument] ?? "", args: texts };
      return runtime.complete(request, await PageRequest.as(as, runtime));
    },

    async start({ kind, name, args, as }) {
      const isTemplate = kind === "resource" && runtime.catalog.resources.get(name)?.template.variables.length;
      return start({ kind, name: isTemplate ? expand(name, args) : name, args }, await PageRequest.as(as, runtime));
    },

    again({ call: id }) {
      const { call, principal } = recordOf(id);
      return start(structuredClone(call), new PageRequest(principal));
    },

    answer({ call, question, response }) {
      if (!recordOf(call).answer(question, response)) gone("That question is no longer open.");
    },

    call({ call }) {
      const detail = journal.get(call)?.detail;
      return detail ? { ...detail, logs: [...detail.logs, ...journal.logOfTask(detail.task)] } : null;
    },

    cancel: ({ call }) => recordOf(call).cancel(),
    calls: () => journal.calls,
    clear: () => journal.clear(),
    asTest: ({ call }) => asTest(recordOf(call), { sources, target: runtime.target }),
  };
}

const MAX_LISTED_TASKS = 100;

type Operations = Pick<Handlers<Api>, "desk" | "task" | "answerTask" | "cancelTask" | "decide" | "revoke">;

/** Returns the handlers for the tasks and consents of all callers. */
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
