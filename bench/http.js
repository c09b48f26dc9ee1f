// Calls and lists over HTTP, beside the peers and a bare echo, in alternating rounds on loopback.
// With CHART set to a file's path, it draws the calls there.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { drawChart } from "./chart.js";
import { echo, LEGACY, machine, median, MODERN, ours, peers, rounded, ROUNDS, serve } from "./contestants.js";
import { prepareLoad } from "./load.js";

const [WARM_UP, SECONDS] = [3, 0.4];
const crowded = { ...ours, name: "Toolwright, 1,000 tools", tools: 1000 };
const keyed = {
  ...ours,
  name: "Toolwright, with an API key",
  args: ours.args.with(-1, "keyed"),
  key: randomUUID(),
};
const residentMiB = ({ pid }) => Number(execFileSync("ps", ["-o", "rss=", "-p", `${pid}`])) / 1024;

/** Gives a row for each server and revision. */
async function compare(servers, rounds, settings) {
  const rows = [];
  for (const server of servers) {
    const { url, child } = await serve(server, { TOOLS: server.tools ?? settings.tools, API_KEY: server.key });
    for (const version of server.versions ?? [MODERN, LEGACY]) {
      const load = await prepareLoad(url, { version, key: server.key, ...settings });
      await load(WARM_UP);
      rows.push({ server, version, child, load, runs: [] });
    }
  }
  // A shared machine's speed swings from second to second, so the rounds are many and short, and their order turns.
  for (let round = 0; round < rounds; round++) {
    for (const { child, load, runs } of round % 2 ? rows.toReversed() : rows) {
      runs.push({ ...(await load(SECONDS)), memory: residentMiB(child) });
    }
  }
  for (const { child } of rows) child.kill("SIGKILL");
  return rows.map(({ server, version, runs }) => {
    const times = Float64Array.from(runs.flatMap((run) => run.times)).toSorted();
    return {
      server,
      version,
      rate: (1000 * times.length) / runs.reduce((sum, { elapsed }) => sum + elapsed, 0),
      p99: times[Math.floor(times.length * 0.99)],
      memory: median(runs.map(({ memory }) => memory)),
    };
  });
}

function show(title, all) {
  const ceiling = all.find(({ server }) => server === echo)?.rate;
  for (const version of [MODERN, LEGACY]) {
    const rows = all.filter((row) => row.version === version);
    const bestPeer = Math.max(...rows.filter(({ server }) => peers.includes(server)).map(({ rate }) => rate));
    const columns = ({ rate, p99, memory }) => ({
      "per second": Math.round(rate),
      "× best peer": rounded(rate / bestPeer),
      ...(ceiling && { "% of echo": Math.round((100 * rate) / ceiling) }),
      "p99, ms": rounded(p99, 1),
      "memory, MiB": Math.round(memory),
    });
    console.log(`\n${title}, MCP ${version}`);
    console.table(Object.fromEntries(rows.map((row) => [row.server.name, columns(row)])));
  }
}

/** Ours as a ratio, on each revision, beside what it has to reach. For times and sizes, less is better. */
function showGoals(calls, lists) {
  const goals = {};
  for (const version of [MODERN, LEGACY]) {
    const figures = (rows, servers, name) =>
      rows.filter((row) => row.version === version && servers.includes(row.server)).map((row) => row[name]);
    const ratio = (rows, name, best) => figures(rows, [ours], name)[0] / best(...figures(rows, peers, name));
    const [one, thousand] = figures(calls, [ours, crowded], "rate");
    const measures = [
      ["calls ÷ best peer", ratio(calls, "rate", Math.max), 3],
      ["1,000 tools ÷ 1", thousand / one, 0.9],
      ["lists ÷ best peer", ratio(lists, "rate", Math.max), 1],
      ["best peer's p99 ÷ ours", 1 / ratio(calls, "p99", Math.min), 1],
      ["best peer's memory ÷ ours", 1 / ratio(calls, "memory", Math.min), 1],
    ];
    for (const [name, value, least] of measures) {
      goals[`${name}, ${version}`] = { ratio: rounded(value), "at least": least, met: value >= least };
    }
  }
  console.log("\nGoals");
  console.table(goals);
}

function chartOf(calls) {
  const barsOf = (version) =>
    calls
      .filter((row) => row.version === version && [ours, ...peers].includes(row.server))
      .map(({ server, rate }) => ({ name: server.name, rate, isOwn: server === ours }));
  return drawChart(
    [MODERN, LEGACY].map((version) => ({ title: `Calls per second, MCP ${version}`, bars: barsOf(version) })),
  );
}

console.log(machine);
const calls = await compare([ours, crowded, keyed, ...peers, echo], 10 * ROUNDS, {
  method: "tools/call",
  tools: 1,
  connections: 16,
});
show("tools/call", calls);
const lists = await compare([ours, ...peers], 3 * ROUNDS, { method: "tools/list", tools: 500, connections: 4 });
show("tools/list with 500 tools", lists);
showGoals(calls, lists);
if (process.env.CHART) writeFileSync(process.env.CHART, chartOf(calls));
process.exit();
