import { Session } from "node:inspector/promises";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../support/process.ts";
import { connect, LEGACY, MODERN, textOf } from "../support/wire.ts";

const MAX_FILES = 30;
/** A function counts if it runs in each of this many calls. */
const CALLS = 20;
/** On a busy machine, a store's poll can fire during every call. So a function does not count if it runs in this long a pause. */
const PAUSE_MS = 200;
const project = {
  "tools/text.ts": `import { tool, z } from "toolwright";
    export default tool({ args: { a: z.number(), b: z.number() }, execute: ({ a, b }) => String(a + b) });`,
  "tools/data.ts": `import { tool, z } from "toolwright";
    const args = { a: z.number(), b: z.number() };
    export default tool({ args, output: { sum: z.number() }, execute: ({ a, b }) => ({ sum: a + b }) });`,
};

const root = new URL("../../", import.meta.url).pathname;

/** Returns the functions in src/ that have run since this was last called. */
async function takeFunctions(inspector) {
  const { result } = await inspector.post("Profiler.takePreciseCoverage");
  const ran = new Map();
  for (const { url, scriptId, functions } of result.filter((script) => script.url.includes(`${root}src/`)))
    for (const [{ count, startOffset }] of functions.map(({ ranges }) => ranges))
      if (count > 0) ran.set(`${scriptId} ${startOffset}`, { url, scriptId, startOffset });
  return ran;
}

/** Returns the files in src/ of which a function runs in each warm `call`, by V8's coverage. */
async function filesOf(call) {
  const inspector = new Session();
  inspector.connect();
  onTestFinished(() => inspector.disconnect());
  await inspector.post("Profiler.enable");
  await inspector.post("Profiler.startPreciseCoverage", { callCount: true });
  await call();
  await call();
  await takeFunctions(inspector);
  let always;
  for (let count = 0; count < CALLS; count++) {
    await call();
    const ran = await takeFunctions(inspector);
    always = new Map([...ran].filter(([key]) => always?.has(key) ?? true));
  }
  await delay(PAUSE_MS);
  for (const key of (await takeFunctions(inspector)).keys()) always.delete(key);
  await inspector.post("Debugger.enable");
  const files = new Set();
  for (const { url, scriptId, startOffset } of always.values()) {
    const { scriptSource } = await inspector.post("Debugger.getScriptSource", { scriptId });
    // The test runner puts a getter in front of each export, which is no code of ours.
    if (!scriptSource.startsWith("() => { try { return", startOffset)) files.add(url.split(root)[1]);
  }
  return [...files];
}

test.each([
  ["http", MODERN, "text"],
  ["http", MODERN, "data"],
  ["stdio", MODERN, "data"],
  ["stdio", LEGACY, "data"],
])("a warm call over %s with protocol %s that returns %s runs few files", async (transport, version, name) => {
  const wire = await connect({ transport, version, source: folderWith(project), store: ":memory:" });
  const files = await filesOf(async () => expect(textOf(await wire.call(name, { a: 1, b: 2 }))).toContain("3"));
  expect(files).toContain("src/runtime/call/call-tool.ts");
  expect(files.length, files.join(" ")).toBeLessThanOrEqual(MAX_FILES);
});
