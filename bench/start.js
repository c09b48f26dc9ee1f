// The time from starting a server on stdio to its answer to tools/list. Ours has a TypeScript tool; the peers are plain JavaScript.
import { once } from "node:events";
import { createInterface } from "node:readline";
import { launch, LEGACY, machine, median, ours, peers, rounded, ROUNDS } from "./contestants.js";

async function timeToList({ args }) {
  const began = performance.now();
  const child = launch(args, { STDIO: "1" });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  send({
    id: 1,
    method: "initialize",
    params: { protocolVersion: LEGACY, capabilities: {}, clientInfo: { name: "bench", version: "1.0.0" } },
  });
  for await (const line of createInterface(child.stdout)) {
    const { id, result } = JSON.parse(line);
    if (id === 1) [{ method: "notifications/initialized" }, { id: 2, method: "tools/list" }].forEach(send);
    if (id !== 2 || result?.tools[0]?.name !== "add") continue;
    const elapsed = performance.now() - began;
    // As a client ends it. Node writes its cache of compiled code only at a proper exit.
    child.stdin.end();
    const deadline = setTimeout(() => child.kill("SIGKILL"), 1000);
    await once(child, "exit");
    clearTimeout(deadline);
    return elapsed;
  }
  throw new Error(`${args[0]} did not list its tool.`);
}

const times = new Map([ours, ...peers].map((server) => [server, []]));
// The first run fills the caches, and is not counted.
for (let round = 0; round <= 2 * ROUNDS + 1; round++)
  for (const [server, runs] of times) runs.push(await timeToList(server));

const of = (server) => median(times.get(server).slice(1));
const [sdk, tmcp] = ["official SDK", "tmcp"].map((wanted) => of(peers.find(({ name }) => name === wanted)));
console.log(`\nstdio, start to tools/list. ${machine}.`);
console.table(
  Object.fromEntries(
    [...times.keys()].map((server) => [
      server.name,
      { ms: Math.round(of(server)), "× official SDK": rounded(of(server) / sdk), "× tmcp": rounded(of(server) / tmcp) },
    ]),
  ),
);
