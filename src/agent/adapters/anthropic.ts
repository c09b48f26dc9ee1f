import { IMAGES_AND_PDF, PDF, toModelParts, type IMAGE_TYPES, type ModelPart } from "../model-content.ts";
import { callAll, checkList, type CallOptions, type ModelTools, type ParametersSchema } from "../model-tools.ts";
import type { StrictOptions } from "./openai.ts";

interface ToolUse {
  readonly type: "tool_use";
  readonly id: string;
  readonly name: string;
  readonly input: unknown;
}

type ImageType = (typeof IMAGE_TYPES)[number];

type ResultBlock =
  | { type: "text"; text: string }
  | { type: "image"; source: { type: "base64"; media_type: ImageType; data: string } }
  | { type: "document"; source: { type: "base64"; media_type: typeof PDF; data: string } };

/** Tool use with Anthropic's Messages API. */
export interface AnthropicFunctions {
  /** The request's `tools`. */
  readonly tools: { name: string; description: string; input_schema: ParametersSchema; strict?: true }[];
  /** Runs the `tool_use` blocks in a message's `content`, and returns the content of the next user message. */
  readonly answer: (
    content: readonly { readonly type: string }[],
    options?: CallOptions,
  ) => Promise<{ type: "tool_result"; tool_use_id: string; content: ResultBlock[]; is_error: boolean }[]>;
}

export function toAnthropic(tools: ModelTools, { media = true }: StrictOptions): AnthropicFunctions {
  return {
    tools: tools.declarations().map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: parameters,
      ...(tools.isStrict && { strict: true }),
    })),
    async answer(content, options = {}) {
      checkList(content, "the message's content");
      return callAll(
        tools,
        content.filter((block): block is ToolUse => block.type === "tool_use"),
        options,
        (call) => call,
        ({ id }, { result }) => ({
          type: "tool_result",
          tool_use_id: id,
          // The API takes only text in a failed result.
          content: toModelParts(result, media && !result.isError ? IMAGES_AND_PDF : []).map(toBlock),
          is_error: result.isError ?? false,
        }),
      );
    },
  };
}

function toBlock(part: ModelPart): ResultBlock {
  if (part.type === "text") return part;
  const { mimeType, data } = part;
  if (mimeType === PDF) return { type: "document", source: { type: "base64", media_type: PDF, data } };
  return { type: "image", source: { type: "base64", media_type: mimeType as ImageType, data } };
}
