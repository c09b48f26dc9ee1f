import { joinText, PDF, toModelParts, type MediaOptions } from "../model-content.ts";
import { callAll, checkList, type CallOptions, type ModelTools, type ParametersSchema } from "../model-tools.ts";

interface FunctionCall {
  readonly id?: string | undefined;
  readonly name?: string | undefined;
  readonly args?: Record<string, unknown> | undefined;
}

interface FunctionResponse {
  id?: string;
  name: string;
  response: { output: string } | { error: string };
  parts?: { inlineData: { mimeType: string; data: string } }[];
}

/** Function calling with the Gemini API. */
export interface GeminiFunctions {
  /** The `tools` of the request's `config`. */
  readonly tools: {
    functionDeclarations: { name: string; description: string; parametersJsonSchema: ParametersSchema }[];
  }[];
  /** Runs a response's `functionCalls`, and returns the parts of the next user turn. */
  readonly answer: (
    calls: readonly FunctionCall[] | undefined,
    options?: CallOptions,
  ) => Promise<{ functionResponse: FunctionResponse }[]>;
}

const MEDIA_TYPES = ["image/png", "image/jpeg", "image/webp", PDF];

export function toGemini(tools: ModelTools, { media = true }: MediaOptions): GeminiFunctions {
  const functionDeclarations = tools
    .declarations()
    .map(({ name, description, parameters }) => ({ name, description, parametersJsonSchema: parameters }));
  return {
    tools: functionDeclarations.length > 0 ? [{ functionDeclarations }] : [],
    async answer(calls = [], options = {}) {
      checkList(calls, "the response's functionCalls");
      return callAll(
        tools,
        calls,
        options,
        ({ id, name = "", args }) => ({ id, name, input: args }),
        ({ id, name = "" }, { result }) => {
          const parts = toModelParts(result, media ? MEDIA_TYPES : []);
          const text = joinText(parts);
          const inline = parts.filter((part) => part.type === "media");
          const functionResponse: FunctionResponse = {
            ...(id !== undefined && { id }),
            name,
            response: result.isError ? { error: text } : { output: text },
            ...(inline.length > 0 && {
              parts: inline.map(({ mimeType, data }) => ({ inlineData: { mimeType, data } })),
            }),
          };
          return { functionResponse };
        },
      );
    },
  };
}
