import type { ContentBlock } from "../../core/content.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { Roster } from "../../core/roster.ts";
import { DEFAULT_RETRIES } from "../../core/task.ts";
import { begin, isObserved } from "../../core/telemetry.ts";
import type { Tool } from "../../core/tool.ts";
import { fromStored } from "../../tasks/outcome.ts";
import type { Assignment } from "../../tasks/shift.ts";
import { brief, type Ending } from "../../tasks/task.ts";
import { audited } from "../audited.ts";
import type { Caller } from "../caller.ts";
import type { Catalogue } from "../catalogue.ts";
import { execute } from "../execute.ts";
import { failedResult } from "../failed-result.ts";
import { disclose } from "../failure.ts";
import type { Host } from "../host.ts";
import { taskOperation, TOOL_ERROR } from "../operations.ts";
import { Overflow } from "../overflow.ts";
import { Run } from "../run.ts";
import { toolMembers } from "../tool-context.ts";
import { toResult } from "../tool-result.ts";
import { DurableQuestions } from "./questions.ts";
import { restoreCall } from "./restore.ts";
import type { StoredCall } from "./start.ts";

const taskHosts = new WeakMap<Host, Host>();

/** The second half of a call's path, for a task: middleware → execute → check the output. A worker runs it for each replay. */
export function runTask(host: Host, catalogue: Catalogue, assignment: Assignment): Promise<Ending> {
  if (!isObserved()) return replay(host, catalogue, assignment);
  const { execution } = assignment;
  const { tool, trace } = assignment.input as StoredCall;
  const observation = begin(taskOperation(tool, brief(execution.id), trace));
  const ended = observation.within(() => replay(host, catalogue, assignment));
  const outcome = ended.then(
    ({ failure, result }) => (failure ? { "error.type": "_OTHER" } : result.isError ? TOOL_ERROR : {}),
    () => ({ "error.type": "put_off" }),
  );
  void Promise.race([outcome, execution.interrupted.catch(() => ({ "toolwright.task.suspended": "true" }))]).then(
    (attributes) => observation.end(attributes),
  );
  return ended;
}

async function replay(shared: Host, catalogue: Catalogue, assignment: Assignment): Promise<Ending> {
  const { execution, resumed } = assignment;
  const call = assignment.input as StoredCall;
  // Whatever this process's profile is, since any worker can be handed any task.
  const entry = catalogue.tools.get(call.tool);
  if (!entry) throw new Error(`This process has no tool "${call.tool}".`);
  const host = taskHosts.get(shared) ?? hostFor(shared);
  const { user, refusal, args, extra } = await restoreCall(shared, catalogue, entry, call);

  const caller: Caller = {
    client: call.client,
    remote: call.remote,
    user,
    isReplaying: () => execution.isReplaying,
    progress: (update) => assignment.progress(update),
    log: (log) => assignment.tell({ log }),
    ask: () => Promise.reject(new Error("A task has no caller to ask.")),
  };
  const run = new Run(host, caller, entry);
  const rendered: ContentBlock[] = [];

  const work = async (): Promise<Ending> => {
    if (refusal) throw new ToolError(refusal);
    const questions = new DurableQuestions(run, execution, call, { ...args, ...extra });
    const members = toolMembers(run, {
      extra,
      taskId: execution.id,
      prepared: call.prepared,
      canvas: () => execution.renderedInStep ?? rendered,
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
      execute: (given, ctx) => execution.flow.droppingWaits(() => entry.definition.execute(given, ctx)),
    };
    const returned = await execute(run, args, { ...members, ...questions.members }, tool, resumed);
    await execution.stepsDone();
    const result = await toResult(run, entry, rendered, returned);
    return { result: { ...result, content: [...result.content, ...call.notes] }, notes: call.notes.length };
  };

  const running = run.start<Ending & { error?: unknown }>(work, (error) => {
    if (error instanceof ToolError)
      return { result: failedResult(run, rendered, error.message, call.notes), notes: call.notes.length, error };
    const notes = call.notes.map((note) => (note.type === "text" ? `\n${note.text}` : "")).join("");
    const masked = disclose(error, entry.subject, { remote: true }, host.log);
    return { failure: { message: messageOf(error) + notes, masked: masked + notes }, error };
  });
  void execution.interrupted.catch(() => run.suspend(execution.flow.signal));
  const what = { kind: "tool", name: entry.name, task: brief(execution.id) };
  const { error, ...ending } = await audited(host.audit, what, caller, running).result;
  if (error !== undefined) assignment.tell({ error });
  return ending;
}

/** A task is not one of the process's calls, and its text is capped for whoever reads it, where they read it. */
function hostFor(shared: Host): Host {
  const limits = { ...shared.limits, timeout: shared.limits.taskTimeout, textLines: Infinity, textBytes: Infinity };
  const host = { ...shared, limits, overflow: new Overflow(limits), runs: new Roster<never>() };
  taskHosts.set(shared, host);
  return host;
}
