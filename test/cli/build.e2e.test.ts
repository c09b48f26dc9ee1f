import { createHash } from "node:crypto";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually, folderWith, repository, run, startNode } from "../support/process.ts";

const TOOL = 'import { tool } from "toolwright"; export default tool({ readOnly: true, execute: () => "ok" });';
const TASK = `import { tool } from "toolwright";
  export default tool({ task: true, execute: (_, { step }) => step("weigh", () => "Weighed.") });`;
const ACTION = 'export default async (input) => ({ content: [{ type: "text", text: input.text.toUpperCase() }] });';
const MANIFEST = `schemaVersion: "1.0"
name: labels
version: 1.0.0
tools:
  - name: shout
    description: Shout
    inputSchema: { type: object, properties: { text: { type: string } } }
    action: ./shout.js
    actionHash: "sha256:${createHash("sha256").update(ACTION).digest("hex")}"
`;

/** Makes a project in which esbuild is all that is installed. */
function projectWith(files) {
  const folder = folderWith(files);
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(join(repository, "node_modules/esbuild"), join(folder, "node_modules/esbuild"), "junction");
  return folder;
}

test("a build for Node serves every client from an empty folder, under the project's rules", async () => {
  const project = projectWith({
    "toolwright.config.ts": `import { defineApp } from "toolwright";
      export default defineApp({ name: "parcels", sources: ["./labels/manifest.yml"] });`,
    "labels/manifest.yml": MANIFEST,
    "labels/shout.js": ACTION,
    "tools/weigh.ts": TASK,
    "tools/hidden.ts": TOOL,
    "tools/terms.cjs": `const { tool } = require("toolwright");
      module.exports = tool({ execute: () => require("node:fs").readFileSync(__dirname + "/../terms.txt", "utf8") });`,
    "terms.txt": "No glass.",
    ".opencode/tools/denied.ts": 'export default { description: "Denied", args: {}, execute: () => "no" };',
    ".opencode/tools/stamp.ts": `import { tool } from "@opencode-ai/plugin";
      export default tool({ description: "Stamp", args: {}, execute: () => Bun.file(import.meta.dir + "/../../terms.txt").text() });`,
    "opencode.json": '{ "permission": { "denied": "deny" } }',
    "config/mcp.yml": "primary:\n  tools: [quote, recall, track, weigh, shout, terms, stamp, denied]\n",
  });
  cpSync(join(repository, "examples/edge/tools"), join(project, "tools"), { recursive: true });
  expect((await run(["build", "--out", "built"], { cwd: project })).stderr).toContain("Built built.");
  const moved = join(folderWith(), "a server");
  renameSync(join(project, "built"), moved);
  renameSync(join(project, "tools"), join(project, "gone"));
  expect(readdirSync(moved, { recursive: true }).join()).not.toMatch(/node_modules|jiti/);

  const server = startNode([join(moved, "server.mjs"), "--port", "0"], { cwd: folderWith() });
  const url = await eventually(() => (/http:\S+/.exec(server.stderr) ?? expect.fail(server.stderr))[0]);
  let track;
  for (const kind of officialClients) {
    const answers = [true, false];
    const answer = () => ({ action: "accept", content: { confirm: answers.shift() } });
    const { client, call } = await connectOfficial(kind, url, { "elicitation/create": answer });
    const text = async (name, args = {}) => (await call(name, args)).content[0].text;
    track = (code) => text("track", { code });
    const names = (await client.listTools()).tools.map(({ name }) => name);
    expect(names).toEqual(expect.arrayContaining(["quote", "weigh", "shout", "stamp"]));
    for (const name of ["hidden", "denied"]) expect(names).not.toContain(name);
    expect(await text("quote", { kilograms: "2.5", Express: "true" })).toBe("1350");
    expect(await track("PX-1234")).toBe("PX-1234 is on its way.");
    expect(await track("A".repeat(60))).toContain("matching /^(\\p{Lu}+-?)+");
    expect(await text("recall", { code: "PX-1234" })).toBe("PX-1234 goes back to its sender.");
    expect(await text("recall", { code: "PX-1234" })).toContain("did not allow");
    expect(await text("weigh")).toBe("Weighed.");
    expect(await text("shout", { text: "fragile" })).toBe("FRAGILE");
    expect([await text("terms"), await text("stamp")]).toEqual(["No glass.", "No glass."]);
  }
  expect(await track("PX-1234")).toContain("The rate limit of track is 6 calls");
  expect(readdirSync(moved, { recursive: true }).join()).toContain("store.db");
  expect(server.stderr).not.toMatch(/warn|error/i);
}, 120_000);

