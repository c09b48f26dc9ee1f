// What someone who moves from ActionMCP counts on, each in the form that docs/from-actionmcp.md gives for it.
import { expect, test } from "vitest";
import { eventually, folderWith, run, serve } from "../support/process.ts";
import { join, LEGACY, textOf } from "../support/wire.ts";

const toolFile = (definition) => `import { tool, z } from "toolwright";\nexport default tool(${definition});`;

test("a client of the old server works at the root path: profiles, -32002, masked errors and tasks/resume", async () => {
  const source = folderWith({
    "config/mcp.yml": "staff:\n  tools:\n    - wipe\n    - decide\n    - crash\n",
    "tools/hidden.ts": toolFile('{ execute: () => "" }'),
    "tools/wipe.ts": toolFile('{ consent: true, execute: () => "Wiped." }'),
    "tools/crash.ts": toolFile('{ execute() { throw new Error("The disk is on fire"); } }'),
    "tools/decide.ts": toolFile(
      '{ task: true, execute: async (_, { input }) => (await input("it", "Go on?", { choice: z.string() })).choice }',
    ),
  });
  const store = `${source}/store.db`;
  const server = await serve("http", { source, store, args: ["--path", "/", "--profile", "staff"] });
  server.url = `http://localhost:${new URL(server.url).port}`;
  const wire = await join(server, { version: LEGACY, capabilities: {} });
  expect((await wire.call("hidden")).error.message).toContain("Unknown tool");

  const { code, message } = (await wire.call("wipe")).error;
  expect(code).toBe(-32002);
  await run(["consent", "approve", /approve (\w+)/.exec(message)[1], "--yes", "--store", store], { cwd: source });
  expect(textOf(await wire.call("wipe"))).toBe("Wiped.");

  expect(textOf(await wire.call("crash"))).not.toContain("fire");
  expect((await run(["call", "crash"], { cwd: source })).stderr).toContain("The disk is on fire");

  await wire.openStream();
  const { taskId } = (await wire.call("decide", {}, { task: {} })).result.task;
  await eventually(async () =>
    expect((await wire.request("tasks/get", { taskId })).result.status).toBe("input_required"),
  );
  await wire.request("tasks/resume", { taskId, input: { choice: "go" } });
  expect(textOf(await wire.request("tasks/result", { taskId }))).toBe("go");
  await wire.seen("notifications/tasks/status");
});
