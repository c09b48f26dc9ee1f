import { cpSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, test } from "vitest";
import { connectOfficial } from "../support/official.ts";
import { cli, folderWith, repository, run } from "../support/process.ts";
import { IMPORT, list, pluginFile } from "./support/plugin.ts";

const returning = (text) => pluginFile(`return ${JSON.stringify(text)};`);
const call = async (cwd, ...args) => (await run(["call", ...args], { cwd })).stdout.trim();

test("the four folders load, with the agents' IDs, and whichever package a file imports", async () => {
  const from = (name) => pluginFile().replace("@opencode-ai/plugin", name);
  const root = folderWith({
    ".mendcode/tools/look-Up.ts": `${from("@mendcode/plugin")} export const twoWords = tool({ name: "ignored", description: "", args: {}, execute() {} }); export const LIMIT = 5;`,
    ".mendcode/tool/single.js": from("@mendcode/plugin/tool"),
    ".opencode/tools/index.ts": from("@opencode-ai/plugin/tool"),
    ".opencode/tool/_plain.ts": 'export default { description: "", args: {}, execute: () => "" };',
    ".opencode/tool/helper.ts": "export const runner = { execute() {} }; export default function help() {}",
    ".opencode/tool/native.ts": 'import { tool } from "toolwright"; export default tool({ execute() {} });',
    ".opencode/node_modules/@opencode-ai/plugin/index.js": "throw 1;",
    "tools/among.ts": pluginFile(),
    "tools/index.ts": `${IMPORT}export { default as again } from "./among.ts";`,
    "elsewhere/target.ts": pluginFile(),
    ...Object.fromEntries(
      ["a.test.ts", "a.d.ts", "deep/a.ts", "._a.ts"].map((name) => [`.opencode/tools/${name}`, "throw 1;"]),
    ),
  });
  symlinkSync(join(root, "elsewhere/target.ts"), join(root, ".opencode/tools/linked.ts"));
  expect(await list(root)).toMatchObject({
    code: 0,
    lines: [],
    names: ["_plain", "among", "index", "linked", "look-Up", "look-Up_twoWords", "native", "single"],
  });
  expect((await list(root, [".opencode/tools/index.ts"])).names).toEqual(["index"]);
});

test("folders count up to the worktree's root, and the nearest tool of a name wins", async () => {
  const outer = folderWith({
    ".opencode/tools/beyond.ts": pluginFile(),
    "repo/.git": "gitdir: elsewhere",
    "repo/.opencode/tools/where.ts": pluginFile("return `${context.directory}|${context.worktree}`;"),
    "repo/.opencode/tools/both.ts": returning("root"),
    "repo/app/.opencode/tools/both.ts": returning("opencode"),
    "repo/app/.mendcode/tools/both.ts": returning("mendcode"),
    "repo/app/src/a.txt": "",
    "loose/.opencode/tools/where.ts": pluginFile("return `${context.directory}|${context.worktree}`;"),
  });
  const [repo, src, loose] = ["repo", "repo/app/src", "loose"].map((path) => join(outer, path));
  const replaces = expect.stringContaining('replaces the tool "both"');
  expect(await list(src)).toMatchObject({ code: 0, names: ["both", "where"], lines: [replaces, replaces] });
  expect([await call(src, "both"), await call(src, "where")]).toEqual(["mendcode", `${src}|${repo}`]);
  expect((await list(loose)).names).toEqual(["where"]);
  expect(await call(loose, "where")).toBe(`${loose}|${loose}`);
});

test("two tools of one name never stop the rest, and the project's own wins", async () => {
  const root = folderWith({
    ".opencode/tool/twice.ts": returning("tool"),
    ".opencode/tools/twice.js": returning("js"),
    ".opencode/tools/twice.ts": returning("ts"),
    ".opencode/tools/own.ts": returning("agent's"),
    "tools/own.ts": returning("own"),
    "prompts/twice.ts": 'import { prompt } from "toolwright"; export default prompt({ execute: () => "" });',
  });
  expect([await call(root, "twice"), await call(root, "own")]).toEqual(["ts", "own"]);
});

test.each([
  [{ tools: { "db_*": false, db_read: true } }, ["db_read", "deploy"]],
  [{ permission: { deploy: "deny", db_drop: { "a*": "deny" } } }, ["db_drop", "db_read"]],
  [{ permission: { "*": "deny", "db_*": "ask" } }, ["db_drop", "db_read"]],
  [{ tools: { deploy: false, db_drop: false }, permission: { deploy: "allow" } }, ["db_read", "deploy"]],
])("a tool that the settings switch off is not served: %j", async (settings, names) => {
  const root = folderWith({
    "opencode.json": JSON.stringify(settings),
    ...Object.fromEntries(["db_drop", "db_read", "deploy"].map((name) => [`.opencode/tools/${name}.ts`, pluginFile()])),
  });
  expect(await list(root)).toMatchObject({ code: 0, names, lines: [expect.stringContaining("switch off: d")] });
});

