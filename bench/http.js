// HTTP calls per second, beside the peers and a bare echo, in alternating rounds on loopback.
import { spawn } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import { callsPerSecond } from "./load.js";

const ROUNDS = Number(process.env.ROUNDS ?? 5);
const settings = { connections: 16, seconds: 1.5 };
const versions = ["2026-07-28", "2025-11-25"];

const toolwright = ["../dist/cli/main.js", "serve", "project", "--port", "0"];
const servers = [
  { name: "toolwright", args: toolwright },
  { name: "toolwright, 1,000 tools", args: toolwright, env: { TOOLS: "1000" } },
  { name: "tmcp", args: ["servers/tmcp.js"], isPeer: true },
  { name: "official SDK", args: ["servers/sdk.js"], isPeer: true },
  { name: "node:http echo", args: ["servers/echo.js"], versions: [versions[0]] },
];

function start({ args, env }) {
  const child = spawn(process.execPath, args, { cwd: import.meta.dirname, env: { ...process.env, ...env } });
  process.on("exit", () => child.kill("SIGKILL"));
  return new Promise((resolve, reject) => {
    let output = "";
    child.stderr.on("data", (text) => {
      const url = /http:\S+(?=\n)/.exec((output += text));
      if (url) resolve(new URL(url[0]));
    });
    child.on("exit", () => reject(new Error(`${args[0]} did not start:\n${output}`)));
  });
}

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

const cases = [];
for (const server of servers) {
  const url = await start(server);
  for (const version of server.versions ?? versions) cases.push({ ...server, url, version, rates: [] });
}
// The first round warms the servers up, and is not counted.
for (let round = 0; round <= ROUNDS; round++) {
  for (const { url, version, rates } of cases) {
    const rate = await callsPerSecond(url, { version, ...settings });
    if (round > 0) rates.push(rate);
  }
}

console.log(`Node ${process.versions.node}, ${availableParallelism()} cores (${cpus()[0].model}).`);
console.log(`${settings.connections} connections, median of ${ROUNDS} rounds of ${settings.seconds} s.\n`);
const echo = median(cases.at(-1).rates);
for (const version of versions) {
  const rows = cases.filter((row) => row.version === version);
  const bestPeer = Math.max(...rows.filter(({ isPeer }) => isPeer).map(({ rates }) => median(rates)));
  const columns = (rate) => ({
    "calls/s": Math.round(rate),
    "× best peer": Number((rate / bestPeer).toFixed(2)),
    "% of echo": Math.round((100 * rate) / echo),
  });
  console.log(`MCP ${version}`);
  console.table(Object.fromEntries(rows.map(({ name, rates }) => [name, columns(median(rates))])));
}
process.exit();
