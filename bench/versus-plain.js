// Calls with an OAuth token, and calls through a wrapped stdio server, beside plain calls and other gateways.
// Give `tokens` or `wrapped` to measure only those.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compare } from "./compare.js";
import { LEGACY, machine, MODERN, ours, rounded, ROUNDS } from "./contestants.js";
import { startIssuer } from "./support/issuer.js";

const parts = process.argv.length > 2 ? process.argv.slice(2) : ["tokens", "wrapped"];
const plain = { ...ours, name: "A plain call" };
const goals = {};

/** Shows the servers beside a plain call, and gives a function that finds the rate of one. */
async function measure(title, servers) {
  const rows = await compare(servers, 6 * ROUNDS, { method: "tools/call", tools: 1, connections: 16 });
  for (const version of new Set(rows.map((row) => row.version))) {
    const [base, ...others] = rows.filter((row) => row.version === version);
    const columns = ({ rate, cpuRate }) => ({
      "per second": Math.round(rate),
      "% of plain": Math.round((100 * rate) / base.rate),
      "per CPU second": Math.round(cpuRate),
      "% of plain, by CPU": Math.round((100 * cpuRate) / base.cpuRate),
    });
    console.log(`\n${title}, MCP ${version}`);
    console.table(Object.fromEntries([base, ...others].map((row) => [row.server.name, columns(row)])));
  }
  return (server, version) => rows.find((row) => row.server === server && row.version === version)?.rate ?? 0;
}

function addGoal(name, value, least) {
  goals[name] = { ratio: rounded(value), "at least": least, met: value >= least };
}

async function measureTokens() {
  const issuer = await startIssuer();
  const folder = mkdtempSync(join(tmpdir(), "toolwright-bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const app = (name, source, getKey, env) => ({ ...ours, name, args: ours.args.with(-1, source), getKey, env });
  const JWKS_URI = `${issuer.origin}/keys`;
  const servers = [
    plain,
    app("A token of signIn()", "signed-in", issuer.signIn, {
      ISSUER: issuer.origin,
      TOOLWRIGHT_STORE: join(folder, "store.db"),
    }),
    app("An issuer's token", "tokened", issuer.issueToken, { JWKS_URI }),
    app("The same, with remember: 0", "tokened", issuer.issueToken, { JWKS_URI, VERIFY_EACH: "1" }),
  ].map((server) => ({ ...server, versions: [MODERN] }));
  const rateOf = await measure("With a token", servers);
  for (const server of servers.slice(1, 3))
    addGoal(`${server.name} ÷ plain`, rateOf(server, MODERN) / rateOf(servers[0], MODERN), 0.8);
}

async function measureWrapped() {
  const command = ["node", "servers/sdk.js", "--stdio"];
  const wrapped = { name: "Toolwright", args: [...ours.args.slice(0, -1), ...ours.http, "--", ...command] };
  const supergateway = ["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"];
  const gateways = [
    { name: "mcp-proxy", args: ["servers/gateway.js", "mcp-proxy", "--", ...command] },
    {
      name: "supergateway",
      args: ["servers/gateway.js", "supergateway", ...supergateway, "--stdio", command.join(" ")],
      // Without a session, it starts the server anew for each request.
      versions: [LEGACY],
    },
  ];
  const rateOf = await measure("Through a wrapped stdio server", [plain, wrapped, ...gateways]);
  for (const version of [MODERN, LEGACY]) {
    const rate = rateOf(wrapped, version);
    const best = Math.max(...gateways.map((gateway) => rateOf(gateway, version)));
    addGoal(`Wrapped ÷ plain, ${version}`, rate / rateOf(plain, version), 0.35);
    addGoal(`Wrapped ÷ best gateway, ${version}`, rate / best, 1);
  }
}

console.log(machine);
if (parts.includes("tokens")) await measureTokens();
if (parts.includes("wrapped")) await measureWrapped();
console.log("\nGoals");
console.table(goals);
process.exit();
