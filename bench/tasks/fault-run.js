// Takes three-step tasks through three servers on one store, while one after another is killed with SIGKILL and replaced.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { request, startServer } from "./client.js";

const PATIENCE = 90_000;
const pick = (count) => Math.floor(Math.random() * count);

export async function faultRun({ store, tasks, kills, stepMs = 200, limits = {} }) {
  const folder = mkdtempSync(join(tmpdir(), "toolwright-faults-"));
  const env = {
    TOOLWRIGHT_STORE: store,
    TRAIL: join(folder, "trail"),
    STEP_MS: stepMs,
    LIMITS: JSON.stringify(limits),
  };
  writeFileSync(env.TRAIL, "");
  const readTrail = () =>
    readFileSync(env.TRAIL, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const servers = await Promise.all([0, 1, 2].map(() => startServer(env)));
  try {
    const killedAt = new Map();
    const ids = [];
    let next = 0;
    // A call that gets no answer may or may not have made a task, so its number is not used again.
    const submit = async (server) => {
      const number = next++;
      const task = await request(server, "tools/call", { name: "traced", arguments: { number } }).catch(() => {});
      if (task?.taskId) ids.push({ number, taskId: task.taskId });
    };
    for (let round = 1; round <= kills; round++) {
      const share = Math.round((tasks * round) / kills);
      const calls = Array.from({ length: share - ids.length }, () => submit(servers[pick(3)]));
      // One of those that have just begun a step, so that no kill is wasted on an idle server.
      const seen = readTrail().length;
      let busy = [];
      for (; busy.length === 0; await delay(pick(stepMs / 2)))
        busy = readTrail()
          .slice(seen)
          .filter(({ event }) => event === "begun");
      const { pid } = busy[pick(busy.length)];
      const victim = servers.findIndex((server) => server.pid === pid);
      await servers[victim].kill();
      killedAt.set(servers[victim].pid, Date.now());
      servers[victim] = await startServer(env);
      await Promise.all(calls);
    }
    for (let missing = tasks - ids.length; missing > 0; missing--) await submit(servers[pick(3)]);

    const deadline = Date.now() + PATIENCE;
    for (const entry of ids) {
      const look = () => request(servers[0], "tasks/get", { taskId: entry.taskId });
      while ((entry.task = await look())?.status === "working" && Date.now() < deadline) await delay(100);
    }
    return judge(ids, readTrail(), killedAt);
  } finally {
    await Promise.all(servers.map((server) => server.kill()));
    rmSync(folder, { recursive: true });
  }
}

function judge(ids, trail, killedAt) {
  const outcome = {
    tasks: ids.length,
    kills: killedAt.size,
    lost: 0,
    wrong: 0,
    repeated: 0,
    takenOver: 0,
    slowestTakeoverMs: 0,
  };
  for (const { number, task } of ids) {
    const kept = task?.result?.structuredContent?.tries;
    if (!kept) {
      outcome.lost++;
      continue;
    }
    const tries = trail.filter((line) => line.number === number);
    if (kept.some((id, index) => !tries.some((line) => line.id === id && line.index === index))) outcome.wrong++;
    for (const [position, line] of tries.entries()) {
      const earlier = tries.slice(0, position);
      const hasFinished = earlier.some(
        ({ event, id, index }) => index === line.index && (event === "finished" || id === kept[index]),
      );
      if (line.event === "begun" && hasFinished) outcome.repeated++;
      const death = earlier.at(-1)?.pid !== line.pid && killedAt.get(earlier.at(-1)?.pid);
      if (!death) continue;
      outcome.takenOver++;
      outcome.slowestTakeoverMs = Math.max(outcome.slowestTakeoverMs, line.at - death);
    }
  }
  return outcome;
}
