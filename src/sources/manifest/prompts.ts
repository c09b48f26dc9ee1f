import { z } from "zod";
import { brand } from "../../core/brand.ts";
import { embed, type Content } from "../../core/content.ts";
import type { Prompt } from "../../core/prompt.ts";
import { fill, placeOfFilled, type Values } from "./placeholders.ts";
import type { Reader } from "./reader.ts";
import { tellCaller } from "./resources.ts";
import type { ManifestPrompt } from "./schema.ts";

type Block = NonNullable<ManifestPrompt["messages"]>[number]["content"];

export function toPrompt(declared: ManifestPrompt, folder: string | undefined, reader: Reader): Prompt {
  const { name, title, description, args, messages } = declared;

  const toContent = async (block: Block, values: Values, signal: AbortSignal): Promise<string | Content> => {
    if (block.type === "text") return fill(block.text, values);
    const { uri, text, mimeType } = block.resource;
    const contents =
      text === undefined ? await reader.contents(placeOfFilled(uri, values, folder), signal) : fill(text, values);
    const resource = { uri: fill(uri, values), ...(mimeType !== undefined && { mimeType }) };
    return embed(typeof contents === "string" ? { ...resource, text: contents } : { ...resource, blob: contents });
  };

  const shape = args.map((arg) => {
    const schema = z.string().meta({ description: arg.description });
    return [arg.name, arg.required ? schema : schema.optional()] as const;
  });

  return {
    name,
    title,
    description,
    args: Object.fromEntries(shape),
    execute(given, { signal }) {
      const values = given as Values;
      if (!messages) return summary(declared, values);
      const turns = messages.map(async ({ role, content }) => ({
        role,
        content: await toContent(content, values, signal),
      }));
      return Promise.all(turns).catch(tellCaller);
    },
    [brand]: "prompt",
  };
}

/** What a prompt with no messages says. */
function summary({ description, args }: ManifestPrompt, values: Values): string {
  if (args.length === 0) return description;
  const lines = args.flatMap(({ name }) => (Object.hasOwn(values, name) ? `- ${name}: ${values[name]}` : []));
  return [description, "", "Arguments:", ...lines].join("\n");
}
