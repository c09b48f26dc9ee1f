// Loads several servers in alternating rounds on loopback.
import { execFileSync } from "node:child_process";
import { cpuTimeOf, LEGACY, median, MODERN, serve } from "./contestants.js";
import { prepareLoad } from "./load.js";

/** On a busy machine a round has to be longer, or it holds too few calls. */
const SECONDS = Number(process.env.ROUND_SECONDS ?? 0.4);
const WARM_UP_CPU_TIME = 2e6;
const residentMiB = ({ pid }) => Number(execFileSync("ps", ["-o", "rss=", "-p", `${pid}`])) / 1024;

/** The warm-up is counted in CPU time, so that a server's code is optimised on a busy machine too. */
async function warmUp(child, load) {
  const start = await cpuTimeOf(child);
  while ((await cpuTimeOf(child)) - start < WARM_UP_CPU_TIME) await load(SECONDS);
}

/** Gives a row for each server and revision. A server's `getKey` is given its URL, and returns a bearer token. */
export async function compare(servers, rounds, settings) {
  const rows = [];
  for (const server of servers) {
    const env = { TOOLS: server.tools ?? settings.tools, API_KEY: server.key, ...server.env };
    const { url, child } = await serve(server, env);
    const key = server.key ?? (await server.getKey?.(url));
    for (const version of server.versions ?? [MODERN, LEGACY]) {
      const load = await prepareLoad(url, { version, key, ...settings });
      await warmUp(child, load);
      rows.push({ server, version, child, load, runs: [] });
    }
  }
  // A shared machine's speed swings from second to second, so the rounds are many and short, and their order turns.
  for (let round = 0; round < rounds; round++) {
    for (const { child, load, runs } of round % 2 ? rows.toReversed() : rows) {
      const before = await cpuTimeOf(child);
      const run = await load(SECONDS);
      runs.push({ ...run, cpuTime: (await cpuTimeOf(child)) - before, memory: residentMiB(child) });
    }
  }
  for (const { child } of rows) child.kill("SIGKILL");
  return rows.map(({ server, version, runs }) => {
    const times = Float64Array.from(runs.flatMap((run) => run.times)).toSorted();
    return {
      server,
      version,
      rate: (1000 * times.length) / runs.reduce((sum, { elapsed }) => sum + elapsed, 0),
      cpuRate: (1e6 * times.length) / runs.reduce((sum, { cpuTime }) => sum + cpuTime, 0),
      p99: times[Math.floor(times.length * 0.99)],
      memory: median(runs.map(({ memory }) => memory)),
    };
  });
}
