// Manifests and other servers describe what they offer in MCP's own terms. These turn its parts into a definition's.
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

/** For a resource whose URI is no template, whatever is in it. */
export const noTemplate: UriTemplate = { variables: [], match: () => undefined };

/** A tool's title and hints. */
export function fromAnnotations(title: string | undefined, annotations: Annotations = {}): Pick<Tool, "title" | Hint> {
  return {
    title: title ?? annotations.title,
    readOnly: annotations.readOnlyHint,
    destructive: annotations.destructiveHint,
    idempotent: annotations.idempotentHint,
    openWorld: annotations.openWorldHint,
  };
}

/** A prompt's arguments, which are all text. */
export function fromArguments(args: readonly PromptArgument[]): Shape {
  const fields = args.map(({ name, title, description, required }) => {
    const schema = z.string().meta({ title, description });
    return [name, required ? schema : schema.optional()] as const;
  });
  return Object.fromEntries(fields);
}
