import { callerKey } from "../../access/principal.ts";
import type { ConsentPrompt } from "../../access/remembered-consent.ts";
import { markHandled, sleep, withTimeout } from "../../core/async.ts";
import { isContent, toBlocks, type ContentBlock } from "../../core/content.ts";
import {
  callerId,
  callerShare,
  relayChannel,
  type AccountOptions,
  type Call,
  type ConsentScope,
  type Context,
  type Middleware,
  type Progress,
  type ToolContext,
} from "../../core/context.ts";
import { digest, randomId } from "../../core/crypto.ts";
import { ToolError } from "../../core/errors.ts";
import { checkFields, is } from "../../core/fields.ts";
import { isRecord, preview } from "../../core/json.ts";
import { replaceErrors, type Log, type LogLevel } from "../../core/log.ts";
import { checkName, checkStep, type QuestionOptions, type StepContext, type StepOptions } from "../../core/task.ts";
import { observed } from "../../core/telemetry.ts";
import { headOf } from "../../core/text.ts";
import { inUnits, toMilliseconds, type Duration } from "../../core/units.ts";
import { stepOperation } from "../telemetry.ts";
import { requestUpload, type UploadBackend } from "./files.ts";
import { elicit, withContext } from "./form-questions.ts";
import { callInner, contextCall } from "./inner-call.ts";
import { requestRoots, requestSample } from "./input-requests.ts";
import { createRelayChannel } from "./relay.ts";
import type { Run } from "./run.ts";

/**
 * Carries out the members that only a tool's context has. An extension that runs a tool elsewhere supplies its own.
 * Each function gets arguments that have been checked.
 */
export interface ContextBackend {
  readonly extra: ToolContext["extra"];
  /** Returns the list that `ctx.render` has to add to at this moment. */
  outputBuffer(): ContentBlock[];
  consent(prompt: ConsentPrompt & { readonly question: string }, options: QuestionOptions): Promise<void>;
  /** If this is left out, a step's function is simply called. */
  step?(name: string, work: (step: StepContext) => unknown, options: StepOptions): Promise<unknown>;
  /** If this is left out, a sleep is a timer. */
  sleep?(name: string, milliseconds: number): Promise<void>;
  /** If this is left out, an upload's path is asked for within the call. */
  readonly upload?: UploadBackend;
}

const RUN = Symbol("run");
type InternalMembers = { [callerId]?: unknown; [callerShare]?: unknown; [relayChannel]?: unknown; [RUN]?: Run };
const NO_META = Object.freeze({});
const PROGRESS_TEXT_LENGTH = 500;

/** All contexts share one getter. If each had its own, V8 would make every context a slow object that outlives its call. */
const signalProperty: PropertyDescriptor & ThisType<{ [RUN]: Run }> = {
  enumerable: true,
  configurable: true,
  get() {
    return this[RUN].signal;
  },
};

/** Opens the entry's services, and then runs its `execute` inside its middleware. */
export async function execute<Members extends object>(
  run: Run,
  args: Record<string, unknown>,
  members: Members,
  definition: { readonly execute: (args: Record<string, unknown>, ctx: Context & Members) => unknown },
  resumed = false,
): Promise<unknown> {
  const { kind, name, middleware } = run.entry;
  const ctx = await createContext(run, members);
  const call: Call = { kind, name, args, resumed, ctx };

  const enter = (index: number): unknown => {
    run.throwIfStopped();
    const layer = middleware[index];
    if (!layer) return definition.execute(args, ctx);
    const runInner = async (): Promise<unknown> => enter(index + 1);
    let hasCalledNext = false;
    return layer(call, () => {
      // This throws instead of rejecting, so that the call fails even if the middleware drops the promise.
      if (hasCalledNext) throw secondNextError(layer, call);
      hasCalledNext = true;
      return runInner();
    });
  };
  return enter(0);
}

/** Running a tool again would act twice on one request, one consent and one count of the rate limit. */
function secondNextError(layer: Middleware, { kind, name }: Call): TypeError {
  // A function that is written in place takes the name of its field.
  const which = layer.name === "" || layer.name === "use" ? "A middleware" : `The middleware "${layer.name}"`;
  return new TypeError(`${which} called next() twice for the ${kind} "${name}". It may be called only once.`);
}

/** Builds the `ctx` of one run. `members` are those that are particular to its kind, and they win over the others. */
export async function createContext<Members extends object>(run: Run, members: Members): Promise<Context & Members> {
  const { deps, request, entry } = run;
  let asked = 0;
  const context: Omit<Context, "signal"> & InternalMembers = {
    log: createLog(run),
    services: await deps.services.of(entry.app),
    user: request.principal.user,
    client: request.client,
    meta: request.meta ?? NO_META,
    notify: deps.notify,
    progress: (update) => reportProgress(run, update),
    input: (key, message, form, options) => markHandled(elicit(run, key, message, form, options)) as Promise<never>,
    sample: (sampleRequest) => markHandled(requestSample(run, `sample-${++asked}`, sampleRequest)),
    roots: () => markHandled(requestRoots(run, `roots-${++asked}`)),
    account: (name, options) => markHandled(getAccount(run, name, options)),
    call: (name, args) => contextCall((tool, sent) => callInner(run, tool, sent))(name, args),
  };
  context[callerId] = callerKey(request.principal);
  context[callerShare] = deps.shareOf(request.principal);
  context[RUN] = run;
  if (entry.relayed) context[relayChannel] = createRelayChannel(run);
  return Object.assign(Object.defineProperty(context, "signal", signalProperty) as Context, members);
}

