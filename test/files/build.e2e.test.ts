import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, repository, run } from "../support/process.ts";

test.each([
  ['() => "text"', false],
  ['(_, ctx) => ctx.upload("it", "Which?").then(({ name }) => name)', true],
])("a Worker that is built for %s has files: %s", async (execute, hasFiles) => {
  const cwd = folderWith({
    "tools/it.ts": `import { tool } from "toolwright"; export default tool({ execute: ${execute} });`,
  });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(join(repository, "node_modules/esbuild"), join(cwd, "node_modules/esbuild"), "junction");
  expect((await run(["build", "--out", "built", "--for", "workerd"], { cwd })).code).toBe(0);
  expect(readFileSync(join(cwd, "built/worker.js"), "utf8").includes("Upload a file")).toBe(hasFiles);
});
