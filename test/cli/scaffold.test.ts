import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { run } from "./support.ts";

const read = (...path) => readFileSync(join(...path), "utf8");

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
