// HTTP clients that stall, read slowly, never read or vanish, while a good one goes on calling.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "undici";
import { check, Client, eras, MODERN, textOf } from "./support/client.js";
import { MiB, until } from "./support/trial.js";

const EACH = 100;
const limits = { transferTimeout: 6000, transferBytes: 32 * MiB };

const call = (client, name, args) =>
  client.encode("tools/call", { name, arguments: args, _meta: { progressToken: 1 } });

/** Each opens one connection, and leaves it as it is. Together they try to make the server hold 1 GB. */
const stallers = {
  silent: (client) => client.connect(""),
  midHeaders: (client) => client.connect(call(client, "add").subarray(0, 60)),
  midBody: (client) => client.connect(call(client, "add", { a: "x".repeat(3 * MiB) }).subarray(0, -10)),
  unreadResult: (client) => client.connect(call(client, "data", { bytes: 3 * MiB })),
};

/** Each is gone without a goodbye. */
const vanishers = {
  async midBody(client) {
    const socket = client.connect(call(client, "add").subarray(0, -10));
    await once(socket, "connect");
    socket.resetAndDestroy();
  },
  midCall: (client) => resetOnceAnswered(client.connect(call(client, "hold"))),
  midResult: (client) => resetOnceAnswered(client.connect(call(client, "data", { bytes: MiB }))),
};

export default async function badHttpClients(trial) {
  const transferLimits = trial.control ? { transferTimeout: Infinity, transferBytes: Infinity } : limits;
  // Text is not cut, so that the responses are large and no rest of a text is kept.
  const server = await trial.serve({ limits: { ...transferLimits, textBytes: Infinity } });
  const clients = await Promise.all(eras.map((version) => Client.open(server.url, version)));
  const good = await Client.open(server.url, MODERN, { pool: new Pool(server.url.origin, { connections: 1 }) });
  for (const { pool } of clients) await pool.close();
  const faults = [];
  let isOver = false;
  const goodCalls = (async () => {
    for (; !isOver; await sleep(20)) {
      const answered = good.call("add", { a: 1, b: 2 }).then((reply) => check(textOf(reply) === "3", reply));
      await answered.catch((error) => faults.push(error));
    }
  })();
  const before = await server.memory();

  const slowlyRead = await readSlowly(clients[0].connect(call(clients[0], "data", { bytes: 4e6 })));
  trial.atLeast("What a slow but steady reader gets of 8 MB", slowlyRead / 1e6, 8, "MB");

  let most = 0;
  const measure = async () => (most = Math.max(most, (await server.memory()).heap));
  const sockets = [];
  for (let n = 0; n < EACH; n++) {
    const client = clients[n % 2];
    for (const stall of Object.values(stallers)) sockets.push(stall(client));
    // 100 MB of progress each.
    if (n % 10 < 2) sockets.push(client.connect(call(client, "report", { times: 1000, bytes: 100_000 })));
    await Promise.all(Object.values(vanishers).map((vanish) => vanish(client)));
    if (n % 10 === 9) await measure();
  }
  const stillOpen = (reading) => Math.max(0, reading.sockets - 1);
  // One that was refused has had its whole response, and is kept for 65 s as any idle connection is.
  await until(async () => stillOpen(await server.memory()) === 0 || sleep(1000), 90);
  const after = await server.memory();
  isOver = true;
  await goodCalls;

  trial.none("Failed calls of the good client", faults);
  trial.atMost("Most heap held for them, with `transferBytes` at 32 MiB", (most - before.heap) / MiB, 64, "MiB");
  trial.atMost(`Connections still open, of ${sockets.length} stalled`, stillOpen(after), 0);
  trial.atMost("Calls that still run for a client that is gone", Number(textOf(await good.call("held"))), 0);
  trial.atMost("Heap left afterwards", (after.heap - before.heap) / MiB, 8, "MiB");
  for (const socket of sockets) socket.destroy();
}

async function resetOnceAnswered(socket) {
  await new Promise((resolve) => socket.once("data", resolve).once("close", resolve).resume());
  if (!socket.destroyed) socket.resetAndDestroy();
}

/** At about 4 MB a second, which is within `transferTimeout`. */
async function readSlowly(socket) {
  let bytes = 0;
  try {
    for await (const { length } of socket) {
      if ((bytes += length) >= 8e6) break;
      await sleep(length / 4000);
    }
  } catch {
    // It was dropped, which the count shows.
  }
  return bytes;
}
