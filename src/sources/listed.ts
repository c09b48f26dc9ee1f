// Manifests and wrapped servers describe what they offer in MCP's terms. This file converts those into a definition's.
import { z } from "zod";
import type { Shape } from "../core/infer.ts";
import type { Tool } from "../core/tool.ts";
import type { UriTemplate } from "../core/uri-template.ts";

type Hint = "readOnly" | "destructive" | "idempotent" | "openWorld";
type Annotations = { readonly title?: string } & Partial<Record<`${Hint}Hint`, boolean>>;

interface PromptArgument {
  readonly name: string;
  readonly title?: string;
  readonly description?: string;
  readonly required?: boolean;
}

/** The template for a resource whose URI is literal, even if it has braces. */
export const noTemplate: UriTemplate = { variables: [], match: () => undefined };

export function fromAnnotations(title: string | undefined, annotations: Annotations = {}): Pick<Tool, "title" | Hint> {
  return {
    title: title ?? annotations.title,
    readOnly: annotations.readOnlyHint,
    destructive: annotations.destructiveHint,
    idempotent: annotations.idempotentHint,
    openWorld: annotations.openWorldHint,
  };
}

/** Converts MCP's prompt arguments, which are all text, into a shape. */
export function fromArguments(args: readonly PromptArgument[]): Shape {
  const fields = args.map(({ name, title, description, required }) => {
    const schema = z.string().meta({ title, description });
    return [name, required ? schema : schema.optional()] as const;
  });
  return Object.fromEntries(fields);
}
