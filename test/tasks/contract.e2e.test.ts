// What has to hold on either store, with real processes that die, freeze and are replaced.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import postgres from "postgres";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { faultRun } from "../../bench/tasks/fault-run.js";
import { openDepot, tasksClient } from "../support/depot.ts";
import { eventually, folderWith, repository } from "../support/process.ts";
import { emptyStore, storeAt, storeKinds } from "../support/stores.ts";
import { accept } from "../support/wire.ts";

const limits = { taskLease: 2000 };
const kill = (server) => (server.child.kill("SIGKILL"), server.exited);

/** A client of a server that only accepts tasks. No test kills that server, so it runs in this process. */
const withoutWorker = async (depot) => tasksClient(await depot.serverInProcess("http", { worker: false }));

/** Holds SQLite's write lock while `work` runs. PostgreSQL has no lock on the whole store. */
async function withWriteLock(store, work) {
  const { sqlite } = (await store.open()).database;
  sqlite?.exec("BEGIN IMMEDIATE");
  await work();
  sqlite?.exec("COMMIT");
}

describe.each(storeKinds)("on %s", (kind) => {
  const engine = kind === "postgres" ? "toolwright_engine." : "";
  const rows = (store, table) => storeAt(store).query<any>(`SELECT * FROM ${table}`);

  test("processes that start at once on an empty store all serve, and run each step once", async () => {
    const depot = await openDepot(kind);
    depot.openGate();
    const clients = await Promise.all([1, 2, 3, 4].map(() => depot.client()));
    const ids = await Promise.all(clients.flatMap((client) => Array.from({ length: 15 }, () => client.start("ship"))));
    for (const id of ids) await clients[0].until(id, "completed");
    expect(depot.trail().toSorted()).toEqual(["load", "loaded", "pack", "send"].flatMap((line) => ids.map(() => line)));
    expect(clients.map(({ server }) => server.stderr.replace(/^Serving.*\n/, ""))).toEqual(["", "", "", ""]);
  });

  test("a step that outlasts its lease runs once; after kill -9 it runs again, and the one before does not", async () => {
    const depot = await openDepot(kind, { limits });
    const first = await depot.client();
    const id = await first.start("ship");
    await depot.reached("pack", "load");
    const second = await depot.client();
    await delay(limits.taskLease * 1.5);
    expect([depot.trail(), (await second.get(id)).statusMessage]).toEqual([["pack", "load"], "Loading"]);

    await kill(first.server);
    depot.openGate();
    const { result } = await second.until(id, "completed");
    expect(result.structuredContent).toEqual({ loadedBy: second.server.child.pid });
    expect(depot.trail()).toEqual(["pack", "load", "load", "loaded", "send"]);
  });

  test.skipIf(process.platform === "win32")(
    "a frozen worker loses its task, and what it then writes is refused",
    async () => {
      const depot = await openDepot(kind, { limits });
      const [client, frozen] = await Promise.all([depot.client("--no-worker"), depot.worker()]);
      const id = await client.start("ship");
      await client.until(id, { statusMessage: "Loading" });
      const store = storeAt(depot.store);
      // A process that is frozen within a write to SQLite would hold up every other.
      await withWriteLock(store, () => {
        frozen.child.kill("SIGSTOP");
        return delay(50);
      });
      const other = await depot.worker();
      await depot.reached("pack", "load", "load");
      depot.openGate();
      await client.until(id, "completed");

      frozen.child.kill("SIGCONT");
      await eventually(() => expect(depot.trail().length).toBeGreaterThan(5));
      frozen.child.kill("SIGTERM");
      await frozen.exited;
      expect(depot.trail().filter((line) => line === "send")).toHaveLength(1);
      expect((await client.get(id)).result.structuredContent).toEqual({ loadedBy: other.child.pid });
    },
  );

  const projectWith = (body) =>
    folderWith({
      "toolwright.config.ts": `import { defineApp } from "toolwright";
        export default defineApp({ limits: JSON.parse(process.env.LIMITS) });`,
      "tools/it.ts": `import { appendFileSync } from "node:fs";
        import { tool } from "toolwright";
        const note = (line) => appendFileSync(process.env.TRAIL, line + "\\n");
        export default tool({ task: true, async execute(_, { step, sleep }) { ${body} } });`,
    });

  test("a step that blocks the event loop for longer than its lease keeps it", async () => {
    const block = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5000)";
    const source = projectWith(`return step("dump", () => (note("dump"), ${block}));`);
    const depot = await openDepot(kind, { source, limits: { taskLease: 3000 } });
    const [client] = await Promise.all([withoutWorker(depot), depot.worker(), depot.worker()]);
    await client.until(await client.start("it"), "completed");
    expect(depot.trail()).toEqual(["dump"]);
  });

  test.each([
    ["the store's clock, with one worker", 1, 0],
    ["this machine's clock, with two workers", 2, 2000],
  ])("no step is repeated after a jump of %s", async (_, workers, jump) => {
    const depot = await openDepot(kind, { limits: { taskLease: 6000 } });
    const client = await tasksClient(await depot.serverInProcess());
    const id = await client.start("ship");
    await depot.reached("pack", "load");
    if (workers === 2) await depot.serverInProcess();
    // After a jump, the lease has run out, and the time that the process has measured is behind the clock.
    const now = performance.now.bind(performance);
    const measured = vi.spyOn(performance, "now").mockImplementation(() => now() - jump);
    onTestFinished(() => measured.mockRestore());
    await storeAt(depot.store).query(`UPDATE ${engine}workflow_runs SET available_at = created_at`);
    await client.until(await client.start("fail", { how: "politely" }), "completed");
    depot.openGate();
    await client.until(id, "completed");
    expect(depot.trail()).toEqual(["pack", "load", "loaded", "send"]);
  });

  test("hung steps that take every slot are named in the log", async () => {
    const source = projectWith(`await step("fetch", () => new Promise(() => {}));`);
    const depot = await openDepot(kind, { source, limits: { taskLease: 1000, taskConcurrency: 1 } });
    const client = await depot.client();
    const id = await client.start("it");
    await eventually(() => expect(client.server.stderr).toContain(`it ${id.slice(0, 8)} in the step "fetch"`));
  });

  test("a task that waits in memory is handed on at once by a server that closes", async () => {
    const source = projectWith(`for (const n of [1, 2, 3, 4, 5, 6]) await sleep("short " + n, 30);
      await step("before", () => note("before"));
      await sleep("long", "10m");`);
    const depot = await openDepot(kind, { source, limits: { taskLease: 600_000, shutdownGrace: 600_000 } });
    const client = await depot.client();
    await client.start("it");
    await depot.reached("before");
    await delay(200);
    client.server.child.kill("SIGTERM");
    expect(await client.server.exited).toBe(0);
    expect(await rows(depot.store, `${engine}workflow_runs`)).toMatchObject([{ worker_id: null }]);
  });

  test("a cancel on one node fires the signal on another, which only accepted the task", async () => {
    const depot = await openDepot(kind, { limits: { taskLease: 600_000 } });
    const client = await withoutWorker(depot);
    const id = await client.start("ship");
    await delay(300);
    expect(depot.trail()).toEqual([]);
    await depot.worker();
    await depot.reached("pack", "load");
    await client.request("tasks/cancel", { taskId: id });
    await depot.reached("pack", "load", "aborted");
    expect((await client.get(id)).status).toBe("cancelled");
  });

  test("a question outlives its process, and of racing answers exactly one counts", async () => {
    const depot = await openDepot(kind);
    const first = await tasksClient(await depot.server(), "ada.secret-token");
    const taskId = await first.start("order");
    await first.until(taskId, "input_required");
    await eventually(async () => expect((await rows(depot.store, `${engine}workflow_runs`))[0].worker_id).toBe(null));
    await kill(first.server);

    const nodes = await Promise.all([1, 2].map(async () => tasksClient(await depot.server(), "ada.other-token")));
    const replies = await Promise.all(
      [1, 2, 3, 4, 5, 6].map((count) => nodes[count % 2].request("tasks/resume", { taskId, input: { count } })),
    );
    const winners = replies.flatMap(({ error }, index) => (error ? [] : index + 1));
    expect(winners).toHaveLength(1);
    await nodes[0].until(taskId, { statusMessage: `Buy ${winners[0]}?` });
    await nodes[1].update(taskId, { buy: accept({ confirm: true }) });
    await depot.reached("look", `buy ${winners[0]}`);

    const tables = [
      "toolwright_tasks",
      ...["workflow_runs", "step_attempts", "workflow_signals"].map((name) => engine + name),
    ];
    expect(JSON.stringify(await Promise.all(tables.map((table) => rows(depot.store, table))))).not.toContain("-token");
  });

  test("the time of a task's last update moves on when it is answered, with no worker to read the answer", async () => {
    const depot = await openDepot(kind);
    const [client, worker] = await Promise.all([withoutWorker(depot), depot.worker()]);
    const id = await client.start("order");
    const asking = await client.until(id, "input_required");
    worker.child.kill("SIGTERM");
    await worker.exited;
    await client.update(id, { amount: accept({ count: 2 }) });
    const answered = await client.until(id, "working");
    expect(Date.parse(answered.lastUpdatedAt)).toBeGreaterThan(Date.parse(asking.lastUpdatedAt));
  });

  test("a task that kills its process every time is given up, and the one beside it is not", async () => {
    const depot = await openDepot(kind, { limits: { taskLease: 1000, taskCrashes: 3 } });
    const client = await withoutWorker(depot);
    const [innocent, guilty] = [await client.start("ship"), await client.start("fail", { how: "fatally" })];
    let isOver = false;
    const supervising = (async () => {
      for (let deaths = 0; !isOver; deaths++) {
        if (deaths === 3) depot.openGate();
        await depot.spawn("worker").exited;
      }
    })();
    onTestFinished(() => void ((isOver = true), supervising));
    await vi.waitFor(() => expect(depot.trail().filter((line) => line === "die").length).toBeGreaterThan(1), 30_000);
    depot.openGate();
    const failed = await vi.waitFor(() => client.until(guilty, "failed"), 40_000);
    isOver = true;
    expect(failed.error.message).toMatch(/died 3 times in a row/);
    await client.until(innocent, "completed");
  }, 120_000);

  test("a task that has woken goes ahead of new ones, however few they are", async () => {
    const depot = await openDepot(kind, { limits: { taskConcurrency: 1 } });
    const client = await tasksClient(await depot.serverInProcess());
    const asking = await client.start("order");
    const [key] = Object.keys((await client.until(asking, "input_required")).inputRequests);
    await client.start("ship");
    await depot.reached("look", "pack", "load");
    const newer = await client.start("ship");
    await client.update(asking, { [key]: { action: "decline" } });
    depot.openGate();
    const ended = async (id) => Date.parse((await client.until(id, "completed")).lastUpdatedAt);
    expect(await ended(asking)).toBeLessThan(await ended(newer));
  });

  test("tasks that were killed again and again, and so run one at a time, still go ahead of a backlog", async () => {
    // One caller gets half of a worker.
    const depot = await openDepot(kind, { limits: { taskLease: 1000, taskConcurrency: 4 } });
    const client = await withoutWorker(depot);
    const victims = [await client.start("ship"), await client.start("ship")];
    for (const loads of [2, 4, 6]) {
      const worker = await depot.worker();
      await eventually(() => expect(depot.trail().filter((line) => line === "load")).toHaveLength(loads));
      await kill(worker);
    }
    const backlog = await Promise.all(Array.from({ length: 60 }, () => client.start("dawdle")));
    await delay(1000);
    depot.openGate();
    await depot.worker();
    for (const id of victims) await client.until(id, "completed");
    expect(depot.trail().filter((line) => line === "dawdle").length).toBeLessThan(backlog.length);
  });

  test("SIGTERM lets a running step finish, and leaves the rest for the next worker", async () => {
    const depot = await openDepot(kind, { limits: { taskLease: 600_000 } });
    const client = await depot.client();
    const id = await client.start("ship");
    await depot.reached("pack", "load");
    client.server.child.kill("SIGTERM");
    await eventually(async () => expect(await client.get(id).catch(() => {})).toBeUndefined());
    depot.openGate();
    expect([await client.server.exited, depot.trail()]).toEqual([0, ["pack", "load", "loaded"]]);
    await depot.server("stdio");
    await depot.reached("pack", "load", "loaded", "send");
  });

  test("a step that outlasts the grace period is told, and handed on without waiting for its lease", async () => {
    const depot = await openDepot(kind, { limits: { taskLease: 600_000, shutdownGrace: 200 } });
    const [client, first] = await Promise.all([withoutWorker(depot), depot.worker()]);
    await client.start("ship");
    await depot.reached("pack", "load");
    first.child.kill("SIGTERM");
    await depot.worker();
    await depot.reached("pack", "load", "aborted", "load");
  });

  test("a waiting task goes on with new code, and waits for a worker that has its tool", async () => {
    const code = (name, args, body) => `import { tool, z } from "toolwright";
      export default tool({ name: "${name}", task: true, args: ${args}, async execute({ n, unit }, { step, input, sleep }) { ${body} } });`;
    const ask = `const { word } = await input("word", "Word?", { word: z.string() });`;
    const source = folderWith({
      "tools/it.ts": code(
        "it",
        "{ n: z.int() }",
        `await step("gone", () => 0); await step("kept", () => "old"); await Promise.all([sleep("dropped", 2000), (async () => { ${ask} })()]);`,
      ),
    });
    const depot = await openDepot(kind, { source });
    const old = await depot.client();
    const id = await old.start("it", { n: 9 });
    await old.until(id, "input_required");
    old.server.child.kill("SIGTERM");
    await old.server.exited;

    writeFileSync(join(source, "tools/it.ts"), code("other", "{}", ""));
    const lacking = await depot.client();
    await lacking.update(id, { word: accept({ word: "hi" }) });
    await eventually(() => expect(lacking.server.stderr).toContain('is deferred: This process has no tool "it"'));
    const body = `const first = await step("added", () => "new"); const kept = await step("kept", () => "new"); ${ask} await sleep("nap", 2500); return [first, kept, word, n].join();`;
    writeFileSync(join(source, "tools/it.ts"), code("it", "{ n: z.int().max(5) }", body));
    await depot.worker();
    lacking.server.child.kill("SIGTERM");
    const { result } = await (await withoutWorker(depot)).until(id, "completed");
    expect(result.content[0].text).toBe("new,old,hi,9");
    // A sleep that nothing waits for any more must not wake the task over and over.
    expect((await rows(depot.store, `${engine}workflow_runs`))[0].attempts).toBeLessThan(20);
  });

  test("a task expires once it has ended, and nothing of it is left", async () => {
    const depot = await openDepot(kind);
    const client = await depot.client();
    const [ended, sleeping] = [await client.start("brief"), await client.start("brief", { nap: 600_000 })];
    await eventually(async () =>
      expect((await client.request("tasks/get", { taskId: ended })).error?.code).toBe(-32602),
    );
    await depot.worker();
    await eventually(async () => expect(await rows(depot.store, "toolwright_tasks")).toMatchObject([{ id: sleeping }]));
    expect(await rows(depot.store, `${engine}workflow_runs`)).toMatchObject([{ id: sleeping }]);
    expect(await rows(depot.store, `${engine}step_attempts`)).toMatchObject([{ workflow_run_id: sleeping }]);
    expect((await client.get(sleeping)).status).toBe("working");
  });

  test("a store whose tasks are from a newer engine is refused", async () => {
    const depot = await openDepot(kind);
    const store = storeAt(depot.store);
    expect((await depot.cli("migrate")).code).toBe(0);
    await store.query(`INSERT INTO ${engine}openworkflow_migrations VALUES (99)`);
    expect(await depot.cli("worker")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("a newer Toolwright made its tasks"),
    });
  });

  test("under random kill -9 no task is lost, and no finished step is repeated", async () => {
    const outcome = await faultRun({ store: await emptyStore(kind), tasks: 60, kills: 4, limits });
    expect(outcome).toMatchObject({ tasks: 60, lost: 0, wrong: 0, repeated: 0 });
    expect(outcome.takenOver).toBeGreaterThan(0);
  }, 120_000);
});

