import type { ResourceLink } from "../core/content.ts";
import type { Icon } from "../core/definition.ts";
import type { JsonSchema } from "../core/json.ts";

interface Listing {
  name: string;
  title?: string;
  description?: string;
  icons?: readonly Icon[];
  _meta?: Record<string, unknown>;
}

/** A tool as `tools/list` shows it. */
export interface ToolListing extends Listing {
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
  execution?: { taskSupport: "optional" | "required" };
  annotations?: {
    title?: string;
    readOnlyHint?: boolean;
    destructiveHint?: boolean;
    idempotentHint?: boolean;
    openWorldHint?: boolean;
  };
}

/** A prompt as `prompts/list` shows it. */
export interface PromptListing extends Listing {
  arguments: { name: string; title?: string; description?: string; required: boolean }[];
}

/** A resource as `resources/list` shows it. */
export interface ResourceListing extends Listing, ResourceLink {}

/** A template as `resources/templates/list` shows it. */
export interface TemplateListing extends Omit<ResourceListing, "uri"> {
  uriTemplate: string;
}
