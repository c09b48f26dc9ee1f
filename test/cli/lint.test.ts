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
  expect(stdout).toMatch(/^tag {2}~\d+ tokens\n {2}error +array-items at \/properties\/ids \(openai, .*vscode\)\n/);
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
  const warns = async (source) => (await lint([source], cwd)).findings.some(({ target }) => target === "openai-strict");
  expect([await warns("."), await warns("t.json")]).toEqual([false, true]);
});
