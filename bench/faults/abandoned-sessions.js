// 5,000 clients of 2025-11-25 that open a session, use it, and never come back.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "undici";
import { check, Client, LEGACY, textOf } from "./support/client.js";
import { MiB, repeat, until } from "./support/trial.js";

const [WARM_UP, SESSIONS, LIMIT] = [4000, 5000, 500];
/** A session's call outlives its connection, and ends at its time-out. */
const CALL_TIMEOUT_MS = 3000;

export default async function abandonedSessions(trial) {
  const server = await trial.serve({ limits: { timeout: CALL_TIMEOUT_MS }, env: trial.control && { LEAK: "1" } });
  await abandon(server, WARM_UP);
  const before = await memoryAtRest(server);
  const { clients, faults } = await abandon(server, SESSIONS);
  const after = await memoryAtRest(server);
  trial.none("Failed calls", faults);
  trial.atMost("Heap growth for 5,000 sessions", (after.heap - before.heap) / MiB, 1, "MiB");
  trial.atLeast("Sessions that still answer", await countLive(server, clients), SESSIONS);

  const limits = { sessions: trial.control ? Infinity : LIMIT };
  const small = await trial.serve({ limits, store: join(trial.folder, "small.db") });
  const flood = await abandon(small, 3 * LIMIT);
  trial.atMost(`Sessions kept of 1,500, with a limit of ${LIMIT}`, await countLive(small, flood.clients), LIMIT * 1.05);
}

async function memoryAtRest(server) {
  await until(async () => (await server.memory()).sockets === 0);
  await sleep(CALL_TIMEOUT_MS + 1000);
  return server.memory();
}

/** Of every ten, one leaves with a stream open, one in the middle of a call, and one at a question. */
async function abandon({ url }, count) {
  const [pool, clients] = [new Pool(url.origin), []];
  const faults = await repeat(count, 16, async (n) => {
    const client = await Client.open(url, LEGACY, { pool });
    clients.push(client);
    const reply = await client.call("add", { a: n, b: 1 });
    check(textOf(reply) === `${n + 1}`, reply);
    const leave = new AbortController();
    const options = { signal: leave.signal, onMessage: () => leave.abort() };
    if (n % 10 === 0) await client.listen(options);
    if (n % 10 === 1) await client.call("hold", {}, options).catch(() => {});
    if (n % 10 === 2) await client.call("greet", {}, options).catch(() => {});
    leave.abort();
  });
  await pool.destroy();
  return { clients, faults };
}

async function countLive({ url }, clients) {
  const pool = new Pool(url.origin);
  let live = 0;
  await repeat(clients.length, 16, async (n) => {
    if ((await Object.assign(clients[n], { pool }).request("ping")).result) live++;
  });
  return live;
}
