import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer as listen } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import which from "which";
import { z } from "zod";
import { tool } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { StoreOutage } from "../../src/store/database.ts";
import { camelCasePool } from "../../src/store/drivers/postgres.ts";
import { clientOf } from "../support/client.ts";
import { eventually } from "../support/process.ts";
import { emptyStore, storeAt, storeKinds } from "../support/stores.ts";

const pgbouncer = which.sync("pgbouncer", { path: `${process.env.PATH}:/usr/sbin`, nothrow: true });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** An empty database behind a TCP proxy, which accepts connections even while it is down. */
async function behindProxy() {
  const target = new URL(await emptyStore("postgres"));
  const pairs = new Set<any[]>();
  const cut = () => [...pairs].flat().forEach((socket) => socket.destroy());
  const silence = () => [...pairs].flat().forEach((socket) => socket.unpipe().resume());
  let stall;
  /** Makes each connection go silent once it has sent `text`, and resolves when the first one has. */
  const stallAt = (text) => new Promise((resolve) => (stall = { text, resolve }));
  const proxy = { url: "", isDown: false, cutsAt: undefined, connects: 0, cut, silence, stallAt };
  const server = listen((client) => {
    proxy.connects++;
    client.on("error", () => {});
    if (proxy.isDown) return void client.resume().end();
    const database = connect(Number(target.port), target.hostname).on("error", () => {});
    pairs.add([client, database]);
    client.on("data", (bytes) => proxy.cutsAt && bytes.includes(proxy.cutsAt) && client.destroy());
    client.on("data", (bytes) => {
      if (!stall || !bytes.includes(stall.text)) return;
      database.unpipe().resume();
      stall.resolve();
    });
    client.pipe(database).pipe(client);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    cut();
  });
  proxy.url = Object.assign(new URL(target), { host: `127.0.0.1:${(server.address() as any).port}` }).href;
  return proxy;
}

/** An empty database behind PgBouncer in transaction mode. */
async function behindPgBouncer() {
  const { hostname, port, pathname, username, password } = new URL(await emptyStore("postgres"));
  const folder = mkdtempSync(join(tmpdir(), "toolwright-pooler-"));
  chmodSync(folder, 0o777);
  const login = `user=${username}${password && ` password=${password}`}`;
  const settings = [
    "[databases]",
    `shop = host=${hostname} port=${port} dbname=${pathname.slice(1)} ${login}`,
    "[pgbouncer]",
    `unix_socket_dir = ${folder}`,
    "auth_type = any",
    "pool_mode = transaction",
    "default_pool_size = 4",
  ];
  writeFileSync(join(folder, "pooler.ini"), settings.join("\n"));
  // It refuses to run as root.
  const user = process.getuid() === 0 ? ["--user", "nobody"] : [];
  const child = spawn(pgbouncer, [...user, join(folder, "pooler.ini")]);
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  onTestFinished(() => {
    child.kill("SIGKILL");
    rmSync(folder, { recursive: true, force: true });
  });
  await eventually(() => expect(log).toContain("process up"));
  return `postgres://${username}@/shop?host=${folder}&port=6432`;
}

function poolAt(url) {
  const pool = camelCasePool(url);
  onTestFinished(() => pool.end({ timeout: 0 }));
  return pool;
}

const job = tool({
  task: true,
  args: { n: z.int() },
  async execute({ n }, { step }) {
    let sum = 0;
    for (let index = 0; index < 3; index++) sum += await step(`add ${index}`, () => n);
    return String(sum);
  },
});

async function expectTasksToRun(store, count) {
  const client = await clientOf({ tools: { job }, store });
  const results = await Promise.all(times(count, (n) => client.call("job", { n })));
  expect(results.map(({ content }) => content[0].text)).toEqual(times(count, (n) => String(3 * n)));
}

