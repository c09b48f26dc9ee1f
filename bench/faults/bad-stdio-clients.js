// A stdio client that stops reading, stalls in the middle of a message, sends a line with no end, or vanishes.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { MiB, until } from "./support/trial.js";

const CALLS = 3000;

const call = (id, name, args) =>
  `${JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: args, _meta: { progressToken: id } } })}\n`;

export default async function badStdioClients(trial) {
  const limits = trial.control ? { messageBytes: Infinity, transferBytes: Infinity } : { transferBytes: 32 * MiB };
  const server = await trial.serve({ stdio: true, limits });
  const { stdin, stdout, stderr } = server.child;
  const answers = new Map();
  createInterface(stdout).on("line", (line) => {
    const { id, method, result, error } = JSON.parse(line);
    if (!method) answers.set(id, result ? "result" : error.code);
  });
  const answered = (...ids) => until(() => ids.every((id) => answers.has(id)), 60);
  stdin.write(call("first", "add", { a: 1, b: 2 }));
  await answered("first");
  const before = await server.memory();
  const held = async () => ((await server.memory()).heap - before.heap) / MiB;
  const ids = (prefix, length) => Array.from({ length }, (_, n) => `${prefix}${n}`);

  stdout.pause();
  stdin.write(call("report", "report", { times: 1000, bytes: 100_000 }));
  for (const [n, id] of ids("data", CALLS).entries()) {
    stdin.write(call(id, "data", { bytes: 50_000 }));
    if (n % 10 === 0) await sleep(5);
  }
  await sleep(1000);
  // The calls in its last two reads, of 64 KiB each, are still answered, which is up to 90 MB more.
  trial.atMost("Heap held while 400 MB go unread, with `transferBytes` at 32 MiB", await held(), 128, "MiB");
  stdout.resume();
  await answered("report", ...ids("data", CALLS));
  trial.none(
    "Calls with no result once it reads again",
    ["report", ...ids("data", CALLS)].filter((id) => answers.get(id) !== "result"),
  );

  stderr.pause();
  for (let round = 0; round < 80; round++) {
    for (const id of ids(`crash${round}.`, 500)) stdin.write(call(id, "crash"));
    await answered(`crash${round}.499`);
  }
  // The log keeps 8 MiB for a reader, of the 25 that these make.
  trial.atMost("Heap held while the log of 40,000 errors goes unread", await held(), 14, "MiB");
  stderr.resume();

  const [head, tail] = call("endless", "add", { a: "|" }).split("|");
  stdin.write(head);
  for (let sent = 0; sent < 100; sent++) if (!stdin.write(Buffer.alloc(MiB, "x"))) await once(stdin, "drain");
  trial.atMost("Heap held in the middle of a line of 100 MiB", await held(), 8, "MiB");
  stdin.write(tail + call("next", "add", { a: 1, b: 2 }));
  await answered("endless", "next");
  const wrong = Object.entries({ endless: -32600, next: "result" }).filter(
    ([id, wanted]) => answers.get(id) !== wanted,
  );
  trial.none("Wrong answers to that line and the next", wrong);

  stdout.pause();
  stdin.write(call("hold", "hold") + call("large", "data", { bytes: 3 * MiB }) + head);
  await sleep(200);
  const goneAt = performance.now();
  for (const stream of [stdin, stdout, stderr]) stream.destroy();
  const code = await Promise.race([server.exited, sleep(30_000, "none", { ref: false })]);
  trial.atMost("Time to exit after it vanishes in the middle of calls", (performance.now() - goneAt) / 1000, 5, "s");
  trial.none("Exits with an error", code === 0 ? [] : [code]);
}
