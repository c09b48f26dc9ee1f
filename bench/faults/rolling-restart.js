// Two replicas behind a balancer are each stopped with SIGTERM and started again, while clients of both eras go on calling.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { kinds, withStore } from "../tasks/stores.js";
import { startBalancer } from "./support/balancer.js";
import { check, Client, eras, textOf } from "./support/client.js";
import { finishErrand, repeated, stepsRun } from "./support/errands.js";
import { until } from "./support/trial.js";

/** Longer than the balancer takes to notice. */
const SHUTDOWN_DELAY = 2000;
/** How many requests a replica has had before the next step. */
const SETTLED = 200;

const calling = (name, args, wanted) => async (client) => {
  const reply = await client.call(name, args);
  check(textOf(reply) === wanted, reply);
};

/** Each is repeated by one client of each era, which keeps its session throughout. */
const habits = [
  calling("add", { a: 1, b: 2 }, "3"),
  calling("report", { times: 3 }, "done"),
  // Outlasts the delay, so that it is in flight when the replica begins to close.
  calling("pause", { ms: 2 * SHUTDOWN_DELAY }, "rested"),
  calling("greet", {}, "Hello Ada"),
  calling("guarded", {}, "allowed"),
  calling("limited", {}, "counted"),
  (client, id) => calling("errand", { id, asks: true, ms: 300 }, `done ${id}`)(client),
  async (client, id) => {
    const started = await client.startTask("errand", { id, asks: true, ms: 300 });
    check(started.taskId, started);
    await finishErrand(client, started.taskId, id);
  },
];

export default async function rollingRestart(trial) {
  for (const kind of kinds) await withStore(kind, (store) => restartBoth(trial, kind, store));
}

async function restartBoth(trial, kind, store) {
  const trail = join(trial.folder, `${kind}.trail`);
  const options = { store, limits: { shutdownDelay: trial.control ? 0 : SHUTDOWN_DELAY }, env: { TRAIL: trail } };
  const servers = [await trial.serve(options), await trial.serve(options)];
  const balancer = await startBalancer(servers.map(({ url }) => url));
  trial.afterwards(() => balancer.close());

  const faults = [];
  let [calls, isOver] = [0, false];
  const keepCalling = async (version, habit) => {
    const client = await Client.open(balancer.url, version, { tasks: habit === habits.at(-1) });
    for (; !isOver; await sleep(10)) await habit(client, `${calls++}`).catch((error) => faults.push(error));
  };
  const callers = Promise.all(eras.flatMap((version) => habits.map((habit) => keepCalling(version, habit))));

  const served = [];
  await until(() => balancer.replicas.every((replica) => replica.served >= SETTLED), 60);
  for (const [index, replica] of balancer.replicas.entries()) {
    const code = await servers[index].stop("SIGTERM");
    if (code !== 0) faults.push(`A replica ended with ${code}.`);
    servers[index] = await trial.serve({ ...options, port: replica.url.port });
    await until(() => replica.isHealthy);
    const before = replica.served;
    await until(() => replica.served - before >= SETTLED, 60);
    served.push(replica.served - before);
  }
  isOver = true;
  await callers;
  await Promise.all(servers.map((server) => server.stop("SIGKILL")));

  trial.none(`${kind}: failed calls of ${calls.toLocaleString("en-GB")}`, faults);
  trial.none(`${kind}: steps that ran twice, of ${stepsRun(trail).length}`, repeated(stepsRun(trail)));
  trial.atLeast(`${kind}: requests to each new replica`, Math.min(...served), SETTLED);
}
