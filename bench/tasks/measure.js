// One measurement in a process of its own:  measure.js speed|idle direct|http|stock STORE
import { setTimeout as delay } from "node:timers/promises";
import { countStatements } from "./statements.js";
import { direct, http, stock } from "./subjects.js";

const [TASKS, CALLERS, WAITING, IDLE_SECONDS] = [1000, 16, 10_000, 5];
const [what, subject, store] = process.argv.slice(2);
// A server that listens would only log it.
process.on("uncaughtException", () => setImmediate(() => process.exit(1)));
const statementsSoFar = what === "idle" && countStatements(store);
const hooks = { onFirst() {}, onLast() {} };
const engine = await { direct, http, stock }[subject](store, {
  onFirst: () => hooks.onFirst(),
  onLast: () => hooks.onLast(),
});

async function startMany(count, start) {
  const ids = [];
  const caller = async () => {
    while (ids.length < count) {
      const n = ids.push(undefined) - 1;
      ids[n] = await start(n);
    }
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
  return ids;
}

async function tasksPerSecond(count) {
  let left = count;
  const allRun = new Promise((resolve) => (hooks.onLast = () => --left === 0 && resolve()));
  const began = performance.now();
  const ids = await startMany(count, engine.start);
  await allRun;
  while ((await engine.result(ids.at(-1))) === undefined) await delay(1);
  const rate = count / ((performance.now() - began) / 1000);
  await delay(100);
  for (const [n, id] of ids.entries())
    if ((await engine.result(id)) !== `${n + 2}`) throw new Error(`Task ${n} is wrong.`);
  return rate;
}

/** From the call to the first step's start, on an idle worker. */
async function firstStepMs() {
  const times = [];
  for (let round = 0; round < 11; round++) {
    await delay(200);
    const begun = new Promise((resolve) => (hooks.onFirst = () => resolve(performance.now())));
    const called = performance.now();
    await engine.start(0);
    times.push((await begun) - called);
  }
  return times.toSorted((a, b) => a - b)[5];
}

async function idleCost() {
  await delay(1000);
  const counted = statementsSoFar();
  const before = process.cpuUsage();
  await delay(IDLE_SECONDS * 1000);
  const { user, system } = process.cpuUsage(before);
  const statements = statementsSoFar() - counted;
  return {
    statements: statements / IDLE_SECONDS,
    cpuMs: (user + system) / 1000 / IDLE_SECONDS,
    firstStepMs: await firstStepMs(),
  };
}

await tasksPerSecond(200);
if (what === "speed") {
  console.log(JSON.stringify({ rate: await tasksPerSecond(TASKS), firstStepMs: await firstStepMs() }));
} else {
  const none = await idleCost();
  for (const id of await startMany(WAITING, engine.startWaiting)) while (!(await engine.isWaiting(id))) await delay(10);
  await delay(10_000);
  console.log(JSON.stringify({ none, many: await idleCost() }));
}
await engine.close();
