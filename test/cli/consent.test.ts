import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { run } from "./support.ts";

const toolFile = (consent) => `import { tool } from "toolwright";
export default tool({ consent: ${JSON.stringify(consent)}, execute: () => "ran" });`;

test("a grant's name is checked against the project, unless only a store is named", async () => {
  const cwd = folderWith({ "tools/refund.ts": toolFile(true), "tools/wipe.ts": toolFile("always") });
  const grant = (...args) => run(["consent", "grant", ...args], { cwd });
  expect(await grant("refnud")).toMatchObject({ code: 1, stderr: expect.stringContaining('Did you mean "refund"?') });
  expect(existsSync(join(cwd, ".toolwright"))).toBe(false);
  expect(await grant("refund", "--ttl", "999999999999d")).toMatchObject({ code: 0, stderr: "" });
  expect(JSON.parse((await run(["consent", "list", "--json"], { cwd })).stdout)).toEqual({
    requests: [],
    grants: [{ tool: "refund", caller: "local", expiresAt: null }],
  });
  expect((await grant("wipe")).stderr).toMatch(/^warn: .*no grant counts/);
  expect((await grant("other")).stderr).toMatch(/^warn: There is no tool "other"/);
  expect(await grant("refnud", "--store", "other.db")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("not checked"),
  });
});

test("a request in the store of a server with no project is found, and stays out of this project's audit log", async () => {
  const [lone, env] = [folderWith({ "wipe.ts": toolFile(true) }), { XDG_STATE_HOME: folderWith() }];
  const call = () => run(["call", "wipe", "--from", "wipe.ts"], { cwd: lone, env });
  const id = /approve (\w+)/.exec((await call()).stderr)[1];
  const cwd = folderWith({
    "toolwright.config.ts":
      'import { defineApp } from "toolwright"; export default defineApp({ audit: "audit.jsonl" });',
  });
  expect((await run(["consent", "approve", id, "--yes"], { cwd, env })).code).toBe(0);
  expect([(await call()).stdout, readFileSync(join(cwd, "audit.jsonl"), "utf8")]).toEqual(["ran\n", ""]);
});
