import { hasInexactNumber } from "../../core/numerals.ts";
import { parseJson } from "../../schema/values.ts";
import { IMAGES_AND_PDF, isAllText, joinText, PDF, toDataUrl, toMarkedParts } from "../model-content.ts";
import type { ModelTools } from "../model-tools.ts";
import { PDF_NAME, type StrictOptions } from "./openai.ts";

/** The part of the SDK's `RunContext` that a tool needs. */
interface RunContext {
  isToolApproved(approval: { toolName: string; callId: string }): boolean | undefined;
  toJSON(): { approvals: Record<string, { rejected: boolean | string[] }> };
}

type OutputPart =
  | { type: "text"; text: string }
  | { type: "image"; image: string }
  | { type: "file"; file: { data: string; mediaType: string; filename: string } };

/** A tool in the form that the OpenAI Agents SDK takes. */
export interface OpenAiAgentsTool {
  type: "function";
  name: string;
  description: string;
  /** The SDK's type demands these keywords, though it sends any JSON Schema as it is. */
  parameters: { type: "object"; properties: Record<string, object>; required: string[]; additionalProperties: false };
  strict: boolean;
  isEnabled: (context: RunContext) => Promise<boolean>;
  needsApproval: (context: RunContext, input: unknown, callId?: string) => Promise<boolean>;
  invoke: (
    context: RunContext,
    input: string,
    details?: { toolCall?: { callId: string }; signal?: AbortSignal },
  ) => Promise<string | OutputPart[]>;
}

export function toOpenAiAgentsTools(tools: ModelTools, { media = true }: StrictOptions): OpenAiAgentsTool[] {
  const { approvals } = tools;
  return tools.declarations().map(({ name, description, parameters }) => ({
    type: "function",
    name,
    description,
    parameters: parameters as OpenAiAgentsTool["parameters"],
    strict: tools.isStrict,

    // The SDK tells a tool nothing of a rejection, but it calls this before the model's next turn.
    async isEnabled(context) {
      if (approvals.mayAsk(name) && hasRejection(context, name))
        await approvals.recordDenials(
          (call) => call.name === name && context.isToolApproved({ toolName: name, callId: call.callId }) === false,
        );
      return true;
    },

    async needsApproval(context, input, callId = "") {
      // The SDK has rounded such a number here, so an approval could not be tied to its digits. `ask` is asked instead.
      if (hasInexactNumber(input)) return false;
      const call = { id: callId, name, input };
      if ((await approvals.question(call)) === undefined) return false;
      // The SDK may ask again about a call that is approved. That one is not new, and must not get a new request.
      if (context.isToolApproved({ toolName: name, callId }) === undefined) await approvals.open(call);
      return true;
    },

    async invoke(context, input, { toolCall, signal } = {}) {
      const callId = toolCall?.callId ?? "";
      const isApproved = context.isToolApproved({ toolName: name, callId }) === true;
      const takeApproval = approvals.taker({ id: callId, name, input: parseJson(input) }, isApproved);
      const { result } = await tools.call(name, input, { callId, signal, takeApproval });
      const parts = toMarkedParts(result, media ? IMAGES_AND_PDF : []);
      if (isAllText(parts)) return joinText(parts);
      return parts.map((part): OutputPart => {
        if (part.type === "text") return part;
        if (part.mimeType !== PDF) return { type: "image", image: toDataUrl(part) };
        return { type: "file", file: { data: part.data, mediaType: PDF, filename: PDF_NAME } };
      });
    },
  }));
}

function hasRejection(context: RunContext, name: string): boolean {
  const rejected = context.toJSON().approvals[name]?.rejected;
  return Array.isArray(rejected) ? rejected.length > 0 : rejected === true;
}
