// 1,000 streams of change notifications at once, half in each era.
import { Pool } from "undici";
import { check, Client, eras, MODERN, textOf } from "./support/client.js";
import { KiB, MiB, repeat, until } from "./support/trial.js";

const [STREAMS, CHANGES] = [1000, 10];

export default async function openStreams(trial) {
  const server = await trial.serve({ limits: trial.control ? { openStreams: STREAMS / 2 } : {} });
  const caller = await Client.open(server.url, MODERN);
  const closeAll = async ({ pool }) => {
    await pool.destroy();
    await until(async () => (await server.memory()).sockets <= 8);
    return server.memory();
  };
  const before = await closeAll(await open(server));

  const streams = await open(server);
  const during = await server.memory();
  const faults = await repeat(2000, 8, async (n) => {
    const reply = n % 200 === 0 ? await caller.call("announce") : await caller.call("add", { a: n, b: 1 });
    check(n % 200 === 0 ? reply.result : textOf(reply) === `${n + 1}`, reply);
  });
  await until(() => streams.heard === streams.ends.length * CHANGES);
  trial.none("Streams that could not be opened", streams.faults);
  trial.none("Failed calls beside them", faults);
  trial.atLeast(`Notifications heard of ${CHANGES} changes`, streams.heard, STREAMS * CHANGES);
  trial.atMost("Heap for each stream", (during.heap - before.heap) / STREAMS / KiB, 24, "KiB");
  trial.atMost("Heap left once they are closed", ((await closeAll(streams)).heap - before.heap) / MiB, 1.5, "MiB");

  const last = await open(server);
  const code = await server.stop("SIGTERM");
  const broken = await repeat(last.ends.length, 1, (n) => last.ends[n]);
  trial.none("Streams not ended cleanly by SIGTERM", code === 0 ? broken : [`The server ended with ${code}.`]);
}

async function open({ url }) {
  const streams = { pool: new Pool(url.origin), ends: [], heard: 0 };
  const onMessage = ({ method }) => method === "notifications/tools/list_changed" && streams.heard++;
  streams.faults = await repeat(STREAMS, 50, async (n) => {
    const client = await Client.open(url, eras[n % 2], streams);
    streams.ends.push((await client.listen({ onMessage })).ended);
  });
  return streams;
}
