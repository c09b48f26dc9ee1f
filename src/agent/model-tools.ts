import { ConsentRequired } from "../access/consent.ts";
import type { Principal } from "../access/principal.ts";
import type { Progress } from "../core/context.ts";
import { messageOf, MissingCapability, SetupError, ToolError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import type { MaybePromise } from "../core/infer.ts";
import { omitUndefined, preview } from "../core/json.ts";
import { approximate } from "../core/numerals.ts";
import type { Target } from "../core/target.ts";
import { isViewOnly } from "../core/view.ts";
import { classifyFailure } from "../runtime/call/audit.ts";
import { LinkRequired } from "../runtime/call/links.ts";
import type { CallRequest, SamplingParams, ToolOutcome } from "../runtime/call/request.ts";
import type { ToolListing } from "../runtime/catalog/entries.ts";
import { forModel } from "../runtime/catalog/visible-catalog.ts";
import { BadArguments, maskError, RequestError } from "../runtime/errors.ts";
import { tracedCall } from "../runtime/telemetry.ts";
import { FrameworkApprovals, hasScopes } from "./approval.ts";
import { readArguments } from "./arguments.ts";
import { toToolsetResult, type Caller, type ToolsetResult } from "./caller.ts";
import type { Question, Reply, Responder } from "./request.ts";

/** The call that a question, a progress update or a result belongs to. */
export interface CallInfo {
  /** The name by which the tool was called. */
  readonly tool: string;
  /** The model's id for the call, if it has one. */
  readonly callId: string | undefined;
}

/** The functions by which a call in progress reaches the app. */
export interface Callbacks {
  /** Asks the user a question. `signal` fires when the answer is no longer wanted. */
  ask?: (question: Question & CallInfo, options: { readonly signal: AbortSignal }) => MaybePromise<Reply>;
  /** Answers `ctx.sample()` with the reply of a model. */
  sample?: (request: SamplingParams, options: { readonly signal: AbortSignal }) => MaybePromise<string>;
  /** Receives each progress update. */
  onProgress?: (update: Progress & CallInfo) => void;
  /** Receives each whole result, with what the model is not given: its data, its `_meta`, and content for the user. */
  onResult?: (result: ToolsetResult & CallInfo) => void;
}

/** The options of one call, or of all the calls in one turn of a model. */
export interface CallOptions {
  /** Cancels the call. */
  signal?: AbortSignal | undefined;
  /** The request's `_meta`, which the tool reads as `ctx.meta`. */
  meta?: Record<string, unknown> | undefined;
}

/** What an adapter adds to a call. */
interface AdapterCallOptions extends CallOptions, Pick<CallRequest, "takeApproval"> {
  readonly callId?: string | undefined;
  readonly onProgress?: (update: Progress) => void;
}

/** The JSON Schema of a tool's arguments. */
export type ParametersSchema = { type: "object"; [keyword: string]: unknown };

/** What every API wants to know about a tool. */
export interface Declaration {
  readonly name: string;
  readonly description: string;
  readonly parameters: ParametersSchema;
}

const callRules: Record<keyof CallOptions, FieldRule> = {
  signal: ["an AbortSignal", (value) => value instanceof AbortSignal],
  meta: is.object,
};

/** The JSON of each listed schema. Each declaration gets its own copy, since SDKs change the objects that they are given. */
const schemaTexts = new WeakMap<ToolListing, string>();

/** One user's tools in one dialect, as a model sees and calls them. Each adapter is made of one of these. */
export class ModelTools {
  readonly approvals: FrameworkApprovals;
  readonly #caller: Caller;
  readonly #principal: Principal;
  readonly #callbacks: Callbacks;

  /** Without a `target`, the app's is used. */
  constructor(caller: Caller, target: Target | undefined, callbacks: Callbacks) {
    this.#caller = caller;
    this.#principal = { ...caller.principal, target };
    this.#callbacks = callbacks;
    this.approvals = new FrameworkApprovals(caller.runtime, { principal: this.#principal, client: caller.client });
  }

  /** Whether the schemas are written for a provider's strict mode. */
  get isStrict(): boolean {
    return (this.#principal.target ?? this.#caller.runtime.target).endsWith("-strict");
  }

  /** Lists the tools for a model. An MCP client can ask for more scopes and an agent cannot, so those must be there already. */
  listings(): ToolListing[] {
    checkUsable(this.#caller);
    const visible = this.#caller.runtime.visibleTo(this.#principal);
    return forModel(visible.tools).filter(({ name }) => hasScopes(this.#principal, visible.tool(name)!.entry));
  }

  declarations(): Declaration[] {
    return this.listings().map((listing) => {
      if (!schemaTexts.has(listing)) schemaTexts.set(listing, JSON.stringify(approximate(listing.inputSchema)));
      return {
        name: listing.name,
        description: listing.description ?? listing.title ?? "",
        parameters: JSON.parse(schemaTexts.get(listing)!) as ParametersSchema,
      };
    });
  }

  /** Calls a tool. Whatever the model has got wrong, this resolves with a result for it to read. */
  async call(name: string, input: unknown, options: AdapterCallOptions): Promise<ToolOutcome> {
    checkUsable(this.#caller);
    const { ask, onResult } = this.#callbacks;
    const call = { tool: name, callId: options.callId };
    const responder = this.#responder(call, options);
    const ended = await this.#caller
      .perform(responder, (request) => this.#callTool(name, input, request), this.#principal)
      .catch((error: unknown) => this.#failure(error, name));
    const outcome = ask ? ended : withAskHint(ended);
    if (onResult) this.#notify("onResult", () => onResult({ ...toToolsetResult(outcome), ...call }));
    return outcome;
  }

  async #callTool(name: string, input: unknown, request: CallRequest): Promise<ToolOutcome> {
    const { runtime } = this.#caller;
    const tool = runtime.findTool(name, request);
    const refuse = (error: Error): never => {
      runtime.deps.audit?.({ kind: "tool", name: tool.entry.name, ...classifyFailure(error) }, request);
      throw error;
    };
    if (isViewOnly(tool.listing)) return refuse(new RequestError("invalid", `Unknown tool ${preview(name)}.`));
    const { args, problem } = readArguments(input, runtime.limits);
    if (!args) return refuse(new BadArguments(tool.listing.name, problem));
    const outcome = await tracedCall(tool.entry.name, () => runtime.callTool(tool, args, request));
    // The model may ask another replica for the rest of a truncated text.
    const { overflow } = runtime.deps;
    if (overflow.writes.size === 0) return outcome;
    return { ...outcome, result: (await overflow.whenStored(outcome.result)) as ToolOutcome["result"] };
  }

  #failure(error: unknown, name: string): ToolOutcome {
    const text = error instanceof RequestError ? error.message : this.#mask(error, `Tool "${name}"`);
    return { result: { content: [{ type: "text", text }], isError: true }, error, repairs: [] };
  }

  #mask(error: unknown, subject: string): string {
    return maskError(error, subject, this.#principal, this.#caller.runtime.log);
  }

  /** Runs one of the app's listeners. A fault in that is no reason to fail a tool that has run, or is half done. */
  #notify(name: keyof Callbacks, listener: () => unknown): void {
    const listen = async (): Promise<unknown> => listener();
    listen().catch((error: unknown) => this.#caller.runtime.log("error", `${name} failed: ${messageOf(error)}`));
  }

  #responder(call: CallInfo, { signal, meta, takeApproval, onProgress }: AdapterCallOptions): Responder {
    const callbacks = this.#callbacks;
    return {
      signal,
      meta,
      takeApproval,
      model: "unknown",
      // The client declares a capability only if it has the function, and the runtime checks that first.
      ask: (question, withdrawn) => callbacks.ask!({ ...question, ...call }, { signal: withdrawn }),
      sample: (params, withdrawn) => callbacks.sample!(params, { signal: withdrawn }),
      onError: (error) => new ToolError(this.#mask(error, "Asking the app"), { reason: "unsupported", cause: error }),
      progress: ({ percent, message }) => {
        if (percent === undefined && message === undefined) return;
        const update = omitUndefined({ percent, message });
        onProgress?.(update);
        this.#notify("onProgress", () => callbacks.onProgress?.({ ...update, ...call }));
      },
      // A tool's log goes to the toolset's own log already.
      log() {},
    };
  }
}

/** Throws if the toolset is closed, or if HTTP would refuse its caller for having no user. */
export function checkUsable({ isDisconnected, runtime, principal }: Caller): void {
  if (isDisconnected) throw new SetupError("The toolset is closed. Make another with createToolset().");
  const { authenticate, auth = authenticate !== undefined } = runtime.catalog.app.config;
  if (auth && !principal.user)
    throw new SetupError('The app needs a user for everything. Pass "user" to createToolset(), or call as(user).');
}

/** Checks the options that an app has given to `what`. */
export function checkCallOptions(what: string, options: CallOptions): void {
  checkFields(what, options, callRules);
}

/** Answers the calls of one turn side by side. Each gets one result, in the order of the calls. */
export function callAll<Call, Answered>(
  tools: ModelTools,
  calls: readonly Call[],
  options: CallOptions,
  read: (call: Call) => { readonly id: string | undefined; readonly name: string; readonly input: unknown },
  write: (call: Call, outcome: ToolOutcome) => Answered,
): Promise<Answered[]> {
  checkCallOptions("answer()", options);
  return Promise.all(
    calls.map(async (call) => {
      const { id, name, input } = read(call);
      return write(call, await tools.call(name, input, { ...options, callId: id }));
    }),
  );
}

/** Throws if an app has passed `answer()` something other than the list that it `expects`, such as the whole response. */
export function checkList(given: unknown, expects: string): void {
  if (!Array.isArray(given)) throw new SetupError(`answer() takes a list: ${expects}.`);
}

/** Names the cause when a call has failed because nobody could be asked. */
function withAskHint(outcome: ToolOutcome): ToolOutcome {
  const { error, result } = outcome;
  if (!(error instanceof ToolError) || error.reason !== "unsupported") return outcome;
  // The model can pass a link on by itself.
  if (error instanceof LinkRequired || error instanceof ConsentRequired) return outcome;
  if (error instanceof MissingCapability && error.capability !== "elicitation") return outcome;
  const hint = { type: "text", text: 'The toolset was made without an "ask" function.' } as const;
  return { ...outcome, result: { ...result, content: [...result.content, hint] } };
}
