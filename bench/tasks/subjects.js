// The same three-step task on Toolwright and on stock OpenWorkflow. Each gives `start`, `result` and `close`.
import { OpenWorkflow } from "openworkflow";
import { BackendPostgres } from "openworkflow/postgres";
import { BackendSqlite } from "openworkflow/sqlite";
import { tool, z } from "../../dist/index.js";
import { createServer } from "../../dist/server/index.js";
import { createTestClient } from "../../dist/testing/index.js";
import { request } from "./client.js";
import { sqlite } from "./statements.js";

/** Toolwright's default, which stock is given too. */
const limits = { taskConcurrency: 50 };

async function threeSteps(step, n, { onFirst, onLast }) {
  const a = await step("a", () => (onFirst(), n + 1));
  const b = await step("b", () => a * 2);
  const c = await step("c", () => b - n);
  onLast();
  return c;
}

function toolsWith(hooks) {
  return {
    three: tool({ task: true, args: { n: z.int() }, execute: ({ n }, { step }) => threeSteps(step, n, hooks) }),
    waiting: tool({ task: true, execute: (_, { input }) => input("go", "Go on?", { go: z.boolean() }) }),
  };
}

/** Called directly, as stock is, but down the whole path of a call. */
export async function direct(store, hooks) {
  const client = await createTestClient({ tools: toolsWith(hooks), store, limits });
  return {
    start: (n) => client.start("three", { n }),
    result: async (task) => (await task.settled()).result.text,
    close: () => client.close(),
  };
}

/** With the HTTP server, and its client, in the same process as the worker. */
export async function http(store, hooks) {
  const server = await createServer({ tools: toolsWith(hooks), store, limits });
  const target = await server.listen({ port: 0 });
  const call = async (name, args) => (await request(target, "tools/call", { name, arguments: args })).taskId;
  const get = (taskId) => request(target, "tasks/get", { taskId });
  return {
    start: (n) => call("three", { n }),
    result: async (id) => (await get(id)).result?.content[0].text,
    startWaiting: () => call("waiting", {}),
    isWaiting: async (id) => (await get(id)).status === "input_required",
    close: server.close,
  };
}

/** Called directly, with its own worker at the same concurrency. */
export async function stock(store, hooks) {
  const backend = store.startsWith("postgres") ? await BackendPostgres.connect(store) : await openSqlite(store);
  const engine = new OpenWorkflow({ backend });
  const workflow = engine.defineWorkflow({ name: "three" }, ({ input, step }) =>
    threeSteps((name, work) => step.run({ name }, work), input.n, hooks),
  );
  const worker = engine.newWorker({ concurrency: limits.taskConcurrency });
  await worker.start();
  return {
    start: async (n) => (await workflow.run({ n })).workflowRun.id,
    result: async (workflowRunId) => (await backend.getWorkflowRun({ workflowRunId })).output?.toString(),
    close: () => worker.stop().then(() => backend.stop()),
  };
}

/** As its own opener does, and as durably as Toolwright's store. */
async function openSqlite(path) {
  const database = new sqlite.DatabaseSync(path);
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON");
  (await import(new URL("sqlite/sqlite.js", import.meta.resolve("openworkflow")))).migrate(database);
  return new BackendSqlite(database, "default");
}