/** Returns the run behind a context. Built-in tools use it to learn who is calling. */
export function runOf(context: Context): Run {
  return (context as unknown as { [RUN]: Run })[RUN];
}

async function getAccount(run: Run, name: string, options: AccountOptions = {}): Promise<string> {
  checkFields("ctx.account()", options, { rejected: is.string });
  const extension = run.deps.accounts();
  if (!extension?.account) throw new TypeError('ctx.account() needs "accounts" in the app\'s config.');
  return extension.account(run, name, options);
}

function reportProgress(run: Run, update: Progress): void {
  // MCP's own { progress, total } would be reported as no progress at all.
  if (!isRecord(update as unknown) || ("progress" in update && !("percent" in update)))
    throw new TypeError("ctx.progress() takes { percent, message }, with a percent from 0 to 100.");
  if (run.hasEnded) return;
  const { percent, message } = run.redacted(update);
  run.noteProgress();
  // A division by zero in a tool's arithmetic is no reason to fail its call.
  run.request.progress({
    ...(Number.isFinite(percent) && { percent: Math.min(100, Math.max(0, percent!)) }),
    ...(typeof message === "string" && { message }),
  });
}

/** Builds `ctx.log`. Nothing is logged while `isMuted` returns true. */
export function createLog(run: Run, isMuted?: () => boolean): Log {
  const logAt = (level: LogLevel) => (text: string, given?: unknown) => {
    if (isMuted?.()) return;
    const { message, data } = run.redacted({ message: text, data: given });
    const source = run.entry.name;
    run.deps.log(level, `${source}: ${message}`, data);
    // An error's text may hold a secret, whether it is thrown or logged.
    const shared = replaceErrors(data, (error) => (run.request.principal.remote ? error.name : error.message));
    if (!run.hasEnded) run.request.log({ level, source, message, ...(shared !== undefined && { data: shared }) });
  };
  return { debug: logAt("debug"), info: logAt("info"), warn: logAt("warn"), error: logAt("error") };
}

/** Builds the members that a tool's context has beside those of every context. */
export function toolMembers(run: Run, backend: ContextBackend): Omit<ToolContext, keyof Context> {
  return {
    extra: backend.extra,
    taskId: undefined,
    prepared: undefined,

    render(content) {
      const blocks = (Array.isArray(content) ? content : [content]).flatMap((item: unknown) => {
        if (typeof item === "string" || isContent(item)) return toBlocks(item)!;
        throw new TypeError(`ctx.render() takes strings and content, such as text() or image(), not ${preview(item)}.`);
      });
      if (run.hasEnded) return;
      run.noteProgress();
      for (const block of run.redacted(blocks)) {
        backend.outputBuffer().push(block);
        if (block.type === "text") reportProgress(run, { message: headOf(block.text, PROGRESS_TEXT_LENGTH) });
      }
    },

    consent(key, message, options) {
      if (typeof key !== "string" || typeof message !== "string")
        throw new TypeError("ctx.consent() takes a key and a message.");
      const scope = options && "keeps" in options ? (options as ConsentScope) : undefined;
      const question = run.redacted(scope ? message : withContext("ctx.consent()", message, options));
      return markHandled(backend.consent({ key, question, scope }, options ?? {}));
    },

    upload: (key, message, options) => markHandled(requestUpload(run, { key, message, options }, backend.upload)),

    async step(name, work, options = {}): Promise<never> {
      checkStep(name, work, options);
      const attempt = (step: StepContext): unknown => {
        if (options.label === undefined) run.noteProgress();
        else reportProgress(run, { message: options.label });
        return observed<unknown>(
          () => stepOperation(run.entry.name, name, step.attempt),
          () => (options.timeout === undefined ? work(step) : workWithin(options.timeout, name, work, step)),
        );
      };
      const stored = (step: StepContext): unknown => withoutSecrets(run, name, () => attempt(step));
      if (backend.step) return backend.step(name, stored, options) as Promise<never>;
      run.throwIfStopped();
      // A plain call never retries or replays a step, so each one gets a new key, even if its name was used before.
      return attempt({ signal: run.signal, idempotencyKey: digest(randomId()), attempt: 1 }) as never;
    },

    async sleep(name, duration) {
      checkName("ctx.sleep()", name);
      const milliseconds = toMilliseconds(`The duration of the sleep "${name}"`, duration);
      await (backend.sleep?.(name, milliseconds) ?? sleep(milliseconds, run.signal));
    },
  };
}

/** Runs a step whose outcome is stored. A result that holds a secret is refused, since a masked one would be wrong. */
async function withoutSecrets(run: Run, name: string, work: () => unknown): Promise<unknown> {
  let value: unknown;
  try {
    value = await work();
  } catch (error) {
    throw run.redacted(error);
  }
  if (Object.is(run.redacted(value), value)) return value;
  const advice = "Leave it out, and call ctx.account() wherever it is needed.";
  throw new ToolError(`The step "${name}" returned an access token, which must not be stored. ${advice}`);
}

/** Makes one try at a step that has a time-out. */
function workWithin(
  timeout: Duration,
  name: string,
  work: (step: StepContext) => unknown,
  step: StepContext,
): Promise<unknown> {
  const milliseconds = toMilliseconds(`The timeout of the step "${name}"`, timeout);
  const controller = new AbortController();
  const signal = AbortSignal.any([step.signal, controller.signal]);
  return withTimeout(milliseconds, Promise.resolve(work({ ...step, signal })), () => {
    const error = new DOMException(`The step "${name}" timed out after ${inUnits(milliseconds)}.`, "TimeoutError");
    controller.abort(error);
    throw error;
  });
}
