import { relative } from "node:path";
import { expect, test } from "vitest";
import { loadProject } from "../../src/sources/project/source.ts";
import { folderWith } from "../support/process.ts";
import { IMPORT as PLUGIN_IMPORT, pluginFile } from "./support/plugin.ts";

const IMPORT = 'import { tool, prompt, resource } from "toolwright";\n';
const TOOL = "tool({ execute() {} })";
const FILE = `${IMPORT}export default ${TOOL};`;

async function problemsOf(files) {
  const root = folderWith(files);
  const { problems } = await loadProject(root);
  return problems.map(({ origin, message }) => `${relative(root, origin).replaceAll("\\", "/")}: ${message}`);
}

test.each([
  ["tools/a.tsx", FILE, /:2: .* extension \.ts/],
  ["tools/deep/a.jsx", FILE, /:2: .* extension \.ts/],
  ["tools/a.TS", FILE, /:2: .* extension \.ts/],
  ["tools/a.ts.txt", FILE, /:2: .* extension \.ts/],
  ["tools/a", FILE, /:2: .* extension \.ts/],
  ["tools/a.tsx", `import app from "../toolwright.config.ts";\nexport default app.${TOOL};`, /:2: .* extension \.ts/],
  ["prompts/a.tsx", `${IMPORT}export default prompt({ execute: () => <b /> });`, /:2: .* extension \.ts/],
  ["tools/a.ts", `import { tool } from "../kit.ts";\nexport default ${TOOL};`, /:2: .* Without a config/],
  ["tools/a.ts", `${IMPORT}export default { one: ${TOOL} };`, /:2: The default export holds a tool/],
  ["tools/index.ts", `${IMPORT}export const all = [${TOOL}];`, /:2: The export "all" holds a tool/],
  ["tools/a.ts", `${FILE}\nexport const more = { db: new Map([["b", ${TOOL}]]) };`, /:3: The export "more" holds/],
  ["resources/a.ts", `${IMPORT}export default [resource({ uri: "a://b", execute() {} })];`, /:2: The default export/],
  ["tools/a.ts", `${FILE}\nconst forgotten = ${TOOL};`, /:3: .* does not export it/],
  ["tools/a.ts", `${IMPORT}export default () => ${TOOL};`, /:2: .* exports something else/],
  ["tools/a.ts", `${IMPORT}export const b = { description: "", execute() {} };`, /:2: .* Wrap it in tool\(\)/],
  [".opencode/tools/a.tsx", pluginFile(), /:3: .* extension \.ts/],
  [".opencode/tools/a.mjs", pluginFile(), /:3: .* Rename or move it/],
  [".mendcode/tool/deep/a.ts", pluginFile(), /:3: .* Rename or move it/],
  [".opencode/tools/a.ts", `${PLUGIN_IMPORT}export default { one: ${TOOL} };`, /:2: The default export holds a tool/],
])("%s is reported when its tools cannot be served: %#", async (name, text, message) => {
  expect(await problemsOf({ [name]: text })).toEqual([expect.stringMatching(`^${name}${message.source}`)]);
});

test.each([
  ["a view", { "tools/a.ts": FILE, "tools/a.view.tsx": FILE }],
  ["a component", { "tools/b.tsx": 'import { z } from "toolwright"; export default () => <b />;' }],
  ["a test, a backup and a page", { "tools/a.test.tsx": FILE, "tools/a.ts.bak": FILE, "tools/README.md": FILE }],
  [
    "a list of tools that are served",
    { "tools/a.ts": FILE, "tools/all.ts": `${IMPORT}import a from "./a.ts"; export default [a];` },
  ],
  ["a tool that is exported further down", { "tools/a.ts": `${IMPORT}const a = ${TOOL};\nexport default a;` }],
  [
    "a tool on the line after its export",
    { "tools/a.ts": `${IMPORT}export default\n ${TOOL};\nexport const b =\n${TOOL};` },
  ],
  ["another library's tool", { "tools/a.ts": `import { tool } from "ai";\nexport default ${TOOL};` }],
  [
    "a function that other files make tools with",
    {
      "tools/make.ts": `${IMPORT}export default () => ${TOOL};`,
      "tools/z.ts": `${IMPORT}import make from "./make"; export default make();`,
    },
  ],
  [
    "a file in a subfolder that a tool file exports",
    { ".opencode/tools/deep/a.ts": pluginFile(), ".opencode/tools/a.ts": 'export { default } from "./deep/a.ts";' },
  ],
])("%s is no problem", async (_, files) => {
  expect(await problemsOf(files)).toEqual([]);
});

test("a file with a very long string is searched like any other", async () => {
  const file = `${FILE}\nexport const data = "${"x".repeat(20_000_000)}";\nconst forgotten = ${TOOL};`;
  expect(await problemsOf({ "tools/a.ts": file })).toEqual([expect.stringMatching(/:4: .* does not export it/)]);
});

test("a config may still name the tools of a file that is reported", async () => {
  const root = folderWith({ "tools/a.tsx": FILE, "tools/b.ts": `${IMPORT}throw 1;` });
  expect((await loadProject(root)).absentNames.toSorted()).toEqual(["a", "b"]);
});
