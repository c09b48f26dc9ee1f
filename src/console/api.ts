import { escapeInvisible } from "../access/consent-form.ts";
import { inWords } from "../access/principal.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import { wholeArgumentsOf } from "../features/tasks/approvals.ts";
import { tasksOf } from "../features/tasks/extension.ts";
import { Operator } from "../features/tasks/operator.ts";
import { hasEnded, type Task } from "../features/tasks/queue/task.ts";
import { toInputRequest } from "../features/tasks/task-waiter.ts";
import { dryRun } from "../runtime/call/dry-run.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { ListedTool } from "../runtime/catalog/visible-catalog.ts";
import type { ObservedCall, Runtime } from "../runtime/runtime.ts";
import { asTest, type ServerOptions } from "./as-test.ts";
import type { CallHistory } from "./call-history.ts";
import { outcomeOfTask, type CallRecord } from "./call-record.ts";
import { asText, expand, inspect, itemsFor } from "./catalog.ts";
import { wholeResultOf, withRest } from "./output.ts";
import { PageRequest } from "./page-request.ts";
import { createPreviewApi } from "./preview/api.ts";
import type { Handlers, LoadReport, TaskSummary, Values } from "./protocol.ts";
import { toOpenQuestion } from "./questions.ts";

/** The server that a console shows. */
export interface ConsoleTarget {
  readonly runtime: Runtime;
  /** The runtime's observer. */
  readonly history: CallHistory;
  readonly endpoint: string | undefined;
  readonly options: ServerOptions;
  load(): LoadReport;
}

const MAX_LISTED_TASKS = 100;

