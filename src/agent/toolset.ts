import type { ConsentApi } from "../core/consent-api.ts";
import type { Client } from "../core/context.ts";
import { SetupError } from "../core/errors.ts";
import { checkFields, is, type FieldRule } from "../core/fields.ts";
import { getOwn, omitUndefined } from "../core/json.ts";
import { targets, type Target } from "../core/target.ts";
import { givenAccounts } from "../features/accounts/given.ts";
import type { ToolListing } from "../runtime/catalog/entries.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { toOptions } from "../server/runtime.ts";
import {
  recordAiSdkDenials,
  toAiSdkApproval,
  toAiSdkTools,
  type AiSdkApproval,
  type AiSdkOptions,
  type AiSdkTool,
} from "./adapters/ai-sdk.ts";
import { toAnthropic, type AnthropicFunctions } from "./adapters/anthropic.ts";
import { toGemini, type GeminiFunctions } from "./adapters/gemini.ts";
import { toOpenAiAgentsTools, type OpenAiAgentsTool } from "./adapters/openai-agents.ts";
import {
  toOpenAiChat,
  toOpenAiResponses,
  type OpenAiChatFunctions,
  type OpenAiResponsesFunctions,
  type StrictOptions,
} from "./adapters/openai.ts";
import { Caller, toToolsetResult, USER, type AnyUser, type ToolsetResult } from "./caller.ts";
import { download } from "./download.ts";
import type { MediaOptions } from "./model-content.ts";
import { checkCallOptions, checkUsable, ModelTools, type Callbacks, type CallOptions } from "./model-tools.ts";
import { overTheWire } from "./request.ts";
import { leaseRuntime, type SharedOptions } from "./shared-runtime.ts";

/** The options that `createToolset()` takes. */
export interface ToolsetOptions extends SharedOptions, Callbacks {
  /** The user on whose behalf the model calls. Without one the caller is anonymous, and never the app's `localUser`. */
  user?: AnyUser | null | undefined;
}

/** One user's tools, for an agent in this process. Every member may be destructured. */
export interface Toolset {
  /** The instructions of the app and its sources, which belong in the model's system prompt. */
  readonly instructions: string | undefined;
  /** Lists the tools that the user may call, as an MCP client gets them. Those for views alone are left out. */
  readonly list: () => Promise<ToolListing[]>;
  /** Calls a tool with an object of arguments, or its JSON text. A call that fails or is refused resolves with `isError`. */
  readonly call: (
    name: string,
    args?: Record<string, unknown> | string,
    options?: CallOptions,
  ) => Promise<ToolsetResult>;
  /** Returns a toolset for another user, which loads nothing and need not be closed. It has only the callbacks given here. */
  readonly as: (user: AnyUser | null | undefined, callbacks?: Callbacks) => Toolset;
  /** Returns the `tools` for the Vercel AI SDK. */
  readonly aiSdk: (options?: AiSdkOptions) => Record<string, AiSdkTool>;
  /** Returns the `toolApproval` for the Vercel AI SDK. Give it the same options as `aiSdk()`. */
  readonly aiSdkApproval: (options?: AiSdkOptions) => AiSdkApproval;
  /** Audits the denials in the Vercel AI SDK's `messages`, and makes them final. A run that traces its inputs does that itself. */
  readonly recordDenials: (messages: readonly { readonly role: string; readonly content: unknown }[]) => Promise<void>;
  /** Returns the `tools` for an agent of the OpenAI Agents SDK. */
  readonly openaiAgents: (options?: StrictOptions) => OpenAiAgentsTool[];
  /** Returns the declarations for OpenAI's Responses API, and the function that answers its calls. */
  readonly openaiResponses: (options?: StrictOptions) => OpenAiResponsesFunctions;
  /** Returns the declarations for OpenAI's Chat Completions API, and the function that answers its calls. */
  readonly openaiChat: (options?: StrictOptions) => OpenAiChatFunctions;
  /** Returns the declarations for Anthropic's Messages API, and the function that answers its calls. */
  readonly anthropic: (options?: StrictOptions) => AnthropicFunctions;
  /** Returns the declarations for the Gemini API, and the function that answers its calls. */
  readonly gemini: (options?: MediaOptions) => GeminiFunctions;
  /** Returns the download of a `file()`, or of the rest of a truncated text. Its status is 404 unless that is this user's. */
  readonly download: (uri: string) => Promise<Response>;
  /** Grants, revokes and checks standing consent. Each method acts for this toolset's user by default. */
  readonly consent: ConsentApi;
  /** Cancels this toolset's calls. The sources and services are closed with the last toolset that `createToolset()` gave. */
  readonly close: () => Promise<void>;
}

