import { existsSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { brand } from "../../core/brand.ts";
import { embed, type Content } from "../../core/content.ts";
import { messageOf, SetupError, ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { Prompt } from "../../core/prompt.ts";
import type { Resource } from "../../core/resource.ts";
import { hasParentSegment } from "../../sandbox/net/rules.ts";
import { fromArguments } from "../listed.ts";
import { toFileOrUrl, type FileOrUrl } from "./file-or-url.ts";
import type { Reader } from "./reader.ts";
import type { ManifestPrompt, ManifestResource } from "./schema.ts";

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

/** Returns the locations, still with their placeholders, of the resources that prompts read and embed. */
export function embeddedLocations(prompts: readonly ManifestPrompt[]): string[] {
  return prompts
    .flatMap(({ messages = [] }) => messages)
    .map(({ content }) => content)
    .filter((content) => content.type === "resource")
    .filter(({ resource }) => resource.text === undefined)
    .map(({ resource }) => resource.uri);
}

function summary({ description, args }: ManifestPrompt, values: PromptArguments): string {
  if (args.length === 0) return description;
  const lines = args.filter(({ name }) => Object.hasOwn(values, name)).map(({ name }) => `- ${name}: ${values[name]}`);
  return [description, "", "Arguments:", ...lines].join("\n");
}

type PromptArguments = Readonly<Record<string, string>>;

const PLACEHOLDER = /\{\{(\w+)\}\}/g;

/** Fills in placeholders in one pass, so that a value is never read as one. Those without a value stay as written. */
export function fill(template: string, values: PromptArguments): string {
  return template.replace(PLACEHOLDER, (written, name: string) => (getOwn(values, name) as string) ?? written);
}

/**
 * Locates a prompt's resource. The arguments come from a caller, so they may choose only within the folder that the
 * manifest's own words lead to: `docs/{{page}}.md` stays in `docs`.
 */
function resolveFilled(template: string, values: PromptArguments, folder: string | undefined): FileOrUrl {
  const filled = fill(template, values);
  const target = toFileOrUrl(filled, folder);
  if (filled === template) return target;
  const fixed = template.slice(0, template.search(PLACEHOLDER));
  // The "x" stands for the rest of the name, of which `fixed` may hold a part.
  const isWithin =
    target instanceof URL
      ? isUrlWithin(target, fixed)
      : isPathWithin(target, dirname(String(toFileOrUrl(`${fixed}x`, folder))));
  if (isWithin) return target;
  throw new SetupError(`The arguments lead to ${filled}, which is hidden or outside the folder of ${template}.`);
}

/** Whether `url` stays in the folder of `fixed`. If the host is a placeholder too, only the network rules apply. */
function isUrlWithin(url: URL, fixed: string): boolean {
  if (hasParentSegment(url.pathname)) return false;
  return !/^https?:\/\/[^/]+\//i.test(fixed) || url.href.startsWith(new URL(".", fixed).href);
}

function isPathWithin(path: string, folder: string): boolean {
  // A name that starts with a dot is either ".." or a hidden file such as .env.
  const isPlain = (way: string): boolean => !isAbsolute(way) && !way.split(sep).some((name) => name.startsWith("."));
  if (!isPlain(relative(folder, path))) return false;
  return !existsSync(path) || isPlain(relative(realpathSync(folder), realpathSync(path)));
}

/** Creates a resource that reads its file or URL again for each request. */
export function toResource(declared: ManifestResource, folder: string | undefined, reader: Reader): Resource {
  const target = toFileOrUrl(declared.uri, folder);
  return {
    ...declared,
    uri: target instanceof URL ? declared.uri : pathToFileURL(target).href,
    execute: (_variables, { signal }) => reader.contents(target, signal).catch(throwAsToolError),
    [brand]: "resource",
  };
}

/** Shows the caller why a read failed. The reason is not a secret, and not a fault of the server. */
function throwAsToolError(cause: unknown): never {
  throw new ToolError(messageOf(cause), { cause });
}