test("a .mendcode that is a link to .opencode gives each tool once", async () => {
  const root = folderWith({ ".opencode/tools/one.ts": pluginFile() });
  symlinkSync(join(root, ".opencode"), join(root, ".mendcode"), "junction");
  expect(await list(root)).toMatchObject({ code: 0, names: ["one"], lines: [] });
});

test("the config beside the tools guards them, however they are reached", async () => {
  const root = folderWith({
    ".git/HEAD": "",
    "toolwright.config.ts":
      'import { defineApp, ToolError } from "toolwright"; export default defineApp({ use() { throw new ToolError("Guarded."); } });',
    ".opencode/tools/purge.ts": pluginFile(),
    "sub/a.txt": "",
  });
  for (const source of [".", "sub", ".opencode/tools/purge.ts"]) {
    expect(await run(["call", "purge", "--from", source], { cwd: root })).toMatchObject({ stderr: "Guarded.\n" });
  }
});

test("helpers, path aliases, text imports and import.meta work as under Bun", async () => {
  const imports = `import { a } from "./_shared"; import { b } from "./_shared.js"; import { c } from "@/c";
    import { d } from "../../lib/d.js"; import notes from "./notes.txt"; import query from "@/query.sql" with { type: "text" };
    import raw from "./data.json" with { type: "text" }; import data from "./data.json";
    import { createRequire } from "node:module"; const require = createRequire(import.meta.url), __dirname = import.meta.dir;
    await Bun.file(__dirname + require("node:path").sep + "notes.txt").text();`;
  const root = folderWith({
    "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
    "lib/c.ts": "export const c = 3;",
    "lib/d.js": "export const d = await Bun.file(`${import.meta.dir}/query.sql`).text();",
    "lib/query.sql": "SELECT 1",
    ".opencode/tools/_shared.ts": "export const a = 1, b = 2;",
    ".opencode/tools/notes.txt": "\ufeffé `${notes}`",
    ".opencode/tools/later.md": "# Later",
    ".opencode/tools/data.json": '{"n":5}',
    ".opencode/tools/all.ts": `\ufeff${pluginFile(
      'return [a, b, c, d, notes, query, raw, data.n, (await import("./later.md")).default, import.meta.file].join("|");',
      imports,
    ).replaceAll("\n", "\r\n")}`,
  });
  expect(await call(root, "all")).toBe('1|2|3|SELECT 1|é `${notes}`|SELECT 1|{"n":5}|5|# Later|all.ts');
});

test("descriptions survive any copy of zod, defaults are applied, and JSON Schema fields are required", async () => {
  const fields = `{ ours: tool.schema.number().default(2).describe("Ours"), theirs: z.object({ deep: z.string().describe("Deep") }).default({ deep: "d" }).describe("Theirs") }`;
  const root = folderWith({
    ".opencode/tools/mixed.ts": pluginFile(
      "return `${z.core.version.minor} ${JSON.stringify(args)}`;",
      'import { z } from "zod";',
      fields,
    ),
    ".opencode/tools/json.ts": pluginFile("return args.type;", "", '{ type: { type: "string", description: "Kind" } }'),
  });
  cpSync(join(repository, "node_modules/zod-4.1"), join(root, "node_modules/zod"), {
    recursive: true,
    filter: (path) => !/\.(ts|cts)$/.test(path),
  });
  const { client, call: callTool } = await connectOfficial("1.32", [root]);
  const [json, mixed] = (await client.listTools()).tools.map(({ inputSchema }) => inputSchema);
  expect(json).toMatchObject({ properties: { type: { description: "Kind" } }, required: ["type"] });
  expect(mixed.properties).toMatchObject({
    ours: { description: "Ours" },
    theirs: { description: "Theirs", properties: { deep: { description: "Deep" } } },
  });
  expect((await callTool("mixed")).content[0].text).toBe('1 {"ours":2,"theirs":{"deep":"d"}}');
});

test("an object with no fields keeps what it is given", async () => {
  const file = pluginFile("return JSON.stringify(args);", "", "{ data: tool.schema.object({}).optional() }");
  expect(await call(folderWith({ ".opencode/tools/any.ts": file }), "any", 'data={"a":1}')).toBe('{"data":{"a":1}}');
});

