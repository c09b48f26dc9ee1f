import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import extension from "@modelcontextprotocol/ext-apps/schema.json" with { type: "json" };
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect } from "vitest";
import { folderWith, repository } from "../support/process.ts";

export const MIME_TYPE = "text/html;profile=mcp-app";

/** Makes a project in which only `packages` are installed. */
export function projectWith(files, packages = ["esbuild"]) {
  const root = folderWith(files);
  mkdirSync(join(root, "node_modules"));
  for (const name of packages)
    symlinkSync(join(repository, "node_modules", name), join(root, "node_modules", name), "junction");
  return root;
}

export const toolWith = (view, more = 'execute: () => "ok"') =>
  `import { result, tool, z } from "toolwright";\nexport default tool({ view: ${JSON.stringify(view)}, ${more} });\n`;

const ajv = new Ajv2020({ strict: false, validateFormats: false });
const types: Record<string, any> = extension.$defs;

/** Checks a value against one type of the extension's own JSON Schema. */
export function expectValid(type, value) {
  expect(ajv.validate(types[type], value) ? [] : ajv.errors, `${type}: ${JSON.stringify(value)}`).toEqual([]);
}

/** Checks a message of a view against the type that has its method. */
export function expectValidMessage({ method, params }) {
  const type = Object.keys(types).find((name) => types[name].properties?.method?.const === method);
  expect(type, method).toBeDefined();
  expectValid(type, { method, params });
}

/** Returns the document of a tool's view, by the steps that a host takes. */
export async function viewOf(client, name) {
  const { tools } = await client.listTools();
  const uri = tools.find((tool) => tool.name === name)._meta.ui.resourceUri;
  return (await client.readResource({ uri })).contents[0];
}