test("on SQLite, the engine's claim reads no more than the next run", async () => {
  const depot = await openDepot();
  await depot.cli("migrate");
  const engine = readFileSync(join(repository, "node_modules/openworkflow/dist/sqlite/backend.js"), "utf8");
  const claim = /SELECT "id"\s+FROM "workflow_runs"[^`]+CASE WHEN[^`]+/.exec(engine)[0];
  const plan = await storeAt(depot.store).query<any>(`EXPLAIN QUERY PLAN ${claim}`, "toolwright", "2030", "2030");
  expect(plan.map(({ detail }) => detail)).toEqual([expect.stringContaining("INDEX toolwright_runs_next")]);
});

test.skipIf(!storeKinds.includes("postgres"))("a role that may not create a schema uses a ready-made one", async () => {
  const admin = await emptyStore("postgres");
  const role = `tasks_${randomUUID().replaceAll("-", "")}`;
  const sql = postgres(admin, { max: 1 });
  await sql.unsafe(`CREATE ROLE ${role} LOGIN PASSWORD 'test'; GRANT ALL ON SCHEMA public TO ${role};
    CREATE SCHEMA toolwright_engine AUTHORIZATION ${role}`);
  onTestFinished(() => sql.unsafe(`DROP OWNED BY ${role} CASCADE; DROP ROLE ${role}`).then(() => sql.end()));
  const store = Object.assign(new URL(admin), { username: role, password: "test" }).href;
  const depot = await openDepot("postgres", { store });
  depot.openGate();
  const client = await tasksClient(await depot.serverInProcess());
  await client.until(await client.start("ship"), "completed");
});

