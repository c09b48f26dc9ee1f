import { basename, dirname } from "node:path";
import { stringify } from "yaml";
import { omitUndefined } from "../../core/json.ts";
import { hashOf } from "../../sources/manifest/hash.ts";
import { toWords } from "./fields.ts";
import type { Files } from "./files.ts";
import type { Blueprint } from "./templates.ts";

/** A script that works as it is, a test of it that passes, and its entry. Paths start at the manifest's folder. */
export function scaffoldAction(
  { name, title, fields, hints = [] }: Blueprint,
  manifest: string,
): { entry: object; files: Files } {
  const words = toWords(name);
  const action = `actions/${name}.v1.js`;
  const script = `// After a change, run: toolwright rehash

/** @type {import("toolwright").Action} */
export default async function (input, ctx) {
  ctx.log("info", "${words}");
  return { content: [{ type: "text", text: \`${words}: \${JSON.stringify(input)}\` }] };
}
`;
  const input = JSON.stringify(Object.fromEntries(fields.map((field) => [field.name, field.example])));
  const test = `import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test } from "vitest";

test("${name}", async () => {
  const client = await createTestClient({
    source: new URL(${JSON.stringify(`../${encodeURIComponent(basename(manifest))}`)}, import.meta.url),
    // Answers whatever the script fetches.
    fetch: () => Response.json({}),
  });
  onTestFinished(() => client.close());
  const input = ${input};
  const result = await client.call("${name}", input);
  expect(result.isError).toBe(false);
  expect(result.text).toBe(\`${words}: \${JSON.stringify(input)}\`);
});
`;
  const required = fields.flatMap((field) => (field.optional ? [] : field.name));
  const entry = omitUndefined({
    name,
    title,
    description: words,
    inputSchema: omitUndefined({
      type: "object",
      properties: Object.fromEntries(
        fields.map((field) => [field.name, { ...structuredClone(field.json), description: toWords(field.name) }]),
      ),
      required: required.length > 0 ? required : undefined,
    }),
    action: `./${action}`,
    actionHash: hashOf(script),
    annotations: hints.length > 0 ? Object.fromEntries(hints.map((hint) => [`${hint}Hint`, true])) : undefined,
  });
  return { entry, files: { [action]: script, [`actions/${name}.test.ts`]: test } };
}

export function newManifest(path: string, entry: object): Files {
  const name = basename(dirname(path).replace(/[/\\]\.mcp$/, "")).slice(0, 64) || "actions";
  const manifest = { schemaVersion: "1.0", name, version: "1.0.0", tools: [entry] };
  const isJson = /\.json$/i.test(path);
  return {
    [basename(path)]: isJson ? `${JSON.stringify(manifest, null, 2)}\n` : stringify(manifest, { lineWidth: 0 }),
  };
}
