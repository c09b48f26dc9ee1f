import { permits } from "../../access/rules.ts";
import { isUser, type User } from "../../core/access.ts";
import type { ContentBlock } from "../../core/content.ts";
import { inUnits } from "../../core/duration.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { member } from "../../core/json.ts";
import { asDelay } from "../../core/limits.ts";
import { DEFAULT_RETRIES } from "../../core/task.ts";
import { begin, isObserved } from "../../core/telemetry.ts";
import { fromStored } from "../../tasks/outcome.ts";
import type { Assignment } from "../../tasks/shift.ts";
import { brief, type Ending } from "../../tasks/task.ts";
import { audited } from "../audited.ts";
import type { Caller } from "../caller.ts";
import type { Catalogue } from "../catalogue.ts";
import { execute } from "../context.ts";
import type { ToolEntry } from "../entries.ts";
import { failedResult } from "../failed-result.ts";
import { disclose } from "../failure.ts";
import type { Host } from "../host.ts";
import { Offer } from "../offer.ts";
import { taskOperation, TOOL_ERROR } from "../operations.ts";
import { Overflow } from "../overflow.ts";
import { Run } from "../run.ts";
import { toolMembers } from "../tool-context.ts";
import { toResult } from "../tool-result.ts";
import { DurableQuestions } from "./questions.ts";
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
  const { user, refusal } = await inTime(reload(host, catalogue, entry, call), shared.limits.timeout);
  const { args, extra } = await inTime(argumentsOf(entry, call), shared.limits.timeout);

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
    const returned = await execute(run, args, { ...members, ...questions.members }, entry.definition, resumed);
    await execution.stepsDone();
    const result = await toResult(run, entry, rendered, returned);
    // Here, so that a result which cannot be stored fails the task.
    return JSON.parse(JSON.stringify({ result: { ...result, content: [...result.content, ...call.notes] } })) as Ending;
  };

  const running = run.start<Ending & { error?: unknown }>(work, (error) => {
    if (error instanceof ToolError) return { result: failedResult(run, rendered, error.message, call.notes), error };
    return {
      failure: { message: messageOf(error), masked: disclose(error, entry.subject, { remote: true }, host.log) },
      error,
    };
  });
  void execution.interrupted.catch(() => run.suspend(execution.signal));
  const what = { kind: "tool", name: entry.name, task: brief(execution.id) };
  const { error, ...ending } = await audited(host.audit, what, caller, running).result;
  if (error !== undefined) assignment.tell({ error });
  return ending;
}

/** A task is not one of the process's calls, and its text is capped for whoever reads it, where they read it. */
function hostFor(shared: Host): Host {
  const limits = { ...shared.limits, timeout: shared.limits.taskTimeout, textLines: Infinity, textBytes: Infinity };
  const host = { ...shared, limits, overflow: new Overflow(limits), runs: new Set<never>() };
  taskHosts.set(shared, host);
  return host;
}

/** The task's user as they are now, or why it may not go on. A `loadUser` that throws puts the task off. */
async function reload(
  host: Host,
  catalogue: Catalogue,
  entry: ToolEntry,
  { userId, remote }: StoredCall,
): Promise<{ user?: User; refusal?: string | undefined }> {
  await host.services.of(entry.app);
  const { loadUser } = catalogue.app.config;
  const denied = `The task was stopped, because its caller may no longer use ${entry.name}.`;
  if (userId === undefined)
    return { refusal: permits(entry.rules, undefined, entry.subject, host.log) ? undefined : denied };
  // `allow` was asked when the call was made, and cannot be asked about an id alone.
  if (!loadUser) return { user: { id: userId } };
  const user = await loadUser(userId, await host.services.of(catalogue.app));
  if (!isUser(user)) return { refusal: "The task was stopped, because its user no longer exists." };
  return { user, refusal: Offer.isOpenTo(catalogue, entry, { user, remote }, host.log) ? undefined : denied };
}

async function inTime<Result>(work: Promise<Result>, limit: number): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () =>
        reject(
          new Error(`The app's services, its loadUser or the check of the arguments took over ${inUnits(limit)}.`),
        ),
      asDelay(limit),
    );
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/**
 * Checked again, since a schema can make values that JSON does not hold. A task that was accepted goes on under a
 * stricter schema, unless its tool would lack a value. Then it is put off, for a deploy that mends that.
 */
async function argumentsOf(
  { arguments: schema }: ToolEntry,
  { sent, settled, isJson }: StoredCall,
): Promise<Record<"args" | "extra", Record<string, unknown>>> {
  const parsed = await schema.parse(sent);
  if (parsed.problem === undefined) return { args: { ...parsed.args, ...settled }, extra: parsed.extra };
  const { properties = {}, required = [] } = schema.json as { properties?: object; required?: string[] };
  const defaults = Object.entries(properties).flatMap(([name, field]) =>
    member(field, "default") === undefined ? [] : [[name, member(field, "default")]],
  );
  const args: Record<string, unknown> = { ...Object.fromEntries(defaults), ...sent, ...settled };
  if (isJson && required.every((name) => Object.hasOwn(args, name))) return { args, extra: {} };
  throw new Error("Its arguments no longer fit the tool's schema.");
}