describe.skipIf(!storeKinds.includes("postgres"))("PostgreSQL", () => {
  test("in an outage, queries fail and share their attempts to connect, and the first one after it works", async () => {
    const proxy = await behindProxy();
    const lines = [];
    const store = storeAt(proxy.url, (_level, message) => lines.push(message));
    await store.query("SELECT 1");
    proxy.isDown = true;
    proxy.cut();
    await expect(store.query("SELECT 1")).rejects.toBeInstanceOf(StoreOutage);
    proxy.connects = 0;
    for (let round = 0; round < 3; round++) {
      const errors = await Promise.all(times(100, () => store.query("SELECT 1").catch((error) => error)));
      expect(errors.filter((error) => !(error instanceof StoreOutage))).toEqual([]);
    }
    expect(proxy.connects).toBeLessThan(10);
    proxy.isDown = false;
    expect(await store.query("SELECT 1 AS one")).toEqual([{ one: 1 }]);
    expect(lines).toEqual([expect.stringContaining("Lost the connection"), "Connected to PostgreSQL again."]);
  });

  test("a transaction that loses its connection fails whole, and the pool goes on", async () => {
    const proxy = await behindProxy();
    const pool = poolAt(proxy.url);
    await pool`CREATE TABLE t (n int)`;
    const transaction = pool.begin(async (sql) => {
      await sql`INSERT INTO t VALUES (1)`;
      proxy.cut();
      await sql`INSERT INTO t VALUES (2)`.catch(() => {});
      await sql`INSERT INTO t VALUES (3)`;
    });
    await expect(transaction).rejects.toThrow(/closed|ECONNRESET|EPIPE|CONNECTION/);
    expect((await Promise.all(times(20, () => pool`SELECT n FROM t`))).flat()).toEqual([]);
  });

  test("a connection that is lost just after its login fails its query, and nothing else", async () => {
    const proxy = await behindProxy();
    const pool = poolAt(proxy.url);
    proxy.cutsAt = "pg_type";
    await expect(pool`SELECT 1`).rejects.toMatchObject({ code: "ECONNRESET" });
    proxy.cutsAt = undefined;
    await eventually(async () => expect([...(await pool`SELECT 1 AS one`)]).toEqual([{ one: 1 }]));
  });

  // Vitest fails the run if the driver's set-up query is left as an unhandled rejection.
  test("a pool that is ended during its set-up query fails its own query, and nothing else", async () => {
    const proxy = await behindProxy();
    const pool = poolAt(proxy.url);
    const isSettingUp = proxy.stallAt("pg_type");
    const query = pool`SELECT 1`.catch((error) => error);
    await isSettingUp;
    await pool.end({ timeout: 0 });
    expect(await query).toMatchObject({ code: expect.stringMatching(/^CONNECTION_/) });
  });

  test("a login that finishes while its pool is ending fails its own query, and nothing else", async () => {
    const proxy = await behindProxy();
    const pool = poolAt(proxy.url);
    const query = pool`SELECT 1`.catch((error) => error);
    const isSettingUp = proxy.stallAt("pg_type");
    await Promise.all([pool.end({ timeout: 1 }), isSettingUp]);
    expect(await query).toMatchObject({ code: expect.stringMatching(/^CONNECTION_/) });
  });

  test("a silent connection is logged and replaced, while a slow query is waited for", async () => {
    const proxy = await behindProxy();
    const lines = [];
    const store = storeAt(proxy.url, (_level, message) => lines.push(message));
    const pool = poolAt(proxy.url);
    await Promise.all(times(3, () => Promise.all([store.query("SELECT 1"), pool`SELECT 1`])));
    proxy.silence();
    const slow = poolAt(proxy.url)`SELECT 1 AS one FROM pg_sleep(7)`.execute();
    const [own, engine] = await Promise.allSettled([store.query("SELECT 1"), pool`SELECT ${1}::int`]);
    expect(own).toMatchObject({ reason: { name: "StoreOutage" } });
    expect(engine).toMatchObject({ reason: { code: "ETIMEDOUT" } });
    expect(lines[0]).toContain("gone silent");
    await Promise.all(times(10, () => Promise.all([store.query("SELECT 1"), pool`SELECT 1`])));
    expect([...(await slow)]).toEqual([{ one: 1 }]);
  }, 60_000);

  test("the readiness check follows the store, and the health check does not", async () => {
    const proxy = await behindProxy();
    const server = await createServer({ tools: {}, store: proxy.url, log() {} });
    onTestFinished(() => server.close());
    const statusOf = async (path) => (await server.fetch(new Request(`http://localhost${path}`))).status;
    await vi.waitFor(async () => expect(await statusOf("/ready")).toBe(200), 20_000);
    proxy.isDown = true;
    proxy.cut();
    expect(await statusOf("/ready")).toBe(503);
    expect(await statusOf("/health")).toBe(200);
    proxy.isDown = false;
    await eventually(async () => expect(await statusOf("/ready")).toBe(200));
  });

  test("a direct connection prepares its statements", async () => {
    const store = storeAt(await emptyStore("postgres"));
    await store.query("SELECT 1");
    const sql = "SELECT name FROM pg_prepared_statements WHERE name <> ?";
    await eventually(async () => expect(await store.query(sql, "")).not.toEqual([]));
  });

  test("a role that may not create a schema runs tasks in ready-made ones", async () => {
    const role = `role_${crypto.randomUUID().slice(0, 8)}`;
    const admin = poolAt(process.env.TEST_POSTGRES_URL);
    await admin.unsafe(`CREATE ROLE ${role} LOGIN PASSWORD 'secret'`);
    onTestFinished(async () => {
      await admin.unsafe(`DROP ROLE ${role}`);
    });
    const url = await emptyStore("postgres");
    await poolAt(url).unsafe(
      `CREATE SCHEMA AUTHORIZATION ${role}; CREATE SCHEMA toolwright_engine AUTHORIZATION ${role}`,
    );
    await expectTasksToRun(Object.assign(new URL(url), { username: role, password: "secret" }).href, 1);
  });

  describe.skipIf(!pgbouncer)("behind PgBouncer in transaction mode", () => {
    test("concurrent tasks end", async () => expectTasksToRun(await behindPgBouncer(), 20), 60_000);

    test("concurrent queries of every kind get their own answers", async () => {
      const pool = poolAt(await behindPgBouncer());
      const kinds = [
        (n) => pool`SELECT ${n}::int AS n`,
        (n) => pool.unsafe(`SELECT ${n} AS n`),
        (n) => pool`SELECT ${pool.unsafe(String(n))} AS n`,
        (n) => pool.begin((sql) => sql`SELECT ${n}::int AS n`),
      ];
      const results = await Promise.all(times(400, (n) => kinds[n % kinds.length](n)));
      expect(results.map(([{ n }]) => n)).toEqual(times(400, (n) => n));
    });

    test("messages reach another process", async () => {
      const url = await behindPgBouncer();
      const [sender, receiver] = [storeAt(url), storeAt(url)];
      const heard = [];
      receiver.events.on("topic", (data) => heard.push(data));
      await receiver.events.start();
      sender.events.publish("topic", { n: 1 });
      await eventually(() => expect(heard).toEqual([{ n: 1 }]));
    });
  });
});
