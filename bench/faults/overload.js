// Three times as many slow calls at once as the server takes, and then more tasks than its queue holds.
import { join } from "node:path";
import { Pool } from "undici";
import { check, Client, eras, MODERN, textOf } from "./support/client.js";
import { MiB, repeat, until } from "./support/trial.js";

const [OPEN, CLIENTS, CALLS, QUEUED] = [300, 900, 20_000, 200];

export default async function overload(trial) {
  const bounds = { openRequests: OPEN, queuedTasks: QUEUED };
  const lifted = { openRequests: Infinity, queuedTasks: Infinity };
  const limits = { ...(trial.control ? lifted : bounds), taskConcurrency: 1 };
  const server = await trial.serve({ limits, env: { TRAIL: join(trial.folder, "trail") } });
  const pool = new Pool(server.url.origin);
  const clients = await Promise.all(eras.map((version) => Client.open(server.url, version, { pool })));

  // Calls that never end fill the server, so whatever else it does not refuse would be a queue.
  const leaving = [];
  const hang = (client) => {
    const own = new AbortController();
    leaving.push(own);
    return new Promise((resolve) => {
      client.call("hold", {}, { signal: own.signal, onMessage: () => resolve("taken") }).then(resolve, resolve);
    });
  };
  const first = await Promise.all(Array.from({ length: CLIENTS }, (_, n) => hang(clients[n % 2])));
  const refusals = first.filter((outcome) => outcome !== "taken");
  trial.atMost(`Calls taken of ${CLIENTS} at once, with \`openRequests\` at ${OPEN}`, CLIENTS - refusals.length, OPEN);

  const isRefusal = ({ status, headers, error }) => [429, 503].includes(status) && headers["retry-after"] && error;
  const press = (count) =>
    repeat(count, 64, async (n) => {
      const reply = await clients[n % 2].call("add", { a: 1, b: 2 });
      check(isRefusal(reply), reply);
    });
  await press(CALLS / 10);
  const before = await server.memory();
  const unrefused = [...refusals.filter((reply) => !isRefusal(reply)), ...(await press(CALLS))];
  trial.none("Further calls not refused with 503 and `Retry-After`, of 20,600", unrefused);
  trial.atMost("Heap growth meanwhile", ((await server.memory()).heap - before.heap) / MiB, 2, "MiB");
  const health = await fetch(new URL("/health", server.url));
  trial.none("Failed health checks", health.ok ? [] : [health.status]);

  for (const own of leaving) own.abort();
  await until(async () => textOf(await clients[0].call("held")) === "0");
  const afterwards = await repeat(1000, 64, async (n) => {
    const reply = await clients[n % 2].call("add", { a: n, b: 1 });
    check(textOf(reply) === `${n + 1}`, reply);
  });
  trial.none("Failed calls once the load has gone", afterwards);

  const starter = await Client.open(server.url, MODERN, { pool, tasks: true });
  let accepted = 0;
  const unclear = await repeat(3 * QUEUED, 8, async (n) => {
    const reply = await starter.startTask("errand", { id: `${n}`, ms: 600_000 });
    if (reply.taskId) accepted++;
    else check(textOf(reply)?.startsWith("Too many tasks"), reply);
  });
  trial.atMost(`Tasks taken of ${3 * QUEUED}, with \`queuedTasks\` at ${QUEUED}`, accepted, QUEUED * 1.05);
  trial.none("The others, not told why", unclear);
}
