import { expect, test } from "vitest";
import { folderWith, run } from "../support/process.ts";
import { pluginFile } from "./support/plugin.ts";

test("an ask() can be approved on the command line", async () => {
  const body = 'await context.ask({ permission: "bash", patterns: ["ls"] }); return "ran";';
  const cwd = folderWith({ ".opencode/tools/shell.ts": pluginFile(body) });
  const [, id] = /consent approve (\w+)/.exec((await run(["call", "shell"], { cwd })).stderr);
  expect((await run(["consent", "approve", id, "--yes"], { cwd })).code).toBe(0);
  expect((await run(["call", "shell"], { cwd })).stdout).toBe("ran\n");
});
