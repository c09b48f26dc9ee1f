import { z } from "zod";
import { isRecord } from "../../core/json.ts";
import { isLocation } from "./file-or-url.ts";
import { HASH } from "./trust.ts";

/** A key with nothing after it is null in YAML, and means the same as no key. */
const optional = <Schema extends z.ZodType>(schema: Schema) =>
  schema.nullish().transform((value) => value ?? undefined);
const list = <Schema extends z.ZodType>(item: Schema) => optional(z.array(item)).transform((items) => items ?? []);

const text = optional(z.string());
const filled = z.string().min(1, "must not be empty");
const flag = z.boolean().nullish().transform(Boolean);
const id = z.string().regex(/^[\w-]{1,64}$/, "must be 1 to 64 letters, digits, _ and -");
const location = filled.refine(isLocation, "must be an http or https URL, or a file's path");

const secret = z.object({
  name: filled,
  description: text,
  scope: z.union([filled, z.array(filled).min(1, "must not be empty")], "must be a URL pattern, or a list of them"),
  required: flag,
});

/** git-doc-mcp takes any value for an argument whose schema is not a mapping, such as an empty one. */
const property = z.unknown().transform((schema) => (isRecord(schema) ? schema : {}));

const annotations = z.object({
  title: text,
  readOnlyHint: flag,
  destructiveHint: flag,
  idempotentHint: flag,
  openWorldHint: flag,
});

const tool = z.object({
  name: id,
  title: text,
  description: filled,
  inputSchema: z.looseObject({
    type: z.literal("object"),
    properties: optional(z.record(z.string(), property)),
    required: optional(z.array(z.string())),
  }),
  action: location,
  actionHash: z
    .string()
    .regex(HASH, 'must be "sha256:" and 64 hex digits, which "toolwright rehash" fills in')
    .toLowerCase(),
  annotations: optional(annotations),
});

const resource = z.object({ name: filled, uri: location, description: text, mimeType: text });

const content = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.literal("text"), text: filled }),
    z.object({ type: z.literal("resource"), resource: z.object({ uri: filled, text, mimeType: text }) }),
  ],
  'must be one block, whose type is "text" or "resource"',
);

const prompt = z.object({
  name: id,
  title: text,
  description: filled,
  args: list(z.object({ name: filled, description: text, required: flag })),
  messages: optional(z.array(z.object({ role: z.enum(["user", "assistant"]), content })).min(1, "must not be empty")),
});

/** Unknown keys are dropped, except in an input schema. */
export const manifestSchema = z.object({
  schemaVersion: z.string().regex(/^\d+\.\d+$/, 'must be two numbers, such as "1.0"'),
  name: filled.max(64, "must be at most 64 characters"),
  version: z.string().regex(/^\d+\.\d+\.\d+(-[A-Za-z\d.]+)?$/, "must be three numbers, such as 1.0.0"),
  description: text,
  instructions: text,
  secrets: list(secret),
  tools: list(tool),
  resources: list(resource),
  prompts: list(prompt),
});

/** The fields whose misspelling would go unnoticed. */
export const optionalFields = [manifestSchema, secret, tool, annotations, resource, prompt]
  .flatMap(({ shape }) => Object.entries<z.ZodType>(shape))
  .filter(([, schema]) => schema.safeParse(undefined).success)
  .map(([name]) => name);

export type Manifest = z.output<typeof manifestSchema>;
export type ManifestTool = z.output<typeof tool>;
export type ManifestResource = z.output<typeof resource>;
export type ManifestPrompt = z.output<typeof prompt>;
