// A million calls of every kind, in both eras. Memory at the end is what it was after the first fifth.
import { Pool } from "undici";
import { check, Client, eras, textOf } from "./support/client.js";
import { MiB, repeat, until } from "./support/trial.js";

const LANES = 32;

/** Each kind of call, after how many of every hundred are of that kind. */
const kinds = [
  [77, (client, n) => expectText(client.call("add", { a: n, b: 1 }), `${n + 1}`)],
  [4, (client, n) => expectText(client.call("add", { a: `${n}`, b: 1 }), `${n + 1}`)],
  [2, (client, n) => expectText(client.call("add", { a: `x${n}` }), "Invalid arguments")],
  [2, (client, n) => expectText(client.call("add", { a: n, b: 1, colour: "red" }), "Invalid arguments")],
  [3, (client) => expect(client.request("tools/list"), ({ result }) => result?.tools.length > 10)],
  [2, (client, n) => expect(client.call(`absent_${n}`), ({ error }) => error?.code === -32602)],
  [2, (client) => expectText(client.call("refuse"), "Not today.")],
  [1, (client) => expect(client.call("crash"), (reply) => textOf(reply)?.includes("error id"))],
  [3, (client) => expect(client.call("report", { times: 3 }), (reply) => reply.earlier === 3 && textOf(reply))],
  [1, readLongText],
  [2, (client) => expectText(client.call("greet"), "Hello Ada")],
  [1, cancel],
];
const mix = kinds.flatMap(([share, kind]) => Array.from({ length: share }, () => kind));

export default async function mixedCalls(trial) {
  // The rest of long texts is kept on purpose, so that memory is full before the first reading even in a short run.
  const server = await trial.serve({ limits: { overflowBytes: MiB }, env: trial.control && { LEAK: "1" } });
  const pool = new Pool(server.url.origin);
  const clients = await Promise.all(
    Array.from({ length: LANES }, (_, lane) => Client.open(server.url, eras[lane % 2], { pool })),
  );
  const [faults, readings] = [[], []];
  const stillHeld = async () => Number(textOf(await clients[0].call("held")));
  for (let fifth = 0; fifth < 5; fifth++) {
    const call = (n, lane) => mix[(n * 37) % mix.length](clients[lane], (fifth * trial.calls) / 5 + n);
    for (const fault of await repeat(trial.calls / 5, LANES, call)) faults.push(fault);
    await until(async () => (await stillHeld()) === 0);
    readings.push(await server.memory());
  }

  const [first, last] = [readings[0], readings.at(-1)];
  trial.none(`Wrong answers in ${trial.calls.toLocaleString("en-GB")} calls`, faults);
  trial.atMost("Cancelled calls that still run", await stillHeld(), 0);
  trial.note("Heap at the end", last.heap / MiB, "MiB");
  trial.atMost("Heap growth after the first fifth", (last.heap - first.heap) / MiB, 2, "MiB");
  trial.note("Resident memory at the end", last.rss / MiB, "MiB");
  trial.atMost("Resident growth after the first fifth", (last.rss - first.rss) / MiB, 32, "MiB");
}

async function expect(call, isRight) {
  const reply = await call;
  check(isRight(reply), reply);
  return reply;
}

function expectText(call, start) {
  return expect(call, (reply) => textOf(reply)?.startsWith(start));
}

async function readLongText(client) {
  const { result } = await expectText(client.call("text", { lines: 700 }), "xxx");
  const { uri, size } = result.content.at(-1);
  await expect(client.request("resources/read", { uri }), (rest) => rest.result?.contents[0].text.length === size);
}

/** A session's client says so, and any other hangs up. */
async function cancel(client) {
  const message = client.message("tools/call", { name: "hold", _meta: { progressToken: 1 } });
  const leave = new AbortController();
  const onMessage = () =>
    client.session
      ? client.send({ method: "notifications/cancelled", params: { requestId: message.id } })
      : leave.abort();
  const sent = client.send(message, { signal: leave.signal, onMessage });
  const ended = sent.catch((error) => (leave.signal.aborted ? { earlier: 1 } : Promise.reject(error)));
  await expect(ended, ({ earlier, result }) => earlier === 1 && !result);
}
