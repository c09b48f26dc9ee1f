import { brand } from "../../core/brand.ts";
import type { Content, ContentBlock } from "../../core/content.ts";
import { callerOf, type Context, type SampleRequest } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, type JsonSchema } from "../../core/json.ts";

export interface ClientRequest {
  readonly method: string;
  readonly params?: unknown;
}

export function asContent(block: ContentBlock): Content {
  return { ...block, [brand]: "content" };
}

/** Passes an elicitation, sampling or roots request to our own caller, and returns the answer in MCP's shape. */
export async function relayClientRequest(
  key: string,
  { method, params }: ClientRequest,
  ctx: Context,
): Promise<object> {
  if (method === "roots/list") return { roots: await ctx.roots() };
  if (method === "sampling/createMessage") return relaySample(params as WireSampleRequest, ctx);
  const form = getOwn(params, "requestedSchema");
  if (form === undefined)
    throw new ToolError(`The server's request (${method}) is of a kind that cannot be passed on.`);
  try {
    return { action: "accept", content: await ctx.input(key, String(getOwn(params, "message")), form as JsonSchema) };
  } catch (error) {
    if (!(error instanceof ToolError) || (error.reason !== "declined" && error.reason !== "cancelled")) throw error;
    return { action: error.reason === "declined" ? "decline" : "cancel" };
  }
}

interface WireSampleRequest extends Omit<SampleRequest, "messages"> {
  messages: { role: "user" | "assistant"; content: ContentBlock | ContentBlock[] }[];
}

async function relaySample(request: WireSampleRequest, ctx: Context): Promise<object> {
  const { systemPrompt, maxTokens, temperature, stopSequences, modelPreferences } = request;
  const messages = request.messages.flatMap(({ role, content }) =>
    [content].flat().map((block) => ({ role, content: asContent(block) })),
  );
  const { content, model, stopReason } = await ctx.sample({
    messages,
    systemPrompt,
    maxTokens,
    temperature,
    stopSequences,
    modelPreferences,
  });
  return { role: "assistant", content: content.length === 1 ? content[0] : content, model, stopReason };
}

/** How long a server is assumed to keep working on a cancelled call. It never says when it has stopped. */
const ABANDONED_CALL_MS = 60_000;

/**
 * Finds the call for a message that names none. One caller must never see what was meant for another, so wherever
 * there is doubt there is no answer.
 */
export class Attribution {
  /** The calls in flight, each with its caller. */
  readonly #calls = new Map<Context, unknown>();
  /** The last two callers to abandon a call. Two are enough to tell whether anyone but the next caller did. */
  #abandoned: { caller: unknown; until: number }[] = [];
  #firstCaller: unknown;
  #isShared = false;

  begin(ctx: Context): void {
    const caller = callerOf(ctx) ?? Symbol("anonymous");
    this.#calls.set(ctx, caller);
    this.#firstCaller ??= caller;
    this.#isShared ||= this.#firstCaller !== caller;
  }

  end(ctx: Context): void {
    const caller = this.#calls.get(ctx);
    this.#calls.delete(ctx);
    if (!ctx.signal.aborted) return;
    const others = this.#abandoned.filter((other) => other.caller !== caller);
    this.#abandoned = [...others.slice(-1), { caller, until: performance.now() + ABANDONED_CALL_MS }];
  }

  /** Returns the call that a request belongs to, if the server can be working for only one caller. */
  forQuestion(): Context | undefined {
    const lingering = this.#abandoned.filter(({ until }) => until > performance.now()).map(({ caller }) => caller);
    return new Set([...this.#calls.values(), ...lingering]).size === 1 ? this.#latest : undefined;
  }

  /** Returns the call that a log belongs to. It may be about any past call, so there must have been only one caller. */
  forLog(): Context | undefined {
    return this.#isShared ? undefined : this.#latest;
  }

  get #latest(): Context | undefined {
    return [...this.#calls.keys()].at(-1);
  }
}
