// Calls and lists over HTTP, beside the peers and a bare echo, in alternating rounds on loopback.
// With CHART set to a file's path, it draws the calls there.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { drawChart } from "./chart.js";
import { compare } from "./compare.js";
import { echo, LEGACY, machine, MODERN, ours, peers, rounded, ROUNDS } from "./contestants.js";

const crowded = { ...ours, name: "Toolwright, 1,000 tools", tools: 1000 };
const keyed = {
  ...ours,
  name: "Toolwright, with an API key",
  args: ours.args.with(-1, "keyed"),
  key: randomUUID(),
};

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
      ["calls ÷ best peer", ratio(calls, "rate", Math.max), version === MODERN ? 4 : 3],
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
