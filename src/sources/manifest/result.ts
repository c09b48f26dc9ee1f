import { z } from "zod";
import type { ToolResult } from "../../core/result.ts";
import { ScriptError } from "../../sandbox/errors.ts";

const data = z.record(z.string(), z.unknown());
const base64 = z
  .string()
  .overwrite((text) => text.replace(/\s+/g, ""))
  .regex(/^[A-Za-z\d+/]*={0,2}$/, "expected base64");
const text = z.string().optional();

const details = {
  annotations: z
    .object({
      audience: z.array(z.enum(["user", "assistant"])).optional(),
      priority: z.number().min(0).max(1).optional(),
      lastModified: text,
    })
    .optional(),
  _meta: data.optional(),
};
const contents = z.object({ uri: z.string(), mimeType: text, _meta: data.optional() });

const block = z.discriminatedUnion("type", [
  z.object({ ...details, type: z.literal("text"), text: z.string() }),
  z.object({ ...details, type: z.enum(["image", "audio"]), data: base64, mimeType: z.string() }),
  z.object({
    ...details,
    type: z.literal("resource"),
    resource: z.union([contents.extend({ text: z.string() }), contents.extend({ blob: base64 })]),
  }),
  z.object({
    ...details,
    type: z.literal("resource_link"),
    uri: z.string(),
    name: z.string(),
    title: text,
    description: text,
    mimeType: text,
    size: z.number().optional(),
  }),
]);

const result = z.object({
  content: z.array(block),
  isError: z.coerce.boolean().optional(),
  structuredContent: data.optional(),
  _meta: data.optional(),
});

/** One malformed block would make a client reject the whole reply, and tell nobody why. */
export function checkResult(returned: unknown): ToolResult {
  const { data: checked, error } = result.safeParse(returned);
  if (checked) return checked;
  const { path, message } = error.issues[0]!;
  throw new ScriptError(`The action's result is invalid at ${z.core.toDotPath(path)}: ${message}`);
}
