import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith, serve } from "../support/process.ts";
import { installed, runOfficial } from "./tools.ts";

test.each([
  ["2026-07-28", 37, ["json-schema-2020-12", "http-header-validation", "http-custom-header-server-validation"]],
  ["2025-11-25", 30, ["json-schema-2020-12", "server-session-lifecycle"]],
])("passes the official conformance suite for %s: all %i scored scenarios", async (version, count, unscored) => {
  const requirements = readFileSync(installed(`conformance/requirements/${version}.yaml`), "utf8");
  const scored = /^server:\n((?: {2}- .*\n)+)/m.exec(requirements)[1].match(/(?<=- ).*/g);
  expect(scored).toHaveLength(count);

  const { url } = await serve("http", { source: "examples/conformance" });
  const args = ["server", "--url", url, "--requirements", version];
  const { code, stdout } = await runOfficial("conformance/dist/index.js", args, { cwd: folderWith() });
  const passed = [...stdout.matchAll(/^✓ (\S+): [1-9]\d* passed, 0 failed/gm)].map(([, name]) => name);
  expect([...scored, ...unscored].filter((name) => !passed.includes(name))).toEqual([]);
  expect(code).toBe(0);
});

// The task scenarios cannot pass, since a wrapped tool is always served as a plain call.
test.each(["2026-07-28", "2025-11-25"])(
  "passes the scored scenarios for %s with the example wrapped",
  async (version) => {
    const requirements = readFileSync(installed(`conformance/requirements/${version}.yaml`), "utf8");
    const scored = /^server:\n((?: {2}- .*\n)+)/m.exec(requirements)[1].match(/(?<=- ).*/g);
    const inner = await serve("http", { source: "examples/conformance" });
    const { url } = await serve("http", { source: inner.url, args: ["--target", "raw"] });
    const args = ["server", "--url", url, "--requirements", version];
    const { stdout } = await runOfficial("conformance/dist/index.js", args, { cwd: folderWith() });
    const passed = [...stdout.matchAll(/^✓ (\S+): [1-9]\d* passed, 0 failed/gm)].map(([, name]) => name);
    expect([...scored, "json-schema-2020-12"].filter((name) => !passed.includes(name))).toEqual([]);
  },
);

// They are not scored, so a run for a whole revision exits 0 whatever becomes of them.
test.each([
  "tasks-lifecycle",
  "tasks-capability-negotiation",
  "tasks-wire-fields",
  "tasks-request-state-removal",
  "tasks-mrtr-input",
  "tasks-request-headers",
  "tasks-dispatch-and-envelope",
  "tasks-required-task-error",
  "tasks-mrtr-composition",
])("passes the scenario %s", async (scenario) => {
  const { url } = await serve("http", { source: "examples/conformance" });
  const args = ["server", "--url", url, "--scenario", scenario];
  const { code, stdout } = await runOfficial("conformance/dist/index.js", args, { cwd: folderWith() });
  expect(stdout).toMatch(/^Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/m);
  expect(code).toBe(0);
});
