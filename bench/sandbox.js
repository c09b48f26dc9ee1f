// What a manifest's action costs, beside a bare new quickjs-wasi instance in the same run. Exits 1 if a goal is missed.
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { createJiti } from "jiti";
import { EvalFlags, QuickJS } from "quickjs-wasi";

// Not the test client, which writes no audit log, and so would flatter the figures.
const { createRuntime } = await createJiti(import.meta.url).import("../src/server/runtime.ts");

const ROUNDS = Number(process.env.ROUNDS ?? 15);
const CALLS_A_ROUND = 200;
const sum = '({ content: [{ type: "text", text: String(a + b) }] })';
const scripts = {
  add: `export default async ({ a, b }) => ${sum};`,
  wait: `export default async ({ a, b }) => (await new Promise((done) => setTimeout(done, 50)), ${sum});`,
};

// The audit log is written as usual, but not to the real home folder.
const folder = (process.env.HOME = process.env.USERPROFILE = mkdtempSync(join(tmpdir(), "toolwright-bench-")));
process.on("exit", () => rmSync(folder, { recursive: true }));
const tools = Object.entries(scripts).map(([name, source]) => {
  writeFileSync(join(folder, `${name}.js`), source);
  const inputSchema = { type: "object", properties: { a: { type: "number" }, b: { type: "number" } } };
  const actionHash = `sha256:${createHash("sha256").update(source).digest("hex")}`;
  return { name, description: name, inputSchema, action: `${name}.js`, actionHash };
});
const manifest = join(folder, "manifest.json");
writeFileSync(manifest, JSON.stringify({ schemaVersion: "1.0", name: "bench", version: "1.0.0", tools }));

const runtime = await createRuntime({ source: { manifest, rateLimit: 0 } });
const caller = { remote: false, client: { name: "bench", version: "0", capabilities: {} }, log() {}, progress() {} };
const wasm = await WebAssembly.compile(readFileSync(new URL(import.meta.resolve("quickjs-wasi/quickjs.wasm"))));

function check(result, a) {
  if (result.content[0].text !== String(a + 1)) throw new Error(`A wrong result: ${JSON.stringify(result)}`);
}

async function call(name, a) {
  check((await runtime.callTool(runtime.findTool(name, caller), { a, b: 1 }, caller).result).result, a);
}

/** The same script on the main thread, with no limits, no globals and no checks. */
async function bare(a) {
  const vm = await QuickJS.create({ wasm });
  const settled = async (promise) => (vm.executePendingJobs(), (await vm.resolvePromise(promise)).value);
  const module = await settled(vm.evalCode(scripts.add, "add.js", EvalFlags.TYPE_MODULE));
  check(
    vm.dump(await settled(vm.callFunction(module.getProp("default"), vm.undefined, vm.hostToHandle({ a, b: 1 })))),
    a,
  );
  vm.dispose();
}

async function time(times, work) {
  const began = performance.now();
  for (let index = 0; index < times; index++) await work(index);
  return (performance.now() - began) / times;
}

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

function report(isMet, text) {
  console.log(`${isMet ? "ok    " : "MISSED"}  ${text}`);
  if (!isMet) process.exitCode = 1;
}

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores (${cpus()[0].model}).`);
console.log(`The first call, which starts a thread, took ${(await time(1, (a) => call("add", a))).toFixed(0)} ms.\n`);

// Before the peer runs, since its garbage would be counted too.
const resident = [];
for (let thousand = 0; thousand < 11; thousand++) {
  const samples = [];
  for (let part = 0; part < 20; part++) {
    await time(50, (a) => call("add", a));
    samples.push(process.memoryUsage.rss() / 2 ** 20);
  }
  if (thousand > 0) resident.push(Math.round(median(samples)));
}
const growth = median(resident.slice(-3)) / median(resident.slice(0, 3));
report(growth < 1.15, `Resident MiB in each thousand of 10,000 calls: ${resident.join(", ")}`);

const rounds = [];
// The first round warms up, and is not counted.
for (let round = 0; round <= ROUNDS; round++) {
  const peer = await time(CALLS_A_ROUND, bare);
  const own = await time(CALLS_A_ROUND, (a) => call("add", a));
  const overlapping = await time(1, () => Promise.all(Array.from({ length: 32 }, (_, a) => call("wait", a))));
  if (round > 0) rounds.push({ peer, own, ratio: own / peer, overlapping });
}
const [peer, own, ratio, overlapping] = Object.keys(rounds[0]).map((key) => median(rounds.map((round) => round[key])));
report(
  ratio <= 1.5,
  `A trivial call: ${own.toFixed(2)} ms, ${ratio.toFixed(2)} times a bare instance's ${peer.toFixed(2)}`,
);
const inTurn = 32 * (await time(32, (a) => call("wait", a)));
report(
  overlapping < inTurn / 3,
  `32 calls that each wait 50 ms: ${overlapping.toFixed(0)} ms together, ${inTurn.toFixed(0)} in turn`,
);
await runtime.close();
