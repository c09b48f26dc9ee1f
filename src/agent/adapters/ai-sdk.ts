import { subscribe } from "node:diagnostics_channel";
import type { ContentBlock, ToolResult } from "../../core/content.ts";
import type { Progress } from "../../core/context.ts";
import { getOwn, isRecord, omitUndefined } from "../../core/json.ts";
import { isIntegerText, mapNumerals } from "../../core/numerals.ts";
import type { Target } from "../../core/target.ts";
import type { FrameworkApprovals, ModelCall } from "../approval.ts";
import { IMAGES_AND_PDF, isAllText, joinText, toModelParts, type MediaOptions } from "../model-content.ts";
import type { Declaration, ModelTools } from "../model-tools.ts";

/** The options that `aiSdk()` takes. */
export interface AiSdkOptions extends MediaOptions {
  /** The dialect of the schemas. The default is the app's `target`, or else `portable`. */
  readonly target?: Target;
}

/** What a tool gives the AI SDK: progress in each preliminary result, and then the result. It is plain JSON. */
export interface AiSdkOutput {
  /** A progress update. An output that has this has nothing else. */
  progress?: Progress;
  /** The content that the model reads. */
  content?: ContentBlock[];
  /** The result as data, for the app. An integer above 2^53 is a string of its digits. */
  structuredContent?: unknown;
  /** Whether the call failed. */
  isError?: boolean;
}

/** What the AI SDK passes to a tool's functions. */
interface CallContext {
  readonly toolCallId: string;
  readonly messages: readonly unknown[];
  readonly abortSignal?: AbortSignal | undefined;
}

type ModelOutput =
  | { type: "text" | "error-text"; value: string }
  | {
      type: "content";
      value: (
        | { type: "text"; text: string }
        | { type: "file"; mediaType: string; data: { type: "data"; data: string } }
      )[];
    };

/** A tool in the form that the AI SDK takes. */
export interface AiSdkTool {
  description: string;
  /** It is the SDK's own kind of schema. The type of that has a private symbol, so a Standard Schema stands in for it here. */
  inputSchema: {
    readonly "~standard": {
      readonly version: 1;
      readonly vendor: string;
      readonly validate: (value: unknown) => { readonly value: unknown };
    };
  };
  strict: boolean;
  onInputAvailable?: (options: CallContext & { readonly input: unknown }) => Promise<void>;
  needsApproval?: (input: unknown, options: CallContext) => Promise<boolean>;
  execute: (input: unknown, options: CallContext) => AsyncIterable<AiSdkOutput>;
  toModelOutput: (options: { readonly output: AiSdkOutput }) => ModelOutput;
}

/** A value for the AI SDK's `toolApproval` option. `reason` is the question for the user. */
export type AiSdkApproval = Record<
  string,
  (input: unknown, options: CallContext) => Promise<{ type: "user-approval"; reason: string } | "not-applicable">
>;

/** How many progress updates wait for a slow reader. Older ones are dropped. */
const MAX_QUEUED_UPDATES = 100;

/** The start events of the SDK's tracing channel, `ai:telemetry`. */
const RUN_START_CHANNEL = "tracing:ai:telemetry:start";
/** Where a tool that may need an approval keeps those of its user. An app's copy of the tool has them too. */
const APPROVALS = Symbol("approvals");

let isWatching = false;

export function toAiSdkTools(tools: ModelTools, { media = true }: AiSdkOptions): Record<string, AiSdkTool> {
  const toTool = ({ name, description, parameters }: Declaration): AiSdkTool => ({
    description,
    // The SDK passes this kind of schema on unchanged, and leaves validation to us, so that near misses can be repaired.
    inputSchema: { [Symbol.for("vercel.ai.schema")]: true, jsonSchema: parameters, validate: undefined } as never,
    strict: tools.isStrict,
    ...(tools.approvals.mayAsk(name) && approvalMembers(tools.approvals, name)),
    execute: (input, context) => execute(tools, { id: context.toolCallId, name, input }, context),
    toModelOutput: ({ output }) => toModelOutput(output, media ? IMAGES_AND_PDF : []),
  });
  return Object.fromEntries(tools.declarations().map((declaration) => [declaration.name, toTool(declaration)]));
}

function approvalMembers(approvals: FrameworkApprovals, name: string): Partial<AiSdkTool> {
  watchRuns();
  return {
    [APPROVALS]: approvals,
    // The SDK calls this only for a new call, whereas it calls `needsApproval` for one in a history too.
    onInputAvailable: ({ toolCallId, input }) => approvals.open({ id: toolCallId, name, input }),
    needsApproval: async (input, { toolCallId }) =>
      (await approvals.question({ id: toolCallId, name, input })) !== undefined,
  } as Partial<AiSdkTool>;
}

