import { describe, expect, test } from "vitest";
import { openDepot, tasksClient } from "../support/depot.ts";
import { eventually, folderWith } from "../support/process.ts";
import { accept, everyWire, join, LEGACY, textOf } from "../support/wire.ts";

const idIn = (result) => result._meta["toolwright/task"].taskId;

test("an operator is shown the whole arguments of a consent that a form would shorten", async () => {
  const source = folderWith({
    "tools/it.ts": `import { tool, z } from "toolwright";
      export default tool({ task: true, args: { sql: z.string() }, execute: (_, { consent }) => consent("go", "Go?") });`,
  });
  const depot = await openDepot("sqlite", { source });
  const client = await tasksClient(await depot.serverInProcess());
  const id = await client.start("it", { sql: `${"x".repeat(9000)} the end` });
  await client.until(id, "input_required");
  const listed = await depot.cli("consent", "list", "--json");
  expect(JSON.parse(listed.stdout).requests[0].arguments).toContain("the end");
  const approved = await depot.cli("consent", "approve", id, "--yes");
  expect(approved.stdout + approved.stderr).toContain("the end");
});

describe("clients without tasks", () => {
  test.each(everyWire)(
    "with no forms, a model can answer a question and never a consent: %j",
    async ({ transport, version }) => {
      const depot = await openDepot();
      const wire = await join(await depot.serverInProcess(transport), { version, capabilities: {} });
      const first = await wire.call("order");
      const taskId = idIn(first.result);
      expect([first.result.isError, textOf(first)]).toEqual([
        undefined,
        expect.stringMatching(/How many nails\?\nCall task_answer with .*"key": "amount".*"count"/),
      ]);
      expect(textOf(await wire.call("task_answer", { taskId, input: { count: "many" } }))).toContain("still waiting");

      const command = /toolwright (consent approve \S+)/.exec(
        textOf(await wire.call("task_answer", { taskId, input: { count: 2 } })),
      )[1];
      for (const more of [{}, { key: "buy" }]) {
        const yes = { taskId, input: { confirm: true }, ...more };
        expect(textOf(await wire.call("task_answer", yes))).toContain("only the user can give");
        expect((await wire.request("tasks/resume", yes)).error.message).toContain("only the user can give");
      }
      await wire.call(
        "task_status",
        { taskId },
        { requestState: `task.${taskId}`, inputResponses: { buy: accept({ confirm: true }) } },
      );
      expect([(await depot.cli("tasks", "list")).stdout, depot.trail()]).toEqual([
        expect.stringContaining("input_required"),
        ["look"],
      ]);

      expect((await depot.cli(...command.split(" "), "--yes")).code).toBe(0);
      expect(textOf(await wire.call("task_status", { taskId }))).toBe("Bought 2 nails.");
      expect(textOf(await wire.call("task_cancel", { taskId }))).toBe("The task had ended already: it is completed.");
    },
  );

  test("cancelling the call cancels its task, but leaving or a shutdown does not", async () => {
    const depot = await openDepot("sqlite", { limits: { shutdownGrace: 300 } });
    const wire = await join(await depot.server(), { version: LEGACY });
    void wire.call("ship");
    await depot.reached("pack", "load");
    await wire.cancel(wire.lastId);
    await depot.reached("pack", "load", "aborted");

    void wire.call("ship");
    await depot.reached("pack", "load", "aborted", "pack", "load");
    wire.disconnect(wire.lastId);
    const waiting = wire.call("ship");
    await eventually(() => expect(depot.trail()).toHaveLength(7));
    wire.server.child.kill("SIGTERM");
    expect(textOf(await waiting)).toContain("It goes on as the task");
    await wire.server.exited;
    const statuses = JSON.parse((await depot.cli("tasks", "list", "--json")).stdout).map(({ status }) => status);
    expect(statuses).toEqual(["working", "working", "cancelled"]);
  });
});
