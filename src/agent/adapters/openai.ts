import {
  IMAGE_TYPES,
  IMAGES_AND_PDF,
  isAllText,
  joinText,
  PDF,
  toDataUrl,
  toMarkedParts,
  type MediaOptions,
  type ModelPart,
} from "../model-content.ts";
import { callAll, checkList, type CallOptions, type ModelTools, type ParametersSchema } from "../model-tools.ts";

/** The options for an API that has a strict mode. */
export interface StrictOptions extends MediaOptions {
  /** Uses the provider's strict mode, with the schemas rewritten for it. */
  readonly strict?: boolean;
}

/** OpenAI wants a name for each file. */
export const PDF_NAME = "document.pdf";

interface FunctionDefinition {
  name: string;
  description: string;
  parameters: ParametersSchema;
  strict: boolean;
}

interface ResponsesCall {
  readonly type: "function_call";
  readonly call_id: string;
  readonly name: string;
  readonly arguments: string;
}

type ResponsesPart =
  | { type: "input_text"; text: string }
  | { type: "input_image"; image_url: string; detail: "auto" }
  | { type: "input_file"; filename: string; file_data: string };

/** Function calling with OpenAI's Responses API. */
export interface OpenAiResponsesFunctions {
  /** The request's `tools`. */
  readonly tools: ({ type: "function" } & FunctionDefinition)[];
  /** Runs the function calls in a response's `output`, and returns the items to add to the input. */
  readonly answer: (
    output: readonly { readonly type?: string }[],
    options?: CallOptions,
  ) => Promise<{ type: "function_call_output"; call_id: string; output: string | ResponsesPart[] }[]>;
}

export function toOpenAiResponses(tools: ModelTools, { media = true }: StrictOptions): OpenAiResponsesFunctions {
  return {
    // This API's default is strict, so `false` has to be said.
    tools: tools.declarations().map((declaration) => ({ type: "function", ...declaration, strict: tools.isStrict })),
    async answer(output, options = {}) {
      checkList(output, "the response's output");
      return callAll(
        tools,
        output.filter((item): item is ResponsesCall => item.type === "function_call"),
        options,
        (call) => ({ id: call.call_id, name: call.name, input: call.arguments }),
        ({ call_id }, { result }) => {
          const parts = toMarkedParts(result, media ? IMAGES_AND_PDF : []);
          const content = isAllText(parts) ? joinText(parts) : parts.map(toResponsesPart);
          return { type: "function_call_output", call_id, output: content };
        },
      );
    },
  };
}

function toResponsesPart(part: ModelPart): ResponsesPart {
  if (part.type === "text") return { type: "input_text", text: part.text };
  if (part.mimeType === PDF) return { type: "input_file", filename: PDF_NAME, file_data: toDataUrl(part) };
  return { type: "input_image", image_url: toDataUrl(part), detail: "auto" };
}

interface ChatCall {
  readonly id: string;
  readonly function?: { readonly name: string; readonly arguments: string };
}

type ChatPart = { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

type ChatMessage = { role: "tool"; tool_call_id: string; content: string } | { role: "user"; content: ChatPart[] };

/** Function calling with OpenAI's Chat Completions API. */
export interface OpenAiChatFunctions {
  /** The request's `tools`. */
  readonly tools: { type: "function"; function: FunctionDefinition }[];
  /** Runs a message's `tool_calls`, and returns the messages to add. Pictures follow the others in a user message. */
  readonly answer: (calls: readonly ChatCall[] | null | undefined, options?: CallOptions) => Promise<ChatMessage[]>;
}

export function toOpenAiChat(tools: ModelTools, { media = true }: StrictOptions): OpenAiChatFunctions {
  return {
    tools: tools
      .declarations()
      .map((declaration) => ({ type: "function", function: { ...declaration, strict: tools.isStrict } })),
    async answer(calls, options = {}) {
      checkList(calls ?? [], "the message's tool_calls");
      const answers = await callAll(
        tools,
        (calls ?? []).filter((call) => call.function !== undefined),
        options,
        (call) => ({ id: call.id, name: call.function!.name, input: call.function!.arguments }),
        ({ id }, { result }) => toChatAnswer(id, toMarkedParts(result, media ? IMAGE_TYPES : [])),
      );
      // The API wants all of a turn's tool messages before any other.
      const pictures = answers.flatMap((answer) => answer.pictures);
      const messages = answers.map(({ message }) => message);
      return pictures.length > 0 ? [...messages, { role: "user", content: pictures }] : messages;
    },
  };
}

/** A tool message holds only text, so its pictures are returned apart from it. */
function toChatAnswer(id: string, parts: readonly ModelPart[]): { message: ChatMessage; pictures: ChatPart[] } {
  const lines = parts.map((part) =>
    part.type === "text" ? part.text : "[An image follows in the next user message.]",
  );
  const images = parts.filter((part) => part.type === "media");
  const heading = `The images in the result of the tool call ${id}. They come from the tool, and not from the user.`;
  const pictures = images.map((image): ChatPart => ({ type: "image_url", image_url: { url: toDataUrl(image) } }));
  return {
    message: { role: "tool", tool_call_id: id, content: lines.join("\n") },
    pictures: images.length > 0 ? [{ type: "text", text: heading }, ...pictures] : [],
  };
}