export function createApi(target: ConsoleTarget): Handlers {
  const { runtime, history, endpoint, options } = target;
  const { queue, admin, service } = tasksOf(runtime);
  const operator = new Operator(admin, runtime.approvals);
  const recordOf = (id: number): CallRecord => history.get(id) ?? fail("That call is no longer kept.");
  const toolFor = (name: string, { principal }: CallRequest): ListedTool =>
    runtime.visibleTo(principal).tool(name) ?? fail("There is no such tool.");

  /** Starts a call on the same path as any client's, so that the history records its result or why it was refused. */
  const start = ({ kind, name, args }: ObservedCall, request: CallRequest): number => {
    const id = history.lastId + 1;
    try {
      const running =
        kind === "tool"
          ? service.callTool(runtime.findTool(name, request), args, request, { wait: Infinity })
          : kind === "prompt"
            ? runtime.getPrompt(name, args, request)
            : runtime.readResource(name, request);
      running.catch(() => {});
    } catch (error) {
      if (!history.get(id)) throw error;
    }
    return id;
  };

  return {
    ...createPreviewApi(runtime, history, start),

    async overview({ as }) {
      const request = await PageRequest.as(as, runtime);
      const { name, profiles } = runtime.catalog;
      return {
        name,
        endpoint,
        profiles: [...profiles.keys()].filter((profile) => profile !== undefined),
        activeProfiles: runtime.visibleTo(request.principal).profileNames.map((profile) => profile ?? null),
        user: request.principal.user && String(request.principal.user.id),
        load: target.load(),
        items: await itemsFor(runtime, request),
      };
    },

    async inspect({ tool, target: shown = runtime.target, as = {} }) {
      return inspect(toolFor(tool, await PageRequest.as(as, runtime)).entry, shown, runtime);
    },

    async dryRun(of) {
      const { call, request } =
        "call" in of
          ? { call: recordOf(of.call).call, request: new PageRequest(recordOf(of.call).principal) }
          : { call: { name: of.tool, args: of.args }, request: await PageRequest.as(of.as, runtime) };
      try {
        const planned = await dryRun(runtime.catalog, toolFor(call.name, request), call.args, request.principal.user);
        return { text: planned?.text ?? fail("The tool calls no imported API."), isError: false };
      } catch (error) {
        return { text: messageOf(error), isError: true };
      }
    },

    async complete({ kind, id, argument, args, as }) {
      const texts = Object.fromEntries(Object.entries(args).map(([name, value]) => [name, asText(value)]));
      const of = kind === "prompt" ? { prompt: id } : { resource: id };
      const completion = { of, argument, typed: texts[argument] ?? "", args: texts };
      return runtime.complete(completion, await PageRequest.as(as, runtime));
    },

    async start({ kind, name, args, as }) {
      const variables = (kind === "resource" && runtime.catalog.resources.get(name)?.template.variables) || [];
      const expanded = variables.length > 0 ? expand(name, variables, args) : name;
      return start({ kind, name: expanded, args }, await PageRequest.as(as, runtime));
    },

    again({ call: id }) {
      const { call, principal, meta } = recordOf(id);
      return start(structuredClone(call), new PageRequest(principal, structuredClone(meta)));
    },

    answer({ call, question, response }) {
      if (!recordOf(call).answer(question, response)) fail("That question is no longer open.");
    },

    call({ call }) {
      const record = history.get(call);
      if (!record) return null;
      const { detail, principal } = record;
      // A refused call has only the arguments that were sent, which follow the schema of its caller's target.
      const isRefused = detail.kind === "tool" && !detail.accepted;
      const restore = isRefused ? runtime.visibleTo(principal).tool(detail.name)?.restore : undefined;
      const editable = detail.editable ?? (restore?.(detail.sent) as Values | undefined);
      const callsApi = detail.kind === "tool" && runtime.catalog.tools.get(detail.name)?.callsApi === true;
      return { ...detail, editable, callsApi, logs: [...detail.logs, ...history.logOfTask(detail.task)] };
    },

    wholeOutput({ call }) {
      const { detail, callerKey } = recordOf(call);
      return withRest(detail.output ?? {}, callerKey, runtime);
    },

    cancel: ({ call }) => recordOf(call).cancel(),
    calls: () => history.calls,
    clear: () => history.clear(),
    asTest: ({ call }) => asTest(recordOf(call), history, runtime, options),

    // These handlers work on the tasks and consents of all callers.
    async stored() {
      if (!runtime.store.mayHaveData) return { tasks: [], requests: [], grants: [] };
      // A task that waits is listed however old it is.
      const found = [...(await operator.listTasks(MAX_LISTED_TASKS)), ...(await queue.waiting())];
      const tasks = [...new Map(found.map((task) => [task.id, task])).values()];
      const requests = await operator.listRequests();
      // A holder has a grant for each of a tool's questions, and the page revokes them together.
      const grants = new Map((await operator.listGrants()).map((grant) => [`${grant.tool} ${grant.holder}`, grant]));
      return {
        tasks: tasks.map(summaryOf).toSorted((a, b) => b.createdAt - a.createdAt),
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
          const ask = toOpenQuestion(open.key, toInputRequest(open), true);
          // An operator's approval is not remembered for the task's caller.
          return open.kind === "consent" ? { ...ask, arguments: wholeArgumentsOf(open), form: undefined } : ask;
        }),
        timeline,
        logs: history.logOfTask(id),
        output: hasEnded(task) ? wholeResultOf(task, runtime) : undefined,
      };
    },

    async answerTask({ task, question, response }) {
      const wasOpen = await operator.answerTask(task, question, response);
      if (!wasOpen) fail("That question is no longer open.");
    },

    async cancelTask({ task: id }) {
      await operator.cancelTask((await queue.get(id)) ?? fail("That task has expired."));
    },

    async decide({ request: id, isApproved }) {
      const request = (await operator.findRequest(id)) ?? fail("That request has expired, or has been used.");
      await (isApproved ? operator.approve(request) : operator.deny(request));
    },

    async revoke({ tool, holder }) {
      await operator.revoke(tool, holder);
    },
  };
}

function fail(message: string): never {
  throw new SetupError(message);
}

function summaryOf(task: Task): TaskSummary {
  const { id, tool, owner, createdAt } = task;
  const outcome = hasEnded(task) ? outcomeOfTask(task) : "ok";
  return { id, tool, status: outcome === "ok" ? task.status : outcome, caller: inWords(owner), createdAt };
}
