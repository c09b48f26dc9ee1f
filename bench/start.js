// The time from starting a server on stdio to its answer to tools/list. Our tools are TypeScript, and the peers' are
// plain JavaScript. A first start has an empty cache, which the peers do not use.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { launch, LEGACY, machine, median, ours, peers, rounded, ROUNDS } from "./contestants.js";

const MANY = 100;
const cli = join(import.meta.dirname, ours.args[0]);
const scratch = mkdtempSync(join(tmpdir(), "toolwright-start-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
// A build looks for esbuild from its project's folder upwards.
mkdirSync(join(scratch, "node_modules"));
symlinkSync(join(import.meta.dirname, "../node_modules/esbuild"), join(scratch, "node_modules/esbuild"), "junction");

const TOOL_FILE = `import { tool, z } from "toolwright";

interface Pair {
  readonly a: number;
  readonly b: number;
}

function sum({ a, b }: Pair): number {
  return a + b;
}

export default tool({
  description: "Add two numbers",
  args: { a: z.number(), b: z.number() },
  execute: (pair): string => \`\${sum(pair)}\`,
});
`;

function projectWith(tools) {
  const root = join(scratch, `project-${tools}`);
  mkdirSync(join(root, "tools"), { recursive: true });
  for (let index = 0; index < tools; index++)
    writeFileSync(join(root, "tools", index === 0 ? "add.ts" : `add_${index}.ts`), TOOL_FILE);
  return root;
}

function contestantsWith(tools) {
  const [project, build] = [projectWith(tools), join(scratch, `build-${tools}`)];
  const env = { ...process.env, XDG_CACHE_HOME: join(scratch, "warm") };
  execFileSync(process.execPath, [cli, "build", project, "--out", build], { env, cwd: scratch, stdio: "pipe" });
  return [
    { name: "Toolwright, first start", args: [cli, "serve", project], isFirst: true },
    { name: "Toolwright, warm", args: [cli, "serve", project] },
    { name: "Toolwright, after build", args: [join(build, "server.mjs")] },
    ...peers,
  ].map((server) => ({ ...server, tools, runs: [] }));
}

/** The time that a process's main thread has run, which other work on the machine changes little. Only Linux tells it. */
function cpuTimeOf({ pid }) {
  const file = `/proc/${pid}/schedstat`;
  return existsSync(file) ? Number.parseInt(readFileSync(file, "utf8")) / 1e6 : Number.NaN;
}

async function start({ name, args, tools, isFirst }) {
  const cache = isFirst ? mkdtempSync(join(scratch, "empty-")) : join(scratch, "warm");
  const began = performance.now();
  const child = launch(args, { STDIO: "1", TOOLS: String(tools), XDG_CACHE_HOME: cache });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  send({
    id: 1,
    method: "initialize",
    params: { protocolVersion: LEGACY, capabilities: {}, clientInfo: { name: "bench", version: "1.0.0" } },
  });
  for await (const line of createInterface(child.stdout)) {
    const { id, result } = JSON.parse(line);
    if (id === 1) [{ method: "notifications/initialized" }, { id: 2, method: "tools/list" }].forEach(send);
    if (id !== 2) continue;
    const times = { ms: performance.now() - began, cpu: cpuTimeOf(child) };
    if (result?.tools.length !== tools) break;
    // As a client ends it. The caches of compiled code are written at a proper exit.
    child.stdin.end();
    const deadline = setTimeout(() => child.kill("SIGKILL"), 2000);
    await once(child, "exit");
    clearTimeout(deadline);
    return times;
  }
  throw new Error(`${name} did not list its ${tools} tools.`);
}

for (const tools of [1, MANY]) {
  const servers = contestantsWith(tools);
  // The first round fills the warm cache, and is not counted.
  for (let round = 0; round <= 2 * ROUNDS + 1; round++)
    for (const server of servers) server.runs.push(await start(server));

  const of = ({ runs }, measure) => median(runs.slice(1).map((run) => run[measure]));
  const [sdk, tmcp] = ["official SDK", "tmcp"].map((wanted) => servers.find(({ name }) => name === wanted));
  const rowOf = (server) => ({
    ms: Math.round(of(server, "ms")),
    "× SDK": rounded(of(server, "ms") / of(sdk, "ms")),
    "× tmcp": rounded(of(server, "ms") / of(tmcp, "ms")),
    "CPU ms": Math.round(of(server, "cpu")),
    "CPU × SDK": rounded(of(server, "cpu") / of(sdk, "cpu")),
    "CPU × tmcp": rounded(of(server, "cpu") / of(tmcp, "cpu")),
  });
  console.log(`\nstdio, start to tools/list, with ${tools === 1 ? "one tool" : `${tools} tool files`}. ${machine}.`);
  console.table(Object.fromEntries(servers.map((server) => [server.name, rowOf(server)])));
}
