import { isDeepStrictEqual } from "node:util";
import { Cancellation } from "../../core/cancellation.ts";
import type { ContentBlock, ToolResult } from "../../core/content.ts";
import { digest } from "../../core/crypto.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { DEFAULT_RETRIES } from "../../core/task.ts";
import { begin, isObserved, type Operation } from "../../core/telemetry.ts";
import type { Tool } from "../../core/tool.ts";
import { beginAudit, classifyFailure } from "../../runtime/call/audit.ts";
import { createLog, execute, toolMembers, type ContextBackend } from "../../runtime/call/context.ts";
import { saveRendered, withoutFiles } from "../../runtime/call/files.ts";
import { callInner, contextCall } from "../../runtime/call/inner-call.ts";
import type { CallRequest } from "../../runtime/call/request.ts";
import { Run } from "../../runtime/call/run.ts";
import { failedResult, toResult, withoutTextLimits } from "../../runtime/call/tool-result.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { ToolEntry } from "../../runtime/catalog/entries.ts";
import type { RuntimeDeps } from "../../runtime/deps.ts";
import { maskError } from "../../runtime/errors.ts";
import { TOOL_ERROR } from "../../runtime/telemetry.ts";
import { durableQuestions } from "./questions.ts";
import { fromStored } from "./queue/outcome.ts";
import type { Job } from "./queue/task-runner.ts";
import { shortId, type TaskResult } from "./queue/task.ts";
import { restoreCall } from "./restore-call.ts";
import { taskOptionsOf, type StoredCall } from "./stored-call.ts";

type Hooks = Pick<CallRequest, "onBrowserAction">;

/** Runs the second half of a call's path for a task: middleware, `execute` and the output check. A worker calls it for each replay. */
export function runTask(deps: RuntimeDeps, currentCatalog: () => Catalog, job: Job, hooks: Hooks): Promise<TaskResult> {
  if (!isObserved()) return replay(deps, currentCatalog, job, hooks);
  const { execution } = job;
  const { tool, trace } = job.input as StoredCall;
  const observation = begin(taskOperation(tool, shortId(execution.id), trace));
  const ended = observation.within(() => replay(deps, currentCatalog, job, hooks));
  const outcome = ended.then(
    ({ failure, result }) => (failure ? { "error.type": "_OTHER" } : result.isError ? TOOL_ERROR : {}),
    () => ({ "error.type": "deferred" }),
  );
  const suspended = execution.interrupted.then(() => ({ "toolwright.task.suspended": "true" }));
  void Promise.race([outcome, suspended]).then((attributes) => observation.end(attributes));
  return ended;
}

/** Describes one run of a task's code, in the trace of the call that started the task. */
function taskOperation(tool: string, task: string, carrier: unknown): Operation {
  return {
    name: `task ${tool}`,
    kind: "consumer",
    metric: "toolwright.task.run.duration",
    attributes: { "gen_ai.tool.name": tool },
    details: { "toolwright.task.id": task },
    carrier,
  };
}

async function replay(shared: RuntimeDeps, currentCatalog: () => Catalog, job: Job, hooks: Hooks): Promise<TaskResult> {
  const catalog = currentCatalog();
  const { execution } = job;
  const call = job.input as StoredCall;
  // This process's profile plays no part, since any worker can be handed any task.
  const entry = catalog.tools.get(call.tool);
  if (!entry) throw new Error(`This process has no tool "${call.tool}".`);
  const { user, refusal, args, extra } = await restoreCall(shared, catalog, entry, call);

  const request: CallRequest = {
    ...hooks,
    principal: { remote: call.remote, token: call.token, via: call.via, loopbackUrl: call.loopbackUrl, user },
    taskId: execution.id,
    client: call.client,
    meta: call.meta,
    // The worker stops a task through its execution, so nothing cancels this token.
    cancellation: new Cancellation(),
    consent: "cannot-ask",
    progress: (update) => job.progress(update),
    log: (log) => job.emit({ log }),
    ask: () => Promise.reject(new Error("a tool that a task calls cannot ask questions.")),
  };
  // A task's text is stored whole, and capped for whoever reads it.
  const limits = { ...withoutTextLimits(shared.limits), timeout: shared.limits.taskTimeout };
  const run = new Run({ ...shared, limits }, request, entry);
  const rendered: ContentBlock[] = [];
  const subject = { kind: "tool", name: entry.name, task: shortId(execution.id) };
  const record = shared.audit && beginAudit(shared.audit, subject, request);
  void execution.interrupted.then(() => run.suspend(execution.suspension.signal));
  // After a wait in memory, the code goes on only if a replay would give it the same definitions and the same user.
  execution.pauses.onPause = async (woken) => {
    await run.withoutTimeout(() => woken);
    if (currentCatalog() !== catalog) return false;
    const now = await restoreCall(shared, catalog, entry, call).catch(() => undefined);
    return now !== undefined && now.refusal === undefined && isDeepStrictEqual(now.user, user);
  };

  try {
    const result = await run.perform(async () => {
      if (refusal) throw new ToolError(refusal);
      const members = durableMembers(run, catalog, job, { args, extra, rendered });
      const tool: Pick<Tool, "execute"> = {
        execute: (given, ctx) => execution.suspension.droppingWaits(() => entry.definition.execute(given, ctx)),
      };
      const returned = await execute(run, args, members, tool, job.resumed);
      await execution.stepsDone();
      return toResult(run, rendered, returned);
    });
    record?.({ event: "call", outcome: result.isError ? "failed" : "ok" });
    return { result: { ...result, content: [...result.content, ...call.notes] }, notes: call.notes.length };
  } catch (error) {
    const verdict = classifyFailure(error);
    record?.(verdict);
    job.emit({ error });
    if (error instanceof ToolError) {
      const result = failedResult(run, rendered, error.message, call.notes);
      return { result, notes: call.notes.length, outcome: verdict.outcome };
    }
    const notes = call.notes.map((note) => (note.type === "text" ? `\n${note.text}` : "")).join("");
    const masked = maskError(error, entry.subject, { remote: true }, shared.log);
    return { failure: { message: messageOf(error) + notes, masked: masked + notes, isThrown: true } };
  }
}

