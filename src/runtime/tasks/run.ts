import type { ContentBlock } from "../../core/content.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { Roster } from "../../core/roster.ts";
import { DEFAULT_RETRIES } from "../../core/task.ts";
import { begin, isObserved } from "../../core/telemetry.ts";
import type { Tool } from "../../core/tool.ts";
import { fromStored } from "../../tasks/outcome.ts";
import type { Job } from "../../tasks/task-runner.ts";
import { shortId, type TaskResult } from "../../tasks/task.ts";
import { audited } from "../audited.ts";
import { Overflow } from "../call/overflow.ts";
import type { Caller } from "../call/request.ts";
import { Run } from "../call/run.ts";
import { toResult } from "../call/tool-result.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { RuntimeDeps } from "../deps.ts";
import { maskError } from "../errors.ts";
import { execute } from "../execute.ts";
import { failedResult } from "../failed-result.ts";
import { taskOperation, TOOL_ERROR } from "../telemetry.ts";
import { toolMembers } from "../tool-context.ts";
import { DurableQuestions } from "./questions.ts";
import { restoreCall } from "./restore.ts";
import type { StoredCall } from "./start.ts";

const taskDeps = new WeakMap<RuntimeDeps, RuntimeDeps>();

/** The second half of a call's path, for a task: middleware → execute → check the output. A worker runs it for each replay. */
export function runTask(deps: RuntimeDeps, catalog: Catalog, job: Job): Promise<TaskResult> {
  if (!isObserved()) return replay(deps, catalog, job);
  const { execution } = job;
  const { tool, trace } = job.input as StoredCall;
  const observation = begin(taskOperation(tool, shortId(execution.id), trace));
  const ended = observation.within(() => replay(deps, catalog, job));
  const outcome = ended.then(
    ({ failure, result }) => (failure ? { "error.type": "_OTHER" } : result.isError ? TOOL_ERROR : {}),
    () => ({ "error.type": "put_off" }),
  );
  void Promise.race([outcome, execution.interrupted.catch(() => ({ "toolwright.task.suspended": "true" }))]).then(
    (attributes) => observation.end(attributes),
  );
  return ended;
}

async function replay(shared: RuntimeDeps, catalog: Catalog, job: Job): Promise<TaskResult> {
  const { execution, resumed } = job;
  const call = job.input as StoredCall;
  // Whatever this process's profile is, since any worker can be handed any task.
  const entry = catalog.tools.get(call.tool);
  if (!entry) throw new Error(`This process has no tool "${call.tool}".`);
  const deps = taskDeps.get(shared) ?? depsFor(shared);
  const { user, refusal, args, extra } = await restoreCall(shared, catalog, entry, call);

  const caller: Caller = {
    client: call.client,
    remote: call.remote,
    user,
    isReplaying: () => execution.isReplaying,
    progress: (update) => job.progress(update),
    log: (log) => job.emit({ log }),
    ask: () => Promise.reject(new Error("A task has no caller to ask.")),
  };
  const run = new Run(deps, caller, entry);
  const rendered: ContentBlock[] = [];

  const work = async (): Promise<TaskResult> => {
    if (refusal) throw new ToolError(refusal);
    const questions = new DurableQuestions(run, execution, call, { ...args, ...extra });
    const members = toolMembers(run, {
      extra,
      taskId: execution.id,
      prepared: call.prepared,
      outputBuffer: () => execution.renderedInStep ?? rendered,
      consent: (key, question, options) => questions.consent(key, question, options),
      sleep: (name, milliseconds) => execution.sleep(name, milliseconds),
      async step(name, attempt, { label, retries = entry.task?.retries ?? DEFAULT_RETRIES }) {
        const outcome = await execution.step({ kind: "step", name, label, retries }, attempt);
        run.noteProgress();
        rendered.push(...(outcome.rendered ?? []));
        if (outcome.error) throw fromStored(outcome.error);
        return outcome.value;
      },
    });
    const tool: Pick<Tool, "execute"> = {
      execute: (given, ctx) => execution.suspension.droppingWaits(() => entry.definition.execute(given, ctx)),
    };
    const returned = await execute(run, args, { ...members, ...questions.members }, tool, resumed);
    await execution.stepsDone();
    const result = await toResult(run, entry, rendered, returned);
    return { result: { ...result, content: [...result.content, ...call.notes] }, notes: call.notes.length };
  };

  const running = run.start<TaskResult & { error?: unknown }>(work, (error) => {
    if (error instanceof ToolError)
      return { result: failedResult(run, rendered, error.message, call.notes), notes: call.notes.length, error };
    const notes = call.notes.map((note) => (note.type === "text" ? `\n${note.text}` : "")).join("");
    const masked = maskError(error, entry.subject, { remote: true }, deps.log);
    return { failure: { message: messageOf(error) + notes, masked: masked + notes }, error };
  });
  void execution.interrupted.catch(() => run.suspend(execution.suspension.signal));
  const what = { kind: "tool", name: entry.name, task: shortId(execution.id) };
  const { error, ...ending } = await audited(deps.audit, what, caller, running).result;
  if (error !== undefined) job.emit({ error });
  return ending;
}

/** A task is not one of the process's calls, and its text is capped for whoever reads it, where they read it. */
function depsFor(shared: RuntimeDeps): RuntimeDeps {
  const limits = { ...shared.limits, timeout: shared.limits.taskTimeout, textLines: Infinity, textBytes: Infinity };
  const deps = { ...shared, limits, overflow: new Overflow(limits), runs: new Roster<never>() };
  taskDeps.set(shared, deps);
  return deps;
}
