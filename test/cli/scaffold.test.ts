import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, run } from "../support/process.ts";
import { linkPackages, runPackage, typeCheck } from "../support/typescript.ts";

const read = (...path) => readFileSync(join(...path), "utf8");

test("what init and generate write type-checks, and passes its own tests", async () => {
  const parent = folderWith();
  expect((await run(["init", "My Tools"], { cwd: parent })).stdout).toContain('cd "My Tools"');
  const cwd = join(parent, "My Tools");
  const { name, dependencies } = JSON.parse(read(cwd, "package.json"));
  expect([name, existsSync(join(cwd, dependencies.toolwright.replace("file:", "")))]).toEqual(["my-tools", true]);

  const title = 'Send "it" `${now}`\n\\';
  for (const args of [
    [
      "tool",
      "SendEmail",
      "to:string",
      "cc:string[]",
      "limit:number?",
      "--destructive",
      "--open-world",
      "--title",
      title,
    ],
    [
      "tool",
      "HTTPGet",
      "class",
      "dry-run:boolean",
      "n:int[]?",
      "on:date",
      "by:email",
      "at:url",
      "opts:object",
      "--read-only",
      "--idempotent",
    ],
    ["tool", "ping"],
    ["prompt", "code-review", "lines:integer"],
    ["resource", "UserPage", "id"],
  ]) {
    expect(await run(["generate", ...args], { cwd })).toMatchObject({ code: 0, stderr: "" });
  }

  const { tools } = JSON.parse((await run(["list", "--json"], { cwd })).stdout);
  expect(tools.map((tool) => tool.name)).toEqual(["add", "http_get", "ping", "send_email"]);
  expect(tools[1].annotations).toEqual({ readOnlyHint: true, idempotentHint: true });
  expect(tools[3]).toMatchObject({
    title,
    annotations: { destructiveHint: true, openWorldHint: true },
    inputSchema: {
      properties: { to: { type: "string" }, cc: { items: { type: "string" } }, limit: { type: "number" } },
      required: ["to", "cc"],
    },
  });
  expect((await run(["call", "send_email", "to=a", "cc=b", "cc=7"], { cwd })).stdout).toContain(
    '{"to":"a","cc":["b","7"]}',
  );

  linkPackages(cwd);
  expect(await typeCheck(cwd)).toEqual({ code: 0, output: "" });
  expect(await runPackage("vitest/vitest.mjs", ["run"], cwd)).toEqual({
    code: 0,
    output: expect.stringContaining("6 passed"),
  });
});

test.each(["tools/add.ts", "tools/add.test.ts", "tools/add.js"])(
  "generate writes nothing where %s exists",
  async (path) => {
    const cwd = folderWith({ [path]: "mine" });
    expect(await run(["generate", "tool", "Add"], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("already exists"),
    });
    expect([readdirSync(join(cwd, "tools")).length, read(cwd, path)]).toEqual([1, "mine"]);
  },
);

test("generate works in a folder that is no project yet", async () => {
  const cwd = folderWith();
  await run(["generate", "tool", "Hello", "to"], { cwd });
  expect((await run(["call", "hello", "to=you"], { cwd })).stdout).toBe('Hello: {"to":"you"}\n');
});

test("init keeps what a folder already has", async () => {
  const manifest = { name: "mine", scripts: { start: "node ." }, dependencies: { toolwright: "file:../elsewhere" } };
  const cwd = folderWith({
    "package.json": `\ufeff${JSON.stringify(manifest, null, "\t").replaceAll("\n", "\r\n")}`,
    "README.md": "mine",
  });
  expect((await run(["init"], { cwd })).code).toBe(0);
  expect(JSON.parse(read(cwd, "package.json"))).toMatchObject({
    ...manifest,
    scripts: { start: "node .", test: "vitest run" },
  });
  expect(read(cwd, "package.json")).toMatch(/^\{\r\n\t"name"/);
  expect([read(cwd, "README.md"), existsSync(join(cwd, "vendor"))]).toEqual(["mine", false]);
  expect(await run(["init"], { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining("a project already") });

  expect((await run(["init", "README.md/inner"], { cwd })).stderr).toContain("README.md is a file");

  const damaged = folderWith({ "package.json": "{" });
  expect([(await run(["init"], { cwd: damaged })).code, readdirSync(damaged)]).toEqual([1, ["package.json"]]);
});

test("init only adds to a package.json, also one in UTF-16", async () => {
  const own = '{\n    "files": ["a", "b"],\n    "dependencies": { "toolwright": "*" }';
  const cwd = folderWith({ "package.json": Buffer.from(`\ufeff${own}\n}\n`, "utf16le") });
  expect((await run(["init"], { cwd })).code).toBe(0);
  expect(read(cwd, "package.json")).toContain(`${own},\n    "scripts": {\n        "dev": "toolwright dev",`);
});

test.each([
  ["toolwright.config.ts", "tools/mail"],
  ["package.json", "tools/mail"],
  ["README.md", "tools"],
])("generate finds the root beside %s from %s", async (marker, below) => {
  const root = folderWith({ [marker]: "{}", [`${below}/keep.txt`]: "" });
  expect((await run(["generate", "tool", "Hello"], { cwd: join(root, below) })).code).toBe(0);
  expect([existsSync(join(root, "tools/hello.ts")), existsSync(join(root, below, "tools"))]).toEqual([true, false]);
});
