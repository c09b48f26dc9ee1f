import { existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { describe, expect, onTestFinished, test } from "vitest";
import { openDepot, tasksClient, WITH_TASKS } from "../support/depot.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually, folderWith } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { accept, join, LEGACY, META, MODERN, textOf, transports } from "../support/wire.ts";

const fillIn = ({ params }) => accept("count" in params.requestedSchema.properties ? { count: 3 } : { confirm: true });
const idIn = (result) => result._meta["toolwright/task"].taskId;
const sent = (wire, method) => wire.inbox.filter((message) => message.method === method).map(({ params }) => params);

describe("the extension", () => {
  test("the official client follows a task through its questions", async () => {
    const { url } = await (await openDepot()).serverInProcess();
    const tasks = new TasksClientExtension();
    const options = { capabilities: { elicitation: {} }, versionNegotiation: { mode: "auto" }, extensions: [tasks] };
    const client = new Client({ name: "official", version: "1" }, options as any);
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    onTestFinished(() => client.close());

    const { taskId } = ((await tasks.callTool({ name: "order", arguments: {} })) as any).task;
    const onUpdate = async ({ inputRequests = {} }: any) => {
      for (const key in inputRequests) await tasks.update(taskId, { [key]: fillIn(inputRequests[key]) } as any);
    };
    expect(await tasks.waitFor(taskId, { onUpdate, pollIntervalMs: 20 })).toMatchObject({
      result: { content: [{ text: "Bought 3 nails." }] },
    });
  });

  test("a listener on another node hears of each state, and only of its own tasks", async () => {
    const depot = await openDepot();
    const [here, there] = await Promise.all([
      depot.serverInProcess(),
      depot.serverInProcess("http", { worker: false }),
    ]);
    const [ada, listener, bob] = await Promise.all([
      tasksClient(here, "ada"),
      tasksClient(there, "ada"),
      tasksClient(here, "bob"),
    ]);
    const [own, foreign] = [await ada.start("order"), await bob.start("order")];
    void listener.request("subscriptions/listen", { notifications: { taskIds: [own, foreign, "none"] } });
    expect((await listener.seen("notifications/subscriptions/acknowledged")).params.notifications).toEqual({
      taskIds: [own],
    });

    const latest = (wanted) =>
      eventually(() => expect(sent(listener, "notifications/tasks").at(-1)).toMatchObject(wanted));
    await latest({ status: "input_required", inputRequests: { amount: { method: "elicitation/create" } } });
    expect((await ada.update(own, { amount: accept({ count: 0 }) })).error).toMatchObject({
      code: -32602,
      message: expect.stringContaining("count"),
    });
    await ada.update(own, { amount: accept({ count: 1 }), buy: accept({ confirm: true }) });
    await latest({ statusMessage: "Buy 1?" });
    await ada.update(own, { buy: accept({ confirm: true }) });
    await latest({
      status: "completed",
      result: { content: [{ text: "Bought 1 nails." }] },
      _meta: { [`${META}subscriptionId`]: 2 },
    });
  });

  test("somebody else's task does not exist, and an anonymous one is open to whoever has its id", async () => {
    const server = await (await openDepot()).serverInProcess();
    const [ada, bob, nobody] = await Promise.all([
      tasksClient(server, "ada"),
      tasksClient(server, "bob"),
      tasksClient(server),
    ]);
    const taskId = await ada.start("order");
    await ada.until(taskId, "input_required");
    const params = { taskId, input: { count: 1 }, inputResponses: { amount: accept({ count: 1 }) } };
    for (const other of [bob, nobody]) {
      for (const method of ["get", "update", "cancel", "resume"])
        expect((await other.request(`tasks/${method}`, params)).error.message).toMatch(/^There is no task/);
      for (const name of ["task_status", "task_cancel"])
        expect(textOf(await other.call(name, { taskId }))).toMatch(/^There is no task/);
    }
    expect((await ada.get(taskId)).statusMessage).toBe("How many nails?");

    const anonymous = await nobody.start("order");
    expect((await (await tasksClient(server)).get(anonymous)).taskId).toBe(anonymous);
    expect([textOf(await nobody.call("task_status")), textOf(await ada.call("task_status"))]).toEqual([
      expect.stringMatching(/^There are no tasks to list/),
      expect.stringMatching(new RegExp(`^${taskId} order, from .*: input_required \\(How many nails\\?\\)$`)),
    ]);
  });

  test.each(transports)("on %s, a fault is shown as a call's would be", async (transport) => {
    const client = await tasksClient(await (await openDepot()).serverInProcess(transport));
    const id = await client.start("fail", { how: "rudely" });
    const { result } = await client.until(id, "completed");
    expect(result.isError).toBe(true);
    expect(textOf({ result })).toMatch(
      transport === "http" ? /^Tool "fail" failed unexpectedly.*error id \w+\.$/ : /hunter2/,
    );
    expect(client.server.stderr).not.toContain(id);
    expect((await client.call("fail", { how: "other" })).result).toMatchObject({
      resultType: "complete",
      isError: true,
    });
  });

  test("a server without task tools declares none, and makes no store to look for one", async () => {
    const { store } = await openDepot();
    const server = await serveInProcess("stdio", { store });
    const wire = await join(server, { version: MODERN, capabilities: WITH_TASKS });
    expect((await wire.request("server/discover")).result.capabilities.extensions).toBeUndefined();
    expect((await wire.request("tasks/get", { taskId: crypto.randomUUID() })).error.code).toBe(-32601);
    expect(existsSync(store)).toBe(false);
  });
});

describe("2025-11-25 tasks", () => {
  test("the official client streams a task through its questions", async () => {
    const { client } = await connectOfficial("1.32", (await (await openDepot()).serverInProcess()).url, {
      "elicitation/create": fillIn,
    });
    await client.listTools();
    const messages = [];
    for await (const message of client.experimental.tasks.callToolStream({ name: "order", arguments: {} }))
      messages.push(message);
    expect([messages[0].type, messages.at(-1).result.content]).toEqual([
      "taskCreated",
      [{ type: "text", text: "Bought 3 nails." }],
    ]);
  });

  test.each(transports)("on %s: status, progress, result, list and cancel", async (transport) => {
    const depot = await openDepot();
    const wire = await join(await depot.serverInProcess(transport), { version: LEGACY });
    if (transport === "http") await wire.openStream();
    const support = (await wire.request("tools/list")).result.tools.map(({ name, execution }) => [
      name,
      execution?.taskSupport,
    ]);
    expect(Object.fromEntries(support)).toMatchObject({ ship: "optional", brief: "required", plain: undefined });
    const start = async (name, args = {}, more = {}) =>
      (await wire.call(name, args, { task: {}, ...more })).result.task;

    const { taskId, ttl } = await start("ship", {}, { task: { ttl: 60_000 }, _meta: { progressToken: "p" } });
    expect(ttl).toBe(60_000);
    await eventually(() =>
      expect(sent(wire, "notifications/progress").at(-1)).toMatchObject({
        progressToken: "p",
        progress: 30,
        message: "Loading",
        _meta: { [`${META}related-task`]: { taskId } },
      }),
    );
    const pending = wire.request("tasks/result", { taskId });
    depot.openGate();
    expect((await pending).result).toMatchObject({
      structuredContent: { loadedBy: process.pid },
      _meta: { [`${META}related-task`]: { taskId } },
    });
    await eventually(() =>
      expect(sent(wire, "notifications/tasks/status")).toMatchObject([{ taskId, status: "completed" }]),
    );
    expect((await wire.request("tasks/cancel", { taskId })).error.code).toBe(-32602);

    const failing = { taskId: (await start("fail", { how: "politely" })).taskId };
    expect((await wire.request("tasks/result", failing)).result.isError).toBe(true);
    expect((await wire.request("tasks/get", failing)).result).toMatchObject({
      status: "failed",
      statusMessage: "Out of stock.",
    });
    const throwing = { taskId: (await start("fail", { how: "rudely" })).taskId };
    expect((await wire.request("tasks/result", throwing)).result.isError).toBe(true);
    expect((await wire.request("tasks/get", throwing)).result.status).toBe("failed");
    const waiting = { taskId: (await start("order")).taskId };
    const asked = wire.request("tasks/result", waiting);
    expect((await wire.seen("elicitation/create")).params._meta).toEqual({ [`${META}related-task`]: waiting });
    expect((await wire.request("tasks/cancel", waiting)).result.status).toBe("cancelled");
    expect((await asked).error.message).toContain("cancelled");

    const more = await Promise.all(Array.from({ length: 50 }, () => start("brief", { nap: 600_000 })));
    const first = (await wire.request("tasks/list")).result;
    const second = (await wire.request("tasks/list", { cursor: first.nextCursor })).result;
    expect([first.tasks.length, second.nextCursor]).toEqual([50, undefined]);
    const ids = (tasks) => tasks.map((task) => task.taskId).toSorted();
    expect(ids([...first.tasks, ...second.tasks])).toEqual(ids([...more, { taskId }, failing, throwing, waiting]));
    if (transport === "http")
      expect((await (await join(wire.server, { version: LEGACY })).request("tasks/list")).result.tasks).toEqual([]);
  });

  test("a call is refused if it and its tool disagree about being a task, or its arguments are wrong", async () => {
    const wire = await join(await (await openDepot()).serverInProcess("stdio"), { version: LEGACY });
    const replies = [
      await wire.call("brief"),
      await wire.call("plain", {}, { task: {} }),
      await wire.call("fail", {}, { task: {} }),
    ];
    expect(replies.map(({ error }) => error.code)).toEqual([-32601, -32601, -32602]);
    expect(replies[2].error.message).toContain("how");
  });
});

describe("clients without tasks", () => {
  test.each(officialClients)(
    "%s takes the hand-off of a tool with an output schema, and then its result",
    async (kind) => {
      const depot = await openDepot("sqlite", { limits: { taskWait: 500 } });
      const { client, call } = await connectOfficial(kind, (await depot.serverInProcess()).url, {
        "elicitation/create": fillIn,
      });
      await client.listTools();
      const handOff = await call("ship");
      const taskId = idIn(handOff);
      expect(handOff.content[0].text).toContain(`Call task_status with {"taskId": "${taskId}"}`);
      await depot.reached("pack", "load");
      await eventually(async () =>
        expect((await call("task_status", { taskId, wait: 0 })).content[0].text).toContain("Progress: 30%, Loading"),
      );
      const progress = [];
      const onprogress = ({ message }) => (progress.push(message), depot.openGate());
      await eventually(async () =>
        expect((await call("task_status", { taskId }, { onprogress })).structuredContent).toEqual({
          loadedBy: expect.any(Number),
        }),
      );
      expect(progress[0]).toBe("Loading");
    },
  );

  test.each(officialClients)("%s is asked inline", async (kind) => {
    const depot = await openDepot();
    const answers = [accept({ count: 0 })];
    const messages = [];
    const reply = (request) => (messages.push(request.params.message), answers.shift() ?? fillIn(request));
    const { call } = await connectOfficial(kind, (await depot.serverInProcess()).url, { "elicitation/create": reply });
    expect((await call("order")).content).toEqual([{ type: "text", text: "Bought 3 nails." }]);
    expect(messages).toEqual([
      "How many nails?",
      expect.stringContaining("did not fit"),
      expect.stringMatching(/Buy 3\?[^]*"item": "nails"/),
    ]);
    expect(depot.trail()).toEqual(["look", "buy 3"]);
  });

  test("on 2026-07-28 the answer to a task's question can reach a server that never saw the call", async () => {
    const depot = await openDepot();
    const first = await join(await depot.serverInProcess(), { version: MODERN });
    const { requestState } = (await first.call("order")).result;
    await first.server.close();
    const second = await join(await depot.serverInProcess(), { version: MODERN });
    expect((await second.call("ship", {}, { requestState })).error.message).toContain("belongs to another call");
    const { result } = await second.call(
      "order",
      {},
      { requestState, inputResponses: { amount: accept({ count: 4 }) } },
    );
    expect([Object.keys(result.inputRequests), depot.trail()]).toEqual([["buy"], ["look"]]);
  });

  test.each([MODERN, LEGACY])("on %s a form that is dismissed leaves the task waiting", async (version) => {
    const wire = await join(await (await openDepot()).serverInProcess("stdio"), { version });
    wire.onQuestion = () => ({ action: "cancel" });
    const taskId = idIn((await wire.converse("order")).result);
    wire.onQuestion = fillIn;
    expect(textOf(await wire.converse("task_status", { taskId }))).toBe("Bought 3 nails.");
  });

  test("an open form is withdrawn when the wait is over, and put again by task_status", async () => {
    const depot = await openDepot("sqlite", { limits: { taskWait: 800 } });
    const wire = await join(await depot.serverInProcess("stdio"), { version: LEGACY });
    const taskId = idIn((await wire.call("order")).result);
    wire.onQuestion = fillIn;
    await eventually(async () => expect(textOf(await wire.call("task_status", { taskId }))).toBe("Bought 3 nails."));
    expect(sent(wire, "elicitation/create").length - sent(wire, "notifications/cancelled").length).toBe(2);
  });

  test("a consent that no form could show is not for the client to give", async () => {
    const source = folderWith({
      "tools/it.ts": `import { tool } from "toolwright"; export default tool({ task: true, execute: (_, { consent }) => consent("go", "Go?"), additionalProperties: true });`,
    });
    const client = await tasksClient(await (await openDepot("sqlite", { source })).serverInProcess());
    const id = await client.start(
      "it",
      Object.fromEntries(Array.from({ length: 50 }, (_, index) => [index, "x".repeat(500)])),
    );
    expect(
      (await client.until(id, { statusMessage: expect.stringContaining(`consent approve ${id}`) })).inputRequests,
    ).toEqual({});
    await client.update(id, { go: accept({ confirm: true }) });
    expect((await client.get(id)).status).toBe("input_required");
  });

  test("the time that a question before the task takes is taken from the wait", async () => {
    const source = folderWith({
      "toolwright.config.ts": `import { defineApp } from "toolwright"; export default defineApp({ limits: { taskWait: 2600 } });`,
      "tools/it.ts": `import { tool } from "toolwright"; export default tool({ task: true, consent: true, execute: (_, { sleep }) => sleep("nap", 2000) });`,
    });
    const wire = await join(await serveInProcess("stdio", { source }), { version: LEGACY });
    wire.onQuestion = () => delay(1600, accept({ confirm: true }));
    expect(textOf(await wire.call("it"))).toContain("has not finished");
  });
});