test("a step's result is kept while another process holds SQLite's write lock", async () => {
  const depot = await openDepot("sqlite");
  const client = await depot.client();
  const id = await client.start("ship");
  await client.until(id, { statusMessage: "Loading" });
  await withWriteLock(storeAt(depot.store), () => {
    depot.openGate();
    return delay(1000);
  });
  await client.until(id, "completed");
  expect(depot.trail()).toEqual(["pack", "load", "loaded", "send"]);
});

// It needs a server of its own, which the script can start on Debian.
test.skipIf(!storeKinds.includes("postgres") || !existsSync("/usr/lib/postgresql"))(
  "tasks ride out a restart of PostgreSQL, also the one whose step ends meanwhile",
  async () => {
    const folder = mkdtempSync(join(tmpdir(), "toolwright-postgres-"));
    const control = async (action) =>
      (await promisify(execFile)(join(repository, ".ci/postgres"), [action, folder])).stdout.trim();
    onTestFinished(() => control("stop").then(() => rmSync(folder, { recursive: true })));
    const depot = await openDepot("postgres", { store: await control("start"), limits: { taskLease: 60_000 } });
    const client = await depot.client();
    const waiting = await client.start("order");
    await client.until(waiting, "input_required");
    const running = await client.start("ship");
    await client.until(running, { statusMessage: "Loading" });

    await control("stop");
    depot.openGate();
    await depot.reached("look", "pack", "load", "loaded");
    expect((await client.call("ship")).result).toMatchObject({ isError: true });
    await control("start");

    await client.until(running, "completed");
    await client.update(waiting, { amount: accept({ count: 2 }) });
    await client.until(waiting, { statusMessage: "Buy 2?" });
    expect(depot.trail()).toEqual(["look", "pack", "load", "loaded", "send"]);
  },
  120_000,
);
