import { expect, test } from "vitest";
import { folderWith, startNode } from "../support/process.ts";
import { linkPackages, typeCheck } from "../support/typescript.ts";

test("the published types infer what they should, and the examples compile", async () => {
  expect(await typeCheck(import.meta.dirname)).toEqual({ code: 0, output: "" });
});

test("importing toolwright loads zod and nothing else", async () => {
  const cwd = folderWith({
    "hooks.mjs": `import { writeSync } from "node:fs";
      export const resolve = (name, context, next) => (/^[.#]|^file:/.test(name) || writeSync(1, name + " "), next(name, context));`,
    "main.mjs": `import { register } from "node:module"; register("./hooks.mjs", import.meta.url); await import("toolwright");`,
  });
  linkPackages(cwd);
  const handle = startNode(["main.mjs"], { cwd });
  await handle.exited;
  expect([...new Set(handle.stdout.trim().split(" "))]).toEqual(["toolwright", "zod"]);
});
