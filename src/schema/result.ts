import { z } from "zod";
import type { PromptResult, ResourceContents, ToolResult } from "../core/content.ts";
import { getOwn, isRecord } from "../core/json.ts";

const RESULT_FIELDS = new Set(["content", "structuredContent", "isError", "_meta"]);
const BLOCK_TYPES = new Set<unknown>(["text", "image", "audio", "resource", "resource_link"]);

let schemas: ReturnType<typeof createSchemas> | undefined;

/** They are made on first use, since most servers never need them. Fields that MCP may add to a block are kept. */
function createSchemas() {
  const meta = z.record(z.string(), z.unknown()).optional();
  const text = z.string().optional();
  const base64 = z
    .string()
    .overwrite((encoded) => encoded.replace(/\s+/g, ""))
    .regex(/^[A-Za-z\d+/]*={0,2}$/, "expected base64");
  const annotations = z.looseObject({
    audience: z.array(z.enum(["user", "assistant"])).optional(),
    priority: z.number().min(0).max(1).optional(),
    lastModified: text,
  });
  const details = z.looseObject({ annotations: annotations.optional(), _meta: meta });
  const located = z.looseObject({ uri: z.string(), mimeType: text, _meta: meta });
  const contents = z.union(
    [located.extend({ text: z.string() }), located.extend({ blob: base64 })],
    "expected { uri, text }, or { uri, blob } in base64",
  );
  const block = z.discriminatedUnion("type", [
    details.extend({ type: z.literal("text"), text: z.string() }),
    details.extend({ type: z.enum(["image", "audio"]), data: base64, mimeType: z.string() }),
    details.extend({ type: z.literal("resource"), resource: contents }),
    details.extend({
      type: z.literal("resource_link"),
      uri: z.string(),
      name: z.string(),
      title: text,
      description: text,
      mimeType: text,
      size: z.number().optional(),
    }),
  ]);
  return {
    tool: z.strictObject({
      content: z.array(block),
      structuredContent: z.unknown().optional(),
      isError: z.boolean().optional(),
      _meta: meta,
    }),
    prompt: z.strictObject({
      description: text,
      messages: z.array(z.object({ role: z.enum(["user", "assistant"]), content: block })),
      _meta: meta,
    }),
    resource: z.strictObject({ contents: z.array(contents), _meta: meta }),
  };
}

/** Tells MCP's result of a tool call, even a malformed one, from data that happens to have a `content` key. */
export function isToolResult(value: unknown): value is Record<string, unknown> {
  const content = getOwn(value, "content");
  if (content === undefined || !isRecord(value)) return false;
  const fields = Object.keys(value).filter((key) => value[key] !== undefined);
  const hasOnlyResultFields = fields.every((key) => RESULT_FIELDS.has(key));
  // A failure must never pass for a success, whatever else is wrong with it.
  if (value["isError"] === true) return hasOnlyResultFields || Array.isArray(content);
  if (!hasOnlyResultFields || !Array.isArray(content)) return false;
  const hasOwnField = fields.includes("structuredContent") || fields.includes("isError");
  return hasOwnField || content.every((item) => BLOCK_TYPES.has(getOwn(item, "type")));
}

/** Tells MCP's result of reading a resource from data that happens to have a `contents` key, such as a list of links. */
export function isResourceResult(value: unknown): boolean {
  const contents = getOwn(value, "contents");
  if (!Array.isArray(contents) || !isRecord(value)) return false;
  const isContents = (item: unknown): boolean => isRecord(item) && "uri" in item && ("text" in item || "blob" in item);
  const hasOnlyResultFields = Object.keys(value).every((key) => key === "contents" || key === "_meta");
  return hasOnlyResultFields && contents.length > 0 && contents.every(isContents);
}

/** One malformed block would make a client reject the whole reply. `subject` begins the message of the error. */
export function parseToolResult(value: unknown, subject: string): ToolResult {
  return parse("tool", value, subject) as ToolResult;
}

export function parsePromptResult(value: unknown, subject: string): PromptResult {
  return parse("prompt", value, subject) as PromptResult;
}

export function parseResourceResult(value: unknown, subject: string): { contents: ResourceContents[] } {
  return parse("resource", value, subject) as { contents: ResourceContents[] };
}

function parse(kind: "tool" | "prompt" | "resource", value: unknown, subject: string): unknown {
  schemas ??= createSchemas();
  const { data, error } = schemas[kind].safeParse(value);
  if (!error) return data;
  const { path, message } = error.issues[0]!;
  const where = path.length > 0 ? ` at ${z.core.toDotPath(path)}` : "";
  throw new TypeError(`${subject} is invalid${where}: ${message}`);
}