/** The SDK calls no function of a tool for a denial. But it publishes the messages and tools of each run that starts. */
function watchRuns(): void {
  if (isWatching) return;
  isWatching = true;
  subscribe(RUN_START_CHANNEL, (message) => {
    const { type, event } = message as { type?: string; event?: { messages?: unknown; tools?: unknown } };
    const isRun = type === "generateText" || type === "streamText";
    if (!isRun || !Array.isArray(event?.messages) || !isRecord(event.tools)) return;
    const tools = Object.values(event.tools) as ({ [APPROVALS]?: FrameworkApprovals } | undefined)[];
    for (const approvals of new Set(tools.map((tool) => tool?.[APPROVALS]))) {
      if (approvals) void recordAiSdkDenials(approvals, event.messages);
    }
  });
}

export function toAiSdkApproval(tools: ModelTools): AiSdkApproval {
  const approval: AiSdkApproval = {};
  for (const { name } of tools.declarations().filter((tool) => tools.approvals.mayAsk(tool.name))) {
    approval[name] = async (input, { toolCallId }) => {
      const reason = await tools.approvals.question({ id: toolCallId, name, input });
      return reason === undefined ? "not-applicable" : { type: "user-approval", reason };
    };
  }
  return approval;
}

/** Records the denials that the model has not read yet. An older one may share its call's id with a new request. */
export async function recordAiSdkDenials(approvals: FrameworkApprovals, messages: readonly unknown[]): Promise<void> {
  const lastTurn = messages.findLastIndex((message) => getOwn(message, "role") === "assistant");
  const denials = messages
    .slice(lastTurn + 1)
    .flatMap((message) => partsOf(message, "tool"))
    .filter((part) => part["type"] === "tool-approval-response" && part["approved"] === false);
  if (denials.length === 0) return;
  const approvalIds = new Set(denials.map((part) => part["approvalId"]));
  const turn = partsOf(messages[lastTurn], "assistant");
  const requests = turn.filter((part) => approvalIds.has(part["approvalId"]));
  const callIds = new Set(requests.map((part) => part["toolCallId"]));
  const calls = turn.filter((part) => callIds.has(part["toolCallId"]));
  await approvals.recordDenials(({ callId, name }) =>
    calls.some((part) => part["toolCallId"] === callId && part["toolName"] === name),
  );
}

/** Yields the call's progress, and its result last, since the SDK ignores what a generator returns. */
async function* execute(tools: ModelTools, call: ModelCall, context: CallContext): AsyncGenerator<AiSdkOutput> {
  const updates: Progress[] = [];
  let wake: (() => void) | undefined;
  let hasEnded = false;
  const outcome = tools.call(call.name, call.input, {
    callId: call.id,
    signal: context.abortSignal,
    takeApproval: tools.approvals.taker(call, isApproved(context)),
    onProgress(update) {
      updates.push(update);
      if (updates.length > MAX_QUEUED_UPDATES) updates.shift();
      wake?.();
    },
  });
  const end = (): void => {
    hasEnded = true;
    wake?.();
  };
  outcome.then(end, end);

  while (!hasEnded || updates.length > 0) {
    if (updates.length > 0) yield { progress: updates.shift()! };
    else await new Promise<void>((resolve) => (wake = resolve));
  }
  yield toOutput((await outcome).result);
}

/** `_meta` is left out, since an app that converts its stored messages without the tools would send it to the model. */
function toOutput({ content, structuredContent, isError = false }: ToolResult): AiSdkOutput {
  const json: unknown = JSON.parse(JSON.stringify(omitUndefined({ content, structuredContent, isError })));
  return mapNumerals(json, (digits) => (isIntegerText(digits) ? digits : Number(digits))) as AiSdkOutput;
}

function toModelOutput(output: AiSdkOutput, accepted: readonly string[]): ModelOutput {
  // A chat that was stopped in mid-call is stored with its last progress update.
  if (!Array.isArray(output?.content)) return { type: "error-text", value: "The call ended without a result." };
  const result = { content: output.content };
  if (output.isError) return { type: "error-text", value: joinText(toModelParts(result, [])) };
  const parts = toModelParts(result, accepted);
  if (isAllText(parts)) return { type: "text", value: joinText(parts) };
  return {
    type: "content",
    value: parts.map((part) =>
      part.type === "text" ? part : { type: "file", mediaType: part.mimeType, data: { type: "data", data: part.data } },
    ),
  };
}

/** Whether the history ends with a person's approval of the call. */
function isApproved({ messages, toolCallId }: CallContext): boolean {
  const requestIds = messages
    .flatMap((message) => partsOf(message, "assistant"))
    .filter((part) => part["type"] === "tool-approval-request" && part["toolCallId"] === toolCallId)
    .filter((part) => !part["isAutomatic"])
    .map((part) => part["approvalId"]);
  const last = partsOf(messages.at(-1), "tool");
  // Some providers use an id again, and then the approval was for the earlier call, which has its result.
  if (last.some((part) => part["type"] === "tool-result" && part["toolCallId"] === toolCallId)) return false;
  return last.some(
    (part) =>
      part["type"] === "tool-approval-response" && part["approved"] === true && requestIds.includes(part["approvalId"]),
  );
}

function partsOf(message: unknown, role: string): Record<string, unknown>[] {
  const content = getOwn(message, "content");
  return getOwn(message, "role") === role && Array.isArray(content) ? content.filter(isRecord) : [];
}
