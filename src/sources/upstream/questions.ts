import { brand } from "../../core/brand.ts";
import type { Content, ContentBlock } from "../../core/content.ts";
import type { Context, SampleRequest } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn, type JsonSchema } from "../../core/json.ts";

/** A request that an upstream server makes of its client. */
export interface ClientRequest {
  readonly method: string;
  readonly params?: unknown;
}

/** A block that came over the wire, as content. */
export function asContent(block: ContentBlock): Content {
  return { ...block, [brand]: "content" };
}

/** Puts an upstream's question to our own caller, and gives the answer in MCP's shape. */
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
