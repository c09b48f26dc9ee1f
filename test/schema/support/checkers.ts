import { transformJSONSchema } from "@anthropic-ai/sdk/lib/transform-json-schema";
import { GoogleGenAI } from "@google/genai";
import { ListToolsResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { Ajv } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import { toStrictJsonSchema } from "openai/lib/transform";
import { expect, vi } from "vitest";
import { subschemas } from "../../../src/schema/keywords.ts";
import { lint } from "../../../src/schema/lint/index.ts";

const metaschemas = [
  new Ajv2020().getSchema("https://json-schema.org/draft/2020-12/schema")!,
  new Ajv().getSchema("http://json-schema.org/draft-07/schema")!,
];

/** Every schema within one, itself included. */
export function nodesOf(schema): any[] {
  return [schema, ...subschemas(schema).flatMap(([, child]) => (typeof child === "boolean" ? [] : nodesOf(child)))];
}

export function descriptionsOf(schema): string[] {
  return nodesOf(schema).flatMap(({ description }) => (typeof description === "string" ? [description] : []));
}

/** Holds a lowered tool to our own lint, and to every offline checker that the target's vendor has but Google's. */
export function expectAccepted(tool, target): void {
  const errors = lint(tool, { target }).filter((finding) => finding.severity === "error" && finding.tool !== "*");
  expect(errors).toEqual([]);
  expect(ListToolsResultSchema.safeParse({ tools: [tool] }).error).toBeUndefined();
  if (target === "raw") return;
  for (const metaschema of metaschemas) expect(metaschema(tool.inputSchema) || metaschema.errors).toBe(true);
  // Lint lets a flat parameter be null too, which lowering has no need of.
  for (const node of target === "flat" ? nodesOf(tool.inputSchema) : []) expect(node.type).toBeTypeOf("string");
  if (target === "openai-strict") expect(toStrictJsonSchema(tool.inputSchema)).toEqual(tool.inputSchema);
  if (target === "anthropic-strict") {
    // The transform also moves legal keywords into descriptions, so only the structure can be compared.
    const keys = (schema) =>
      nodesOf(schema).map((node) => [Object.keys(node.properties ?? {}), node.additionalProperties]);
    expect(keys(transformJSONSchema(tool.inputSchema))).toEqual(keys(tool.inputSchema));
  }
}

/** The `parameters` that Google's SDK would send for each tool, with its types back in lower case. */
export async function geminiWire(tools): Promise<unknown[]> {
  let body = "";
  vi.stubGlobal("fetch", (_url, init) => {
    body = init.body;
    return Promise.resolve(Response.json({ candidates: [] }));
  });
  try {
    const functionDeclarations = tools.map(({ name, inputSchema }) => ({
      name,
      parameters: structuredClone(inputSchema),
    }));
    await new GoogleGenAI({ apiKey: "offline" }).models.generateContent({
      model: "any",
      contents: "hello",
      config: { tools: [{ functionDeclarations }] },
    });
  } finally {
    vi.unstubAllGlobals();
  }
  const sent = JSON.parse(body).tools[0].functionDeclarations.map(({ parameters }) => parameters);
  for (const node of sent.flatMap(nodesOf)) if (node.type) node.type = node.type.toLowerCase();
  return sent;
}