test("a broken file gives its file and line, and the other tools keep working", async () => {
  const root = folderWith({
    ".opencode/tools/a.ts": `${IMPORT}\nconst = 1;`,
    ".opencode/tools/b.ts": pluginFile("", 'import help from "./gone.txt";'),
    ".opencode/tools/c.ts": pluginFile(
      "",
      'import text from "./c.txt";\nimport { Database } from "bun:sqlite"; new Database(text);',
    ),
    ".opencode/tools/c.txt": "",
    ".opencode/tools/d.ts": pluginFile("", 'import text from "./c.txt";\nBun.file;\nthrow new Error("no key" + text);'),
    ".opencode/tools/e.ts": `${IMPORT}\nexport default tool({ description: "", args: {}, run() {} });`,
    ".opencode/tools/f.ts": 'export default { description: "", execute() {} };',
    ".opencode/tools/g.ts": pluginFile().replace("args: {}", "parameters: {}"),
    ".opencode/tools/good.ts": pluginFile(),
    ".opencode/tools/h.ts": pluginFile().replace("export default", "const hidden ="),
  });
  expect(await list(root)).toMatchObject({
    code: 1,
    names: ["good"],
    lines: [
      "error: .opencode/tools/a.ts:3: Syntax error: Unexpected token",
      'error: .opencode/tools/b.ts:2: Cannot find "./gone.txt". Check the path.',
      'error: .opencode/tools/c.ts:3: Cannot find "bun:sqlite". Only Bun has it. Run Toolwright under Bun.',
      "error: .opencode/tools/d.ts:4: no key",
      expect.stringMatching(/^error: .opencode\/tools\/e.ts:3: tool\(\) takes .* "execute"/),
      expect.stringMatching(/^error: .opencode\/tools\/f.ts: .* no "args"/),
      'error: .opencode/tools/g.ts:3: tool() takes its arguments as "args", and not as "parameters".',
      expect.stringMatching(/^error: .opencode\/tools\/h.ts:3: .* does not export it/),
    ],
  });
  const { call: callTool } = await connectOfficial("2.6 on 2026-07-28", [root]);
  expect((await callTool("good")).content).toEqual([{ type: "text", text: "ok" }]);
});

test("the home folders and what their settings allow count only with --home, even if home is a repository", async () => {
  const asking = pluginFile('await context.ask({ permission: "edit", patterns: ["a"] }); return "allowed";');
  const home = folderWith({
    ".git/HEAD": "",
    ".config/opencode/tools/config.ts": asking,
    ".config/opencode/opencode.json": '{ "permission": "allow" }',
    ".mendcode/tools/dotted.ts": pluginFile(),
    "work/.opencode/tools/own.ts": pluginFile(),
    "empty/a.txt": "",
  });
  const env = { HOME: home, USERPROFILE: home, XDG_CONFIG_HOME: "" };
  expect((await list(join(home, "work"), [], env)).names).toEqual(["own"]);
  expect((await list(join(home, "work"), ["--home"], env)).names).toEqual(["config", "dotted", "own"]);
  expect((await run(["call", "config", "--home"], { cwd: join(home, "empty"), env })).stdout).toBe("allowed\n");
});

test("tools run in their project, and two projects of one repository share its tools", async () => {
  const native = 'import { tool } from "toolwright"; export default tool({ execute() {} });';
  const root = folderWith({
    ".git/HEAD": "",
    ".opencode/tools/cwd.ts": pluginFile("return [atLoad, process.cwd()].join();", "const atLoad = process.cwd();"),
    "a/tools/a.ts": native,
    "b/tools/b.ts": native,
  });
  expect(await call(folderWith(), "cwd", "--from", root)).toBe(`${root},${root}`);
  expect(await list(root, ["a", "b"])).toMatchObject({ code: 0, names: ["a", "b", "cwd"] });
});

test("a relative --store and --audit start from where the command was given", async () => {
  const asking = pluginFile('await context.ask({ permission: "edit", patterns: ["a"] });');
  const [root, cwd] = [folderWith({ ".opencode/tools/asks.ts": asking }), folderWith()];
  const client = new Client({ name: "official", version: "1" });
  const args = [cli, "serve", root, "--store", "kept.db", "--audit", "calls.jsonl"];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, stderr: "ignore" }));
  await expect(client.callTool({ name: "asks" })).rejects.toThrow("consent approve");
  await client.close();
  expect(readdirSync(cwd)).toEqual(expect.arrayContaining(["kept.db", "calls.jsonl"]));
  expect(readdirSync(root)).toEqual([".opencode"]);
});
