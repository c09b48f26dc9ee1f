import { expect, test } from "vitest";
import { folderWith, kitchen } from "../support/process.ts";
import { run } from "./support.ts";

const tools = [
  { name: "tag", description: "Étiquette", inputSchema: { type: "object", properties: { ids: { type: "array" } } } },
];
const json = JSON.stringify({ tools }, null, 2);

async function lint(args, cwd?) {
  const { code, stdout } = await run(["lint", "--json", ...args], { cwd });
  const findings = JSON.parse(stdout);
  return {
    code,
    findings,
    errors: [...new Set(findings.filter(({ severity }) => severity === "error").map(({ rule }) => rule))],
  };
}

test.each<[string, any]>([
  ["a tools/list result", json],
  ["a JSON-RPC reply", JSON.stringify({ jsonrpc: "2.0", id: 1, result: { tools } })],
  ["an array", JSON.stringify(tools)],
  ["a file with a BOM and CRLF", `\ufeff${json.replaceAll("\n", "\r\n")}`],
  ["a UTF-16 file", Buffer.from(`\ufeff${json}`, "utf16le")],
])("lint reads %s", async (_, content) => {
  const { code, findings } = await lint(
    ["my tools.json", "--target", "openai"],
    folderWith({ "my tools.json": content }),
  );
  const finding = {
    tool: "tag",
    target: "openai",
    rule: "array-items",
    severity: "error",
    path: "/properties/ids",
    message: expect.any(String),
  };
  expect([code, findings]).toEqual([1, [finding]]);
});

test("the report shows each tool's cost, and a finding once for all its targets", async () => {
  const { stdout } = await run(["lint", "t.json"], { cwd: folderWith({ "t.json": json }) });
  expect(stdout).toMatch(
    /^tag {2}~\d+ tokens\n {2}error +array-items at \/properties\/ids \(openai, vscode; a warning for .*codex\)\n/,
  );
  expect(stdout).toMatch(/\n1 tool, ~\d+ tokens, 1 error, \d+ warnings?\n$/);
});

test("our own tools are judged as clients receive them", async () => {
  expect(await lint([kitchen])).toMatchObject({ code: 0, errors: [] });
  expect(await lint([kitchen, "--target", "openai-strict", "--target", "flat,cursor"])).toMatchObject({
    code: 0,
    errors: [],
  });
  const files = {
    "tools/tag.ts": `import { tool } from "toolwright"; export default tool({ ...${JSON.stringify(tools[0])}, execute() {} });`,
  };
  expect((await lint([], folderWith(files))).code).toBe(0);
  const config = 'import { defineApp } from "toolwright"; export default defineApp({ target: "raw" });';
  expect(await lint([], folderWith({ ...files, "toolwright.config.ts": config }))).toMatchObject({
    code: 1,
    errors: ["array-items"],
  });
  expect(await lint([], folderWith({ ...files, "tools/bad.ts": 'import "toolwright"; throw 1;' }))).toMatchObject({
    code: 1,
    errors: [],
  });
});

test.each([
  [["bad.json"], 1, /bad\.json:3 is not valid JSON/],
  [["other.json"], 1, /other\.json: Found no tools/],
  [["absent.json"], 1, /There is no file absent\.json/],
  [["--target", "openia"], 2, /Did you mean "openai"/],
  [["--"], 2, /Put the command/],
])("a mistake is one line: %j", async (args, exit, message) => {
  const { code, stderr } = await run(["lint", ...args], {
    cwd: folderWith({ "bad.json": '{\n"tools": [],\n}', "other.json": '{"a":1}' }),
  });
  expect([code, stderr.trim().split("\n")]).toEqual([exit, [expect.stringMatching(message)]]);
});

test("a project is not warned of what a restricted mode's own lowering settles, while a file is", async () => {
  const open = { ...tools[0], inputSchema: { type: "object", properties: { note: { type: "string" } } } };
  const cwd = folderWith({
    "t.json": JSON.stringify([open]),
    "tools/tag.ts": `import { tool } from "toolwright"; export default tool({ ...${JSON.stringify(open)}, execute() {} });`,
  });
  const warns = async (source) =>
    (await lint([source, "--all"], cwd)).findings.some(({ target }) => target === "openai-strict");
  expect([await warns("."), await warns("t.json")]).toEqual([false, true]);
});

const ordinaryTools = `import { tool, z } from "toolwright";
  const define = (args) => tool({ description: "An ordinary tool", args, execute() {} });
  export const search = define({
    query: z.string().min(1).max(200),
    state: z.enum(["open", "closed"]).default("open"),
    limit: z.int().min(1).max(100).default(20),
  });
  export const mail = define({ to: z.array(z.email()).min(1), cc: z.email().optional() });
  export const book = define({
    start: z.iso.datetime(),
    place: z.object({ zip: z.string().regex(/^[0-9]{5}$/) }).optional(),
    note: z.string().nullable(),
  });
  export const fetch = define({ url: z.url(), headers: z.record(z.string(), z.string()).optional() });
  export const pay = define({
    id: z.uuid(),
    amount: z.number().positive(),
    method: z.discriminatedUnion("kind", [z.object({ kind: z.literal("card") }), z.object({ kind: z.literal("bank") })]),
  });
  export const ping = define({});`;

test("six ordinary tools have no findings, until all or those of a target are asked for", async () => {
  const cwd = folderWith({ "tools/shop.ts": ordinaryTools });
  const { stdout, stderr } = await run(["lint"], { cwd });
  expect(stdout).toMatch(/\n6 tools, ~\d+ tokens, 0 errors, 0 warnings\n$/);
  const omitted = /^--all adds (\d+) notes/.exec(stderr)[1];
  expect((await run(["lint", "--all"], { cwd })).stdout).toContain(`0 errors, ${omitted} warnings`);
  expect((await lint([], cwd)).findings).toEqual([]);
  expect((await lint(["--target", "codex"], cwd)).findings[0].rule).toBe("keyword-ignored");
});

test("a finding is printed once, though its targets differ in severity and in their limits", async () => {
  const cwd = folderWith({ "t.json": JSON.stringify([{ ...tools[0], name: "a tag" }]) });
  const { stdout } = await run(["lint", "t.json"], { cwd });
  expect(stdout.match(/tool-name.*/g)).toEqual([expect.stringMatching(/\(openai, .*; a warning for .*mcp-sdk\)$/)]);
  expect(stdout).toMatch(/\n +mcp-sdk: The name must be/);
});

test("a problem for a restricted mode is shown if the app is served in that mode", async () => {
  const many = Array.from({ length: 21 }, (_, index) => `export const t${index} = tool({ execute() {} });`);
  const files = { "tools/many.ts": `import { tool } from "toolwright";\n${many.join("\n")}` };
  const config = 'import { defineApp } from "toolwright"; export default defineApp({ target: "anthropic-strict" });';
  expect((await lint([], folderWith(files))).findings).toEqual([]);
  const { findings } = await lint([], folderWith({ ...files, "toolwright.config.ts": config }));
  expect(findings).toMatchObject([{ rule: "tool-count", target: "anthropic-strict" }]);
});
