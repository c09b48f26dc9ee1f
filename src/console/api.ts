import { tasksOf } from "../features/tasks/extension.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { ObservedCall, Runtime } from "../runtime/runtime.ts";
import { asTest } from "./as-test.ts";
import { PageRequest } from "./caller.ts";
import { deskOperations, gone } from "./desk.ts";
import { inspect } from "./inspect.ts";
import { expand, itemsFor } from "./items.ts";
import type { Journal } from "./journal.ts";
import type { Api, LoadReport } from "./protocol.ts";
import type { CallRecord } from "./record.ts";
import type { Handlers } from "./routes.ts";

/** The server that a console shows. */
export interface Shown {
  readonly runtime: Runtime;
  /** The runtime's observer. */
  readonly journal: Journal;
  readonly endpoint: string | undefined;
  /** As they were typed. */
  readonly sources: readonly string[];
  load(): LoadReport;
}

export function createApi(shown: Shown): Handlers<Api> {
  const { runtime, journal, endpoint, sources } = shown;
  const recordOf = (id: number): CallRecord => journal.get(id) ?? gone("That call is no longer kept.");

  /** It takes the path of any client's call, and so the journal has its result, or why it was refused. */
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
