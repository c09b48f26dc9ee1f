import { pathToFileURL } from "node:url";
import { ConsentRequired } from "../../access/consent.ts";
import type { User } from "../../core/access.ts";
import { Cancellation } from "../../core/cancellation.ts";
import { randomId } from "../../core/crypto.ts";
import { tasksOf } from "../../features/tasks/extension.ts";
import { hasEnded } from "../../features/tasks/queue/task.ts";
import { taskOptionsOf } from "../../features/tasks/stored-call.ts";
import type { CallRequest } from "../../runtime/call/request.ts";
import type { ListedTool } from "../../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { tracedCall } from "../../runtime/telemetry.ts";
import { packageJson } from "../../sources/paths.ts";
import { isAgentProject } from "../../sources/plugin/layers.ts";
import { projectAt } from "../../sources/project/layout.ts";
import { confirm, hasTerminal } from "../ask/confirm.ts";
import { toValues } from "../flags/values.ts";
import { openSources, type OpenFlags } from "../open/sources.ts";
import { printRequest } from "../print/operations.ts";
import { printResult, ProgressBar } from "../print/result.ts";
import { howToAnswer, TASK_CONTINUES } from "../print/task.ts";
import { printJson, printNote, reportProblems } from "../terminal.ts";

interface Flags extends OpenFlags {
  args?: string;
  from?: string;
  json?: boolean;
  yes?: boolean;
  dryRun?: boolean;
}

export default async function call(name: string, pairs: string[], flags: Flags): Promise<void> {
  const valuesFor = toValues(pairs, flags.args);
  // A link to the rest of a long text would stop working when this process ends, so the whole text is printed.
  const limits = flags.json ? {} : { textLines: Infinity, textBytes: Infinity, contentBytes: Infinity };
  const sources = flags.from === undefined ? [] : [flags.from];
  const runtime = await openSources(sources, flags, { limits, allFeatures: true }).catch(async (error: unknown) => {
    if (hasSource(flags)) throw error;
    throw await (await import("../unknown-tool.ts")).withLocation(error, name);
  });
  reportProblems(runtime.catalog.problems);

  try {
    const bar = new ProgressBar();
    const request = terminalRequest(await runtime.users.local(), flags.yes ?? false, bar);
    const tool = await findTool(runtime, name, request);
    const isTask = taskOptionsOf(tool.entry) !== undefined;
    const { queue, service } = tasksOf(runtime);
    queue.scope = "awaited";
    const args = valuesFor(tool.listing.inputSchema, tool.entry.arguments.effect === "read");
    if (flags.dryRun) return await printRequest(runtime.catalog, tool, args, request.principal.user, flags.json);
    // Ctrl-C comes from a person, so it cancels a task too. After SIGTERM, a task is left for a worker.
    process.once("SIGINT", () => request.cancellation.cancel(isTask ? "client-cancelled" : "interrupted"));
    process.once("SIGTERM", () => request.cancellation.cancel("interrupted"));
    const { result, error, task } = await tracedCall(tool.entry.name, () =>
      service.callTool(tool, args, request, isTask ? { wait: Infinity } : {}),
    );
    bar.clear();
    if (error instanceof ConsentRequired) printNote("There is no terminal to ask for consent on. --yes gives it.");

    const isLeft = isTask && task && !hasEnded(task);
    if (result.isError || isLeft) process.exitCode = 1;
    if (flags.json) printJson(result);
    else if (isLeft) {
      const kept = `${task.tool} has not finished, and is kept as the task ${task.id}.`;
      printNote([kept, ...howToAnswer(task, runtime.store), TASK_CONTINUES].join("\n"));
    } else printResult(result);
  } finally {
    await runtime.close();
  }
}

/** Whether the command names a source, or is run in a project. */
function hasSource({ from, command, manifest }: Flags): boolean {
  return (from ?? command ?? manifest ?? projectAt(process.cwd())) !== undefined || isAgentProject(process.cwd());
}

/** Finds a tool, or throws an error that says where else it is. Only the person at this terminal may be told that. */
async function findTool(runtime: Runtime, name: string, request: CallRequest): Promise<ListedTool> {
  try {
    return runtime.findTool(name, request);
  } catch (error) {
    throw await (await import("../unknown-tool.ts")).withLocation(error, name, runtime, request.principal.user);
  }
}

/** Creates the request for a call from the command line. The user can be asked questions only on a terminal. */
function terminalRequest(user: User | undefined, yes: boolean, bar: ProgressBar): CallRequest {
  // Questions that are asked at the same time are shown one after another.
  let lastQuestion: Promise<unknown> = Promise.resolve();
  return {
    client: {
      name: "toolwright",
      version: packageJson.version,
      capabilities: { roots: {}, ...(hasTerminal && { elicitation: { form: {} } }) },
    },
    principal: { remote: false, user, session: randomId() },
    cancellation: new Cancellation(),
    consent: yes ? "given" : undefined,
    progress: (update) => bar.show(update),
    // The runtime's own log is on this terminal already.
    log() {},
    async ask(question, withdrawn) {
      if (question.kind !== "input" && question.kind !== "consent")
        return { roots: [{ uri: pathToFileURL(process.cwd()).href }] };
      bar.clear();
      const fill = async (): Promise<unknown> =>
        question.kind === "consent"
          ? { action: "accept", content: { confirm: await confirm(question.message, withdrawn) } }
          : (await import("../ask/form.ts")).fillForm(question, withdrawn);
      lastQuestion = lastQuestion.then(fill, fill);
      return lastQuestion;
    },
  };
}