const callbackRules: Record<keyof Callbacks, FieldRule> = {
  ask: is.function,
  sample: is.function,
  onProgress: is.function,
  onResult: is.function,
};
const mediaRules = { media: is.boolean };
const strictRules = { ...mediaRules, strict: is.boolean };
const aiSdkRules = { ...mediaRules, target: is.oneOf(targets) };

/**
 * Loads a project, or any other source, for an agent in this process. Its calls take the same path as an HTTP client's,
 * with the same access rules, limits, consent, masked errors and audit log.
 *
 * @example
 * ```ts
 * const shop = await createToolset("./shop");
 *
 * // For each request:
 * const { text } = await generateText({ model, prompt, tools: shop.as(user).aiSdk(), stopWhen: isStepCount(10) });
 * ```
 */
export async function createToolset(source: string | URL | ToolsetOptions = "."): Promise<Toolset> {
  const rules = { ...callbackRules, user: USER, accounts: givenAccounts, readResource: is.boolean, worker: is.boolean };
  const { user, ask, sample, onProgress, onResult, ...shared } = toOptions("createToolset()", source, rules);
  const lease = await leaseRuntime(shared);
  const toolset = toolsetFor(lease.runtime, user, { ask, sample, onProgress, onResult });
  let closing: Promise<void> | undefined;
  return {
    ...toolset,
    close() {
      closing ??= toolset.close().then(() => lease.release());
      return closing;
    },
  };
}

function toolsetFor(
  runtime: Runtime,
  user: AnyUser | null | undefined,
  callbacks: Callbacks,
  parent?: Caller,
): Toolset {
  const principal = { remote: true, via: "agent", user: user ?? undefined } as const;
  const caller = new Caller(runtime, principal, clientWith(callbacks), parent);

  const toolsFor = (target?: Target): ModelTools => new ModelTools(caller, target, callbacks);
  function providerTools(what: string, provider: "openai" | "anthropic", options: StrictOptions): ModelTools {
    checkFields(what, options, strictRules);
    return toolsFor(options.strict ? `${provider}-strict` : provider);
  }

  return {
    instructions: runtime.catalog.instructions,
    list: async () => overTheWire(toolsFor().listings()),
    async call(name, args, options = {}) {
      checkCallOptions("call()", options);
      return toToolsetResult(await toolsFor().call(name, args, options));
    },
    as(other, own = {}) {
      checkFields("as()", { user: other }, { user: USER });
      checkFields("as()", own, callbackRules);
      return toolsetFor(runtime, other, own, caller);
    },
    aiSdk(options = {}) {
      checkFields("aiSdk()", options, aiSdkRules);
      return toAiSdkTools(toolsFor(options.target), options);
    },
    aiSdkApproval(options = {}) {
      checkFields("aiSdkApproval()", options, aiSdkRules);
      return toAiSdkApproval(toolsFor(options.target));
    },
    async recordDenials(messages) {
      checkUsable(caller);
      // The messages of `useChat` have `parts`, and their denials would be missed without a word.
      if (!Array.isArray(messages) || messages.some((message) => getOwn(message, "content") === undefined))
        throw new SetupError("recordDenials() takes the model's messages, as convertToModelMessages() gives them.");
      await recordAiSdkDenials(toolsFor().approvals, messages);
    },
    openaiAgents: (options = {}) => toOpenAiAgentsTools(providerTools("openaiAgents()", "openai", options), options),
    openaiResponses: (options = {}) =>
      toOpenAiResponses(providerTools("openaiResponses()", "openai", options), options),
    openaiChat: (options = {}) => toOpenAiChat(providerTools("openaiChat()", "openai", options), options),
    anthropic: (options = {}) => toAnthropic(providerTools("anthropic()", "anthropic", options), options),
    gemini(options = {}) {
      checkFields("gemini()", options, mediaRules);
      return toGemini(toolsFor("gemini-json"), options);
    },
    async download(uri) {
      checkUsable(caller);
      return download(caller, uri);
    },
    consent: caller.consent,
    close: async () => caller.disconnect(),
  };
}

function clientWith({ ask, sample }: Callbacks): Client {
  const capabilities = omitUndefined({ elicitation: ask && { form: {}, url: {} }, sampling: sample && {} });
  return { name: "toolwright-agent", version: "0.0.0", capabilities };
}