test("classes of the same name in two files keep that name in a build for Node", async () => {
  const source = `${TOOL}
export class Missing extends Error { static create = () => new Missing(); }
class Labelled { static name = "label"; }
queueMicrotask(() => console.error(Missing.name, Labelled.name));`;
  const cwd = projectWith({ "tools/first.ts": source, "tools/second.ts": source });
  expect(await run(["build", "--out", "built"], { cwd })).toMatchObject({ code: 0 });
  const server = startNode([join(cwd, "built/server.mjs"), "--port", "0"], { cwd });
  await eventually(() => expect(server.stderr).toContain("http:"));
  expect(server.stderr).toContain("Missing label\nMissing label\n");
}, 60_000);

test("a file that fails to load stops a build, and a strict server", async () => {
  const cwd = projectWith({ "tools/good.ts": TOOL, "tools/bad.ts": `${TOOL}\nthrow new Error("Broken.");` });
  for (const args of [
    ["build", "--out", "built"],
    ["serve", "--strict"],
  ])
    expect(await run(args, { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining("bad.ts:2") });
  expect(existsSync(join(cwd, "built"))).toBe(false);
});

test("a second build for Node leaves the first one out, and keeps its store", async () => {
  const cwd = projectWith({ "tools/good.ts": TOOL });
  const store = join(cwd, "built/source", basename(cwd), ".toolwright/store.db");
  expect(await run(["build", "--out", "built"], { cwd })).toMatchObject({ code: 0 });
  mkdirSync(dirname(store));
  writeFileSync(store, "Kept.");
  expect(await run(["build", "--out", "built"], { cwd })).toMatchObject({ code: 0 });
  expect(readdirSync(join(store, "../..")).toSorted()).toEqual([".toolwright", "tools"]);
  expect(readFileSync(store, "utf8")).toBe("Kept.");
}, 60_000);

test.each([
  ["", []],
  ["await new Promise((resolve) => setTimeout(resolve));", ["a", "b"]],
])("a build runs each module once and in order, if one imports %j", async (awaiting, separate) => {
  const counting = 'tool({ description: `Number ${next()}`, execute: () => "ok" });';
  const imports = 'import { tool } from "toolwright"; import { next } from "./_count.ts";';
  const cwd = projectWith({
    "tools/_count.ts": "let count = 0; export const next = () => ++count;",
    "tools/_ready.ts": `${awaiting} export {};`,
    "tools/a.ts": `${imports} import "./_ready.ts"; export default ${counting}`,
    "tools/b.ts": `${imports} export default ${counting}`,
    "tools/c.cjs": `const { tool } = require("toolwright"), { next } = require("./_count.ts");
      module.exports = ${counting}`,
  });
  expect((await run(["build", "--out", "built"], { cwd })).stderr).toContain("Built built.");
  const chunks = readdirSync(join(cwd, "built/runtime/dist/chunks"));
  expect(chunks.flatMap((name) => /^([abc])-/.exec(name)?.[1] ?? []).toSorted()).toEqual(separate);
  const server = startNode(["built/server.mjs"], { cwd });
  server.child.stdin.end('{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n');
  await server.exited;
  const descriptions = JSON.parse(server.stdout).result.tools.map(({ description }) => description);
  expect(descriptions).toEqual(["Number 1", "Number 2", "Number 3"]);
});

test("a build refuses an import that it cannot follow", async () => {
  const cwd = projectWith({ "tools/late.ts": TOOL.replace('"ok"', "import(process.env.NAME)") });
  const { stderr } = await run(["build", "--out", "built"], { cwd });
  expect(stderr).toContain("Nothing was built:\n- tools/late.ts:1");
});

test("a build for workerd names all that it would lose", async () => {
  const cwd = projectWith({
    "tools/weigh.ts": TASK,
    ".opencode/tools/stamp.ts": 'export default { description: "Stamp", args: {}, execute: () => "ok" };',
    "config/mcp.yml": "primary:\n  tools: [weigh]\n",
  });
  const { code, stderr } = await run(["build", "--out", "built", "--for", "workerd"], { cwd });
  expect(code).toBe(1);
  for (const part of ['"weigh" is a task', '"stamp" follows', "mcp.yml is read only"]) expect(stderr).toContain(part);
});

test.each([
  ['import { file, tool } from "toolwright"; export default tool({ execute: () => file("", { name: "a" }) });', true],
  ['import { tool } from "toolwright"; export default tool({ execute: (_, { upload }) => upload("it", "?") });', true],
  ['import { tool } from "toolwright"; export default tool({ description: "Find a file", execute: () => "" });', false],
])("the index of %s has files: %s", async (code, hasFiles) => {
  const cwd = projectWith({ "tools/it.ts": code });
  await run(["build", "--out", "built", "--for", "index"], { cwd });
  expect(readFileSync(join(cwd, "built/index.js"), "utf8").includes("  files,")).toBe(hasFiles);
});

test("a Worker has files for a tool that comes from a package", async () => {
  const cwd = projectWith({
    "tools/it.ts":
      'import { tool } from "toolwright"; import { execute } from "reports"; export default tool({ execute });',
  });
  const pack = join(cwd, "node_modules/reports");
  mkdirSync(pack);
  symlinkSync(repository, join(cwd, "node_modules/toolwright"), "junction");
  writeFileSync(join(pack, "package.json"), '{ "type": "module", "main": "index.js" }');
  writeFileSync(
    join(pack, "index.js"),
    'import { file } from "toolwright"; export const execute = () => file("", { name: "a" });',
  );
  expect(await run(["build", "--out", "built", "--for", "workerd"], { cwd })).toMatchObject({ code: 0 });
  expect(readFileSync(join(cwd, "built/worker.js"), "utf8").includes("Upload a file")).toBe(true);
});

test.each([
  ["toolwright/server", 1],
  ["toolwright/web", 0],
])("the index of a project that imports %s exits with %i", async (entry, expected) => {
  const config = `import { defineApp } from "toolwright";\nimport { apiKeys } from "${entry}";
    export default defineApp({ authenticate: apiKeys([{ key: "0123456789abcdef0123", user: { id: "a" } }]) });`;
  const cwd = projectWith({ "tools/it.ts": TOOL, "toolwright.config.ts": config });
  const { code, stderr } = await run(["build", "--out", "built", "--for", "index"], { cwd });
  expect(code).toBe(expected);
  expect(stderr.includes('toolwright.config.ts imports "toolwright/server"')).toBe(expected === 1);
});

test("an index keeps the tools' names, and a new build replaces only the last one's files", async () => {
  const cwd = projectWith({
    "tools/shop/price.ts": TOOL.replace("export default", "export const net ="),
    "built/notes.txt": "Mine.",
    "taken/index.js": "// Mine.",
  });
  expect(await run(["build", "--out", "built", "--for", "workerd"], { cwd })).toMatchObject({ code: 0 });
  expect(readFileSync(join(cwd, "built/wrangler.toml"), "utf8")).toContain('binding = "DB"');
  expect(await run(["build", "--out", "built", "--for", "index"], { cwd })).toMatchObject({ code: 0 });
  expect(readdirSync(join(cwd, "built")).filter((name) => !name.startsWith("."))).toEqual([
    "index.d.ts",
    "index.js",
    "notes.txt",
  ]);
  expect(readFileSync(join(cwd, "built/index.js"), "utf8")).toMatch(
    /\{ net as item1 \} from "\.\.\/tools\/shop\/price\.ts"[^]*"price_net": item1/,
  );
  expect((await run(["build", "--out", "taken", "--for", "index"], { cwd })).stderr).toContain("is not from a build");
});
