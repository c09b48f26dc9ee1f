import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { linkPackages, runPackage, typeCheck } from "../support/typescript.ts";
import { run } from "./support.ts";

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
