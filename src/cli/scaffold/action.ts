import { basename, dirname, resolve } from "node:path";
import { stringify } from "yaml";
import { literal, testFile } from "../../console/source-code.ts";
import { SetupError } from "../../core/errors.ts";
import { omitUndefined } from "../../core/json.ts";
import { findManifest } from "../../sources/locations.ts";
import { listTools, openDraft, withTool } from "../../sources/manifest/edit.ts";
import { hashOf } from "../../sources/manifest/trust.ts";
import { displayPath } from "../../sources/paths.ts";
import { projectAt } from "../../sources/project/layout.ts";
import { announce, createFiles, pathExists, type Files } from "../files.ts";
import { printNote } from "../terminal.ts";
import { toWords } from "./fields.ts";
import { examples, type ScaffoldSpec } from "./templates.ts";

/** Returns a working script, a passing test of it, and its entry for the manifest. Paths start at the manifest's folder. */
function scaffoldAction(
  { name, title, fields, hints = [] }: ScaffoldSpec,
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
  const options = `{
  source: new URL(${literal(`../${encodeURIComponent(basename(manifest))}`)}, import.meta.url),
  // Answers whatever the script fetches.
  fetch: () => Response.json({}),
}`;
  const test = testFile(name, options, [
    `const input = ${literal(examples(fields))};`,
    `const result = await client.call("${name}", input);`,
    "expect(result.isError).toBe(false);",
    `expect(result.text).toBe(\`${words}: \${JSON.stringify(input)}\`);`,
  ]);
  const required = fields.filter((field) => !field.optional).map((field) => field.name);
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

function newManifest(path: string, entry: object): Files {
  const name = basename(dirname(path).replace(/[/\\]\.mcp$/, "")).slice(0, 64) || "actions";
  const manifest = { schemaVersion: "1.0", name, version: "1.0.0", tools: [entry] };
  const isJson = /\.json$/i.test(path);
  return {
    [basename(path)]: isJson ? `${JSON.stringify(manifest, null, 2)}\n` : stringify(manifest, { lineWidth: 0 }),
  };
}

/** Writes a script and its test, and adds the tool to a manifest, which is made if there is none. */
export function generateAction(scaffoldSpec: ScaffoldSpec, given: string | undefined): void {
  const project = projectAt(process.cwd());
  const usual = findManifest(process.cwd()) ?? (project && findManifest(project));
  const path = given === undefined ? (usual ?? resolve(project ?? ".", "manifest.yml")) : resolve(given);
  const { entry, files } = scaffoldAction(scaffoldSpec, path);

  if (!pathExists(path)) {
    createFiles(dirname(path), { ...files, ...newManifest(path, entry) });
    if (project) printNote(`To serve it with this project, add it to "sources" in toolwright.config.ts.`);
    else printNote("To run its test: npm install --save-dev toolwright vitest, and then npx vitest run");
    return;
  }
  const draft = openDraft(path);
  if (listTools(draft.text, draft.label).some(({ name }) => name === scaffoldSpec.name)) {
    const fix = "so nothing was written. Choose another name.";
    throw new SetupError(`${displayPath(path)} already has a tool "${scaffoldSpec.name}", ${fix}`);
  }
  const text = withTool(draft.text, draft.label, entry);
  createFiles(dirname(path), files);
  draft.save(text);
  announce("update", path);
}
