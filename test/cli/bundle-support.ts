import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { hashOf } from "../../src/sources/manifest/trust.ts";
import { folderWith, run as runProcess } from "../support/process.ts";
import { run } from "./support.ts";

export const pkg = (fields) => JSON.stringify({ version: "1.0.0", ...fields });

/** A project with a task, a file that it reads, and dependencies on two versions of one package. */
export const shop = {
  "package.json": pkg({
    name: "@acme/shop",
    description: "Orders",
    author: "Acme <mail@example.org>",
    dependencies: { toolwright: "*", greeter: "*", word: "*" },
    devDependencies: { linter: "*" },
  }),
  "toolwright.config.ts": 'import { defineApp } from "toolwright";\nexport default defineApp({ title: "Shop" });',
  "tools/greet.ts": `import { readFileSync } from "node:fs";
import greeter from "greeter";
import { tool } from "toolwright";
import word from "word";
const mark = readFileSync(new URL("../data/mark.txt", import.meta.url), "utf8");
export default tool({
  description: "Greets",
  task: true,
  execute: (_, { step }) => step("greet", () => [greeter, word, process.env.SHOP_KEY, process.env.REGION ?? "nowhere"].join(" ") + mark),
});`,
  "data/mark.txt": "!",
  "node_modules/greeter/package.json": pkg({ dependencies: { word: "*" }, optionalDependencies: { absent: "*" } }),
  "node_modules/greeter/index.js": 'module.exports = require("word");',
  "node_modules/greeter/node_modules/word/package.json": pkg({}),
  "node_modules/greeter/node_modules/word/index.js": 'module.exports = "old";',
  "node_modules/word/package.json": pkg({}),
  "node_modules/word/index.js": 'module.exports = "new";',
  "node_modules/linter/package.json": pkg({}),
  "node_modules/linter/index.js": "",
};

const action = `export default (_, ctx) => ({
  content: [{ type: "text", text: ctx.getSecret("API_TOKEN", "https://api.example.org/a") ? "has a token" : "has none" }],
});`;

/** A repository with a manifest, whose resource is in the folder above it. */
export const repositoryWithManifest = {
  ".mcp/manifest.yml": `schemaVersion: "1.0"
name: docs
version: 2.1.0
secrets: [{ name: API_TOKEN, scope: "https://api.example.org/*", required: true }]
tools: [{ name: ask, description: Asks, inputSchema: { type: object }, action: ask.js, actionHash: "${hashOf(action)}" }]
resources: [{ name: readme, uri: ../README.md }]
prompts:
  - name: page
    description: A page
    args: [{ name: page }]
    messages: [{ role: user, content: { type: resource, resource: { uri: "../pages/{{page}}.md" } } }]
`,
  ".mcp/ask.js": action,
  "README.md": "Read me",
  "pages/one.md": "One",
  "src/unrelated.c": "",
};

const foldersIn = (home) =>
  Object.fromEntries(
    ["HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map((name) => [
      name,
      home,
    ]),
  );

/** Runs `toolwright bundle` with a home of its own. Only a dry run takes place in the test's process. */
export function bundle(args, { cwd, env = {} }) {
  const start = args.includes("--dry-run") ? run : runProcess;
  return start(["bundle", ...args], { cwd, env: { ...foldersIn(folderWith()), ...env } });
}

/** Connects to an unpacked bundle, which has a home of its own. */
export async function connectTo({ args, env }, home) {
  const client: any = new Client({ name: "host", version: "1" });

  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, env: { ...env, ...foldersIn(home) }, cwd: home }),
  );
  onTestFinished(() => client.close());
  return client;
}
