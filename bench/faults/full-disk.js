// The disk under a SQLite store fills up while tasks run, and later has room again.
import { spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { check, Client, LEGACY, MODERN, textOf } from "./support/client.js";
import { finishErrand, repeated, stepsRun } from "./support/errands.js";
import { repeat, until } from "./support/trial.js";

const TASKS = 10;

export default async function fullDisk(trial) {
  const folder = join(trial.folder, "disk");
  const trail = join(trial.folder, "trail");
  mkdirSync(folder);
  const disk = smallDisk(trial, folder) ?? fileSizeLimit();
  // A session's use is written once a tenth of its life has passed. The control keeps its state in no file.
  const options = { store: join(folder, "store.db"), limits: { sessionTtl: 40_000 }, env: { TRAIL: trail } };
  const server = await trial.serve({ ...options, ...(trial.control && { store: ":memory:" }) });
  const [modern, legacy] = [
    await Client.open(server.url, MODERN, { tasks: true }),
    await Client.open(server.url, LEGACY),
  ];

  const tasks = new Map();
  const start = async (id, args) => {
    const reply = await modern.startTask("errand", { id, ...args });
    if (reply.taskId) tasks.set(id, reply.taskId);
    return reply;
  };
  for (let n = 0; n < TASKS; n++) await start(`waiting-${n}`, { asks: true });
  await until(() => stepsRun(trail).length === TASKS);
  // Their first steps end when there is no room for the results.
  for (let n = 0; n < TASKS; n++) await start(`running-${n}`, { ms: 2000, bytes: 20_000 });
  await sleep(500);

  disk.fill(server);
  await until(async () => (await modern.call("limited")).result?.isError, 1);
  await sleep(4500);

  const needNone = [
    [() => modern.call("add", { a: 1, b: 2 }), (reply) => textOf(reply) === "3"],
    [() => legacy.call("add", { a: 1, b: 2 }), (reply) => textOf(reply) === "3"],
    [() => modern.call("greet"), (reply) => textOf(reply) === "Hello Ada"],
    [() => legacy.call("greet"), (reply) => textOf(reply) === "Hello Ada"],
    [() => legacy.request("tools/list"), (reply) => reply.result?.tools],
    [() => modern.call("announce"), (reply) => reply.result && !reply.result.isError],
    [() => modern.request("tasks/get", { taskId: tasks.get("waiting-0") }), (reply) => reply.result?.inputRequests],
  ];
  let late = 0;
  const needIt = [
    () => new Client(server.url, LEGACY, modern).initialize(),
    () => modern.call("limited"),
    () => legacy.call("guarded"),
    () => start(`late-${late++}`, {}),
    () => legacy.request("logging/setLevel", { level: "error" }),
    () => modern.request("tasks/resume", { taskId: tasks.get("waiting-1"), input: { name: "Ada" } }),
  ];
  const tryAll = (calls, isRight) =>
    repeat(20 * calls.length, 1, async (n) => {
      const [call, own = isRight] = [calls[n % calls.length]].flat();
      const reply = await call();
      check(own(reply), reply);
    });
  const namesCause = (reply) => /store.*disk/.test(reply.error?.message ?? (reply.result.isError && textOf(reply)));
  trial.none(`Failed calls that need no write (${disk.name})`, await tryAll(needNone));
  trial.none("Calls that need one, and do not say what is wrong", await tryAll(needIt, namesCause));

  disk.free(server);
  const succeeds = ({ result }) => result && !result.isError;
  trial.none("Failed calls once there is room", await tryAll(needIt.slice(0, -1), succeeds));

  // What the first process believes is not asked: another reads the file.
  await until(() => stepsRun(trail).filter((line) => /^running.*second/.test(line)).length >= TASKS);
  await server.stop("SIGTERM");
  const { url } = await trial.serve(options);
  const reader = await Client.open(url, MODERN, { tasks: true });
  const accepted = [...tasks];
  const lost = await repeat(accepted.length, 8, (n) => finishErrand(reader, accepted[n][1], accepted[n][0]));
  const ping = await Object.assign(legacy, { pool: reader.pool }).request("ping");
  trial.none(`Lost, of ${accepted.length} accepted tasks and a session`, ping.result ? lost : [...lost, ping]);
  trial.none("Steps that ran twice", repeated(stepsRun(trail)));
}

/** A file system of its own, for a user who may mount one. */
function smallDisk(trial, folder) {
  if (process.env.NO_MOUNT || spawnSync("mount", ["-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]).status !== 0)
    return;
  trial.afterwards(() => spawnSync("umount", ["--lazy", folder]));
  const ballast = join(folder, "ballast");
  return {
    name: "a full tmpfs",
    fill() {
      try {
        for (;;) appendFileSync(ballast, Buffer.alloc(4096));
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
    },
    free: () => rmSync(ballast),
  };
}

/** For any user of Linux: the server's writes fail past the first 4 KiB of a file. */
function fileSizeLimit() {
  const limit = ({ child }, bytes) => {
    const { status } = spawnSync("prlimit", ["--pid", `${child.pid}`, `--fsize=${bytes}:`]);
    if (status !== 0) throw new Error("This scenario needs the right to mount a tmpfs, or prlimit.");
  };
  return {
    name: "a file size limit",
    fill: (server) => limit(server, 4096),
    free: (server) => limit(server, "unlimited"),
  };
}
