import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openDepot } from "../support/depot.ts";
import { eventually, folderWith, serve } from "../support/process.ts";
import { run } from "./support.ts";

const ID = /[\da-f-]{36}/;

test("a task that call leaves waiting is listed, shown, answered and approved", async () => {
  const { cli, worker, reached } = await openDepot();
  expect(await cli("tasks", "list")).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringContaining("No tasks"),
  });
  const called = await cli("call", "order", "item=\x1b[2Jbolts");
  const id = ID.exec(called.stderr)[0];
  expect(called).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(`toolwright tasks answer ${id} count=…`),
  });
  expect((await cli("tasks", "list")).stdout).toMatch(new RegExp(`${id} +order +input_required +local .* How many`));
  expect((await cli("tasks", "list", "--status", "failed", "--json")).stdout).toBe("[]\n");

  const answer = (...args) => cli("tasks", "answer", id.slice(0, 8), ...args);
  expect(await answer()).toMatchObject({ code: 2, stderr: expect.stringContaining("count=…") });
  expect(await answer("count=0")).toMatchObject({ code: 1, stderr: expect.stringContaining("still waiting") });
  expect((await answer("count=5")).code).toBe(0);
  expect(await answer("count=6")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not waiting for an answer"),
  });

  await worker();
  await eventually(async () =>
    expect((await cli("consent", "list")).stdout).toMatch(new RegExp(`${id} +pending +order .*bolts`)),
  );
  const shown = (await cli("tasks", "show", id)).stdout;
  expect(shown).toMatch(/step +look +done .*\n.*question +amount +done .*\n.*question +buy +waiting .*Buy 5\?/);
  expect(shown).not.toContain("\x1b");
  for (const refused of [[], ["confirm=true"]]) expect((await answer(...refused)).code).toBe(2);
  expect((await answer("--yes")).code).toBe(0);
  await reached("look", "buy 5");
  await eventually(async () =>
    expect(JSON.parse((await cli("tasks", "show", id, "--json")).stdout)).toMatchObject({
      status: "completed",
      steps: ["look", "amount", "buy", "buy"].map((name) => ({ name, state: "done" })),
      result: { content: [{ text: expect.stringContaining("Bought 5") }] },
    }),
  );
  expect(await cli("tasks", "cancel", id)).toMatchObject({ code: 1, stderr: expect.stringContaining("ended already") });
  expect(await cli("tasks", "show", "%")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("There is no task %"),
  });
});

test("the commands that call prints for a waiting task work from any folder, and consent takes the start of an id", async () => {
  const source = folderWith({
    "tools/it.ts": `import { tool, z } from "toolwright";
export default tool({ task: true, execute: (_, ctx) => Promise.all([ctx.consent("go", "Go?"), ctx.input("n", "N?", { n: z.int() })]).then(() => "done") });`,
  });
  const elsewhere = (...args) => run(args, { cwd: folderWith() });
  await elsewhere("call", "it", "--from", source);
  await serve("http", { source, store: "" });
  const [{ taskId }] = JSON.parse((await elsewhere("tasks", "list", "--json", "--from", source)).stdout);
  const [, key, store] = await eventually(async () => {
    const { stdout } = await elsewhere("tasks", "show", taskId, "--from", source);
    return /tasks answer \S+ n=… --key "(\w+)" --store ['"](.+)['"]/.exec(stdout) ?? expect.unreachable(stdout);
  });
  expect((await elsewhere("tasks", "answer", taskId, "n=1", "--key", key, "--store", store)).code).toBe(0);
  expect((await elsewhere("consent", "approve", taskId.slice(0, 8), "--yes", "--store", store)).code).toBe(0);
  await eventually(async () =>
    expect(JSON.parse((await elsewhere("tasks", "list", "--json", "--store", store)).stdout)).toMatchObject([
      { status: "completed", expiresAt: expect.stringMatching(/Z$/) },
    ]),
  );
});

test("call runs its own task and no other, shows its progress, and ends when that is cancelled", async () => {
  const depot = await openDepot();
  await (await depot.client("--no-worker")).start("order");
  const calling = depot.spawn("call", "ship");
  await eventually(() => expect(calling.stderr).toBe(" 30%\n… Loading\n"));
  const [{ taskId }] = JSON.parse((await depot.cli("tasks", "list", "--json")).stdout);
  expect((await depot.cli("tasks", "cancel", taskId)).code).toBe(0);
  expect([await calling.exited, calling.stderr.split("\n").at(-2)]).toEqual([1, "The task was cancelled."]);
  expect(depot.trail()).toEqual(["pack", "load", "aborted"]);

  depot.openGate();
  expect(await depot.cli("call", "ship")).toMatchObject({ code: 0, stdout: expect.stringContaining("loadedBy") });
  expect(depot.trail()).not.toContain("look");
});

test.skipIf(process.platform === "win32")("Ctrl-C cancels the task of a call", async () => {
  const depot = await openDepot();
  const calling = depot.spawn("call", "ship");
  await depot.reached("pack", "load");
  calling.child.kill("SIGINT");
  expect(await calling.exited).toBe(1);
  expect((await depot.cli("tasks", "list")).stdout).toContain("cancelled");
});

test("a server runs the tasks of a store that is made after it has started", async () => {
  const source = folderWith({
    "tools/it.ts": `import { tool } from "toolwright"; export default tool({ task: true, execute: (_, { consent }) => consent("go", "Go?") });`,
  });
  await serve("http", { source, store: "" });
  const id = ID.exec((await run(["call", "it"], { cwd: source })).stderr)[0];
  await run(["consent", "approve", id, "--yes"], { cwd: source });
  await eventually(async () => expect((await run(["tasks", "list"], { cwd: source })).stdout).toContain("completed"));
});

test("the tools for tasks pass lint", async () => {
  const { cli } = await openDepot();
  expect((await cli("lint")).stdout).toContain("task_status");
  const findings = JSON.parse((await cli("lint", "--json")).stdout);
  expect(findings.filter(({ tool }) => tool.startsWith("task_"))).toEqual([]);
});

test("the audit log ties a task's start, an operator's answer and its end together", async () => {
  const source = folderWith({
    "toolwright.config.ts": `import { defineApp } from "toolwright"; export default defineApp({ audit: "audit.jsonl" });`,
    "tools/ask.ts": `import { tool, z } from "toolwright";
      export default tool({ task: true, execute: (_, { input }) => input("n", "How many?", { n: z.int() }) });`,
  });
  const { cli, worker } = await openDepot("sqlite", { source });
  const task = ID.exec((await cli("call", "ask")).stderr)[0].slice(0, 8);
  await cli("tasks", "answer", task, "n=1");
  await worker();
  const records = () =>
    readFileSync(`${source}/audit.jsonl`, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  await eventually(() =>
    expect(records()).toMatchObject([
      { event: "call", outcome: "started", task },
      { event: "answer", outcome: "given", task, via: "operator" },
      { event: "call", outcome: "ok", task },
    ]),
  );
});
