import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { cli, eventually, folderWith, repository, run, serve, startNode } from "./process.ts";
import { serveInProcess } from "./server.ts";
import { emptyStore } from "./stores.ts";
import { join as joinServer, META, MODERN } from "./wire.ts";

export const depot = join(repository, "test/fixtures/depot");
export const WITH_TASKS = { elicitation: {}, extensions: { [`${META}tasks`]: {} } };

/** A store, and the ways to run the depot's task tools on it. Their steps leave a trail. */
export async function openDepot(kind = "sqlite", { limits = {}, source = depot, store }: any = {}) {
  const trailFile = join(folderWith(), "trail");
  store ??= await emptyStore(kind);
  const env = { TRAIL: trailFile, TOOLWRIGHT_STORE: store, LIMITS: JSON.stringify(limits) };
  const trail = () => (existsSync(trailFile) ? readFileSync(trailFile, "utf8").split("\n").slice(0, -1) : []);
  const server = (transport = "http", ...args) => serve(transport, { source, store, env, args });
  return {
    store,
    env,
    trail,
    server,
    serverInProcess: (transport = "http", options = {}) =>
      serveInProcess(transport, { source, store, env, ...options }),
    reached: (...lines) => eventually(() => expect(trail()).toEqual(lines)),
    openGate: () => writeFileSync(`${trailFile}.gate`, ""),
    cli: (...args) => run(args, { cwd: source, env }),
    spawn: (...args) => startNode([cli, ...args], { cwd: source, env }),
    worker: async () => {
      const handle = startNode([cli, "worker"], { cwd: source, env });
      await eventually(() => expect(handle.stderr).toContain("Running the tasks"));
      return handle;
    },
    /** A client with the extension, on a new server. */
    client: async (...args) => tasksClient(await server("http", ...args)),
  };
}

export async function tasksClient(server, user?) {
  const wire = await joinServer(server, { version: MODERN, capabilities: WITH_TASKS, user });
  const get = async (taskId) => (await wire.request("tasks/get", { taskId })).result;
  return Object.assign(wire, {
    get,
    start: async (name, args = {}) => (await wire.call(name, args)).result.taskId,
    update: (taskId, inputResponses) => wire.request("tasks/update", { taskId, inputResponses }),
    /** Gives the task once it matches. */
    until: (taskId, wanted) =>
      eventually(async () => {
        const task = await get(taskId);
        expect(task).toMatchObject(typeof wanted === "string" ? { status: wanted } : wanted);
        return task;
      }),
  });
}
