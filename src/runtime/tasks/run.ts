import { permits } from "../../access/rules.ts";
import { isUser, type User } from "../../core/access.ts";
import type { ContentBlock } from "../../core/content.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { DEFAULT_RETRIES } from "../../core/task.ts";
import { fromStored } from "../../tasks/outcome.ts";
import type { Assignment } from "../../tasks/shift.ts";
import { brief, type Ending } from "../../tasks/task.ts";
import { audited } from "../audited.ts";
import type { Caller } from "../caller.ts";
import type { Catalogue } from "../catalogue.ts";
import { execute } from "../context.ts";
import type { ToolEntry } from "../entries.ts";
import { failedResult } from "../failed-result.ts";
import { BadArguments, disclose } from "../failure.ts";
import type { Host } from "../host.ts";
import { Offer } from "../offer.ts";
import { Overflow } from "../overflow.ts";
import { Run } from "../run.ts";
import { toolMembers } from "../tool-context.ts";
import { toResult } from "../tool-result.ts";
import { DurableQuestions } from "./questions.ts";
import type { StoredCall } from "./start.ts";

/** The second half of a call's path, for a task: middleware → execute → check the output. A worker runs it for each replay. */
export async function runTask(shared: Host, catalogue: Catalogue, assignment: Assignment): Promise<Ending> {
  const { execution, resumed } = assignment;
  const call = assignment.input as StoredCall;
  // Whatever this process's profile is, since any worker can be handed any task.
  const entry = catalogue.tools.get(call.tool);
  if (!entry) throw new Error(`This process has no tool "${call.tool}".`);
  const host = hostFor(shared, assignment);
  await host.services.of(entry.app);
  const { user, refusal } = await reload(host, catalogue, entry, call);

  const caller: Caller = {
    client: call.client,
    remote: call.remote,
    user,
    progress: (update) => assignment.progress(update),
    log: (log) => assignment.tell({ log }),
    ask: () => Promise.reject(new Error("A task has no caller to ask.")),
  };
  const run = new Run(host, caller, entry);
  const rendered: ContentBlock[] = [];

  const work = async (): Promise<Ending> => {
    if (refusal) throw new ToolError(refusal);
    const { args, extra } = await argumentsOf(entry, call, resumed);
    const questions = new DurableQuestions(run, execution, call, { ...args, ...extra });
    const members = toolMembers(run, {
      extra,
      taskId: execution.id,
      prepared: call.prepared,
      canvas: () => execution.renderedInStep ?? rendered,
      consent: (key, question, options) => questions.consent(key, question, options),
      sleep: (name, milliseconds) => execution.sleep(name, milliseconds),
      async step(name, attempt, { label, retries = entry.task?.retries ?? DEFAULT_RETRIES }) {
        const outcome = await execution.step({ name, label, retries }, attempt);
        run.noteProgress();
        rendered.push(...(outcome.rendered ?? []));
        if (outcome.error) throw fromStored(outcome.error);
        return outcome.value;
      },
    });
    const returned = await execute(run, args, { ...members, ...questions.members }, entry.definition, resumed);
    const result = await toResult(run, entry, rendered, returned);
    return { result: { ...result, content: [...result.content, ...call.notes] } };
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
function hostFor(host: Host, { execution }: Assignment): Host {
  const limits = { ...host.limits, timeout: host.limits.taskTimeout, textLines: Infinity, textBytes: Infinity };
  return { ...host, limits, overflow: new Overflow(limits), runs: new Set(), isReplaying: () => execution.isReplaying };
}

/** The task's user as they are now, or why it may not go on. A `loadUser` that throws puts the task off. */
async function reload(
  host: Host,
  catalogue: Catalogue,
  entry: ToolEntry,
  { userId, remote }: StoredCall,
): Promise<{ user?: User; refusal?: string | undefined }> {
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

/** Checked again, since a schema can make values that JSON does not hold. A stricter one does not end a task that was accepted. */
async function argumentsOf(
  { arguments: schema, name }: ToolEntry,
  { sent, settled }: StoredCall,
  resumed: boolean,
): Promise<Record<"args" | "extra", Record<string, unknown>>> {
  const parsed = await schema.parse(sent);
  if (parsed.problem === undefined) return { args: { ...parsed.args, ...settled }, extra: parsed.extra };
  if (!resumed) throw new BadArguments(name, parsed.problem);
  return { args: { ...sent, ...settled }, extra: {} };
}