interface Values {
  readonly args: Record<string, unknown>;
  readonly extra: Record<string, unknown>;
  readonly rendered: ContentBlock[];
}

/** Builds the members of `ctx` that behave differently in a task, where each of them survives a restart. */
function durableMembers(run: Run<ToolEntry>, catalog: Catalog, job: Job, { args, extra, rendered }: Values) {
  const { execution } = job;
  const call = job.input as StoredCall;
  const { consent, awaitInBrowser, askPerson, ...questions } = durableQuestions(run, execution, call, {
    ...args,
    ...extra,
  });
  run.awaitInBrowser = awaitInBrowser;
  const defaultRetries = taskOptionsOf(run.entry)?.retries ?? DEFAULT_RETRIES;
  const step: NonNullable<ContextBackend["step"]> = async (name, attempt, { label, retries = defaultRetries }) => {
    const outcome = await execution.step({ kind: "step", name, label, retries }, (context) =>
      savingFiles(run, execution.renderedInStep!, () => attempt(context)),
    );
    run.noteProgress();
    rendered.push(...(outcome.rendered ?? []));
    if (outcome.error) throw fromStored(outcome.error);
    return outcome.value;
  };

  const callCounts = new Map<string, number>();
  /** An inner call is a step of its own, unless it is inside one. So a replay does not make it again. */
  const callTool = contextCall(async (name, sent) => {
    const attempt = async (): Promise<ToolResult> => {
      checkCallableFromTask(catalog, name, call);
      return callInner(run, name, sent);
    };
    if (execution.renderedInStep) return attempt();
    // The step's name includes the arguments, since parallel branches reach their calls in another order on a replay.
    const key = `call ${name} ${digest(sent).slice(0, 12)}`;
    const count = (callCounts.get(key) ?? 0) + 1;
    callCounts.set(key, count);
    return (await step(count === 1 ? key : `${key} #${count}`, attempt, { retries: 0 })) as ToolResult;
  });

  const backend: ContextBackend = {
    extra,
    outputBuffer: () => execution.renderedInStep ?? rendered,
    consent,
    sleep: (name, milliseconds) => execution.sleep(name, milliseconds),
    step,
    upload: { input: askPerson, step: (name, work) => step(name, work, {}) as Promise<never> },
  };
  return {
    ...toolMembers(run, backend),
    ...questions,
    taskId: execution.id,
    prepared: call.prepared,
    log: createLog(run, () => execution.isReplaying),
    call: callTool,
  };
}

/** What a step renders is stored with it, so its files are saved before it ends, and are left out if it fails. */
async function savingFiles(run: Run, rendered: ContentBlock[], work: () => unknown): Promise<unknown> {
  try {
    const value = await work();
    await saveRendered(run, rendered);
    return value;
  } catch (error) {
    for (const [index, block] of withoutFiles(rendered).entries()) rendered[index] = block;
    throw error;
  }
}

function checkCallableFromTask({ tools, app }: Catalog, name: string, { userId }: StoredCall): void {
  const entry = tools.get(name);
  if (!entry) return;
  // Tasks that wait for other tasks could take all of a worker's slots, and then wait for ever.
  if (taskOptionsOf(entry)) throw new ToolError(`A task cannot call ${name}, which is a task itself.`);
  const dependsOnUser = entry.rules.allows.length > 0 || typeof app.config.profile === "function";
  if (dependsOnUser && userId !== undefined && !app.config.loadUser) {
    throw new ToolError(
      `A task knows only its user's id, which is not enough to allow ${name}. Give the app a "loadUser".`,
    );
  }
}
