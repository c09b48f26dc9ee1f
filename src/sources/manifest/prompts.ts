import { brand } from "../../core/brand.ts";
import { embed, type Content } from "../../core/content.ts";
import type { Prompt } from "../../core/prompt.ts";
import { fromArguments } from "../listed.ts";
import { fill, resolveFilled, type PromptArguments } from "./placeholders.ts";
import type { Reader } from "./reader.ts";
import { throwAsToolError } from "./resources.ts";
import type { ManifestPrompt } from "./schema.ts";

type Block = NonNullable<ManifestPrompt["messages"]>[number]["content"];

export function toPrompt(declared: ManifestPrompt, folder: string | undefined, reader: Reader): Prompt {
  const { name, title, description, args, messages } = declared;

  const toContent = async (block: Block, values: PromptArguments, signal: AbortSignal): Promise<string | Content> => {
    if (block.type === "text") return fill(block.text, values);
    const { uri, text, mimeType } = block.resource;
    const contents =
      text === undefined ? await reader.contents(resolveFilled(uri, values, folder), signal) : fill(text, values);
    const resource = { uri: fill(uri, values), ...(mimeType !== undefined && { mimeType }) };
    return embed(typeof contents === "string" ? { ...resource, text: contents } : { ...resource, blob: contents });
  };

  return {
    name,
    title,
    description,
    args: fromArguments(args),
    execute(given, { signal }) {
      const values = given as PromptArguments;
      if (!messages) return summary(declared, values);
      const turns = messages.map(async ({ role, content }) => ({
        role,
        content: await toContent(content, values, signal),
      }));
      return Promise.all(turns).catch(throwAsToolError);
    },
    [brand]: "prompt",
  };
}

/** The locations, still with their placeholders, of the resources that prompts read and embed. */
export function embeddedLocations(prompts: readonly ManifestPrompt[]): string[] {
  return prompts
    .flatMap(({ messages = [] }) => messages)
    .flatMap(({ content }) =>
      content.type === "resource" && content.resource.text === undefined ? content.resource.uri : [],
    );
}

/** What a prompt with no messages says. */
function summary({ description, args }: ManifestPrompt, values: PromptArguments): string {
  if (args.length === 0) return description;
  const lines = args.flatMap(({ name }) => (Object.hasOwn(values, name) ? `- ${name}: ${values[name]}` : []));
  return [description, "", "Arguments:", ...lines].join("\n");
}
