// Tasks per second beside stock OpenWorkflow, what waiting tasks cost, and the fault run:  tasks.js [speed|idle|faults]…
import { execFile } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { faultRun } from "./tasks/fault-run.js";
import { kinds, withStore } from "./tasks/stores.js";

const ROUNDS = Number(process.env.ROUNDS ?? 3);
const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const rounded = (row) =>
  Object.fromEntries(Object.entries(row).map(([name, value]) => [name, Number(value.toFixed(2))]));

const measure = (what, subject, kind) =>
  withStore(kind, async (store) => {
    const { stdout } = await promisify(execFile)(process.execPath, [
      join(import.meta.dirname, "tasks/measure.js"),
      what,
      subject,
      store,
    ]);
    return JSON.parse(stdout.trim().split("\n").at(-1));
  });

const parts = {
  async speed(kind) {
    const runs = { direct: [], http: [], stock: [] };
    for (let round = 0; round < ROUNDS; round++)
      for (const subject in runs) runs[subject].push(await measure("speed", subject, kind));
    const of = (subject, name) => median(runs[subject].map((run) => run[name]));
    const row = (subject) =>
      rounded({
        "tasks/s": of(subject, "rate"),
        "× stock": of(subject, "rate") / of("stock", "rate"),
        "first step, ms": of(subject, "firstStepMs"),
      });
    return { Toolwright: row("direct"), "Toolwright, over HTTP": row("http"), "stock OpenWorkflow": row("stock") };
  },

  async idle(kind) {
    const { none, many } = await measure("idle", "http", kind);
    const row = ({ statements, cpuMs, firstStepMs }) =>
      rounded({ "statements/s": statements, "CPU, ms/s": cpuMs, "first step, ms": firstStepMs });
    return { "none waiting": row(none), "10,000 waiting": row(many) };
  },

  async faults(kind) {
    const outcome = await withStore(kind, (store) => faultRun({ store, tasks: 1000, kills: 10 }));
    const { lost, wrong, repeated, takenOver, slowestTakeoverMs } = outcome;
    if (lost + wrong + repeated > 0 || takenOver === 0 || slowestTakeoverMs > 15_000) process.exitCode = 1;
    return { "kill -9": outcome };
  },
};

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores (${cpus()[0].model}).`);
for (const part of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) {
  for (const kind of kinds) {
    console.log(`\n${part}, on ${kind}`);
    console.table(await parts[part](kind));
  }
}
