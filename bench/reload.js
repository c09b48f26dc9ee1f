// How long `toolwright dev` takes from a save to serving it, beside a restart, and whether its memory stays flat.
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const TOOLS = Number(process.env.TOOLS ?? 50);
const RELOADS = Number(process.env.RELOADS ?? 500);
const RESTARTS = 5;
const cli = join(import.meta.dirname, "../dist/cli/main.js");

const root = mkdtempSync(join(tmpdir(), "toolwright-bench-"));
process.on("exit", () => rmSync(root, { recursive: true }));
mkdirSync(join(root, "tools"));
const save = (name, version) =>
  writeFileSync(
    join(root, `tools/${name}.ts`),
    `import { tool, z } from "toolwright";
export default tool({
  description: "Version ${version}",
  args: { count: z.int().max(${version + 1}), note: z.string().optional() },
  execute: () => (globalThis.gc(), { version: ${version}, ...process.memoryUsage() }),
});`,
  );
for (let index = 0; index < TOOLS; index++) save(`tool${index}`, 0);

function start(...args) {
  const child = spawn(process.execPath, ["--expose-gc", cli, ...args], { cwd: root });
  const [replies, log] = [createInterface(child.stdout), createInterface(child.stderr)];
  const request = async (method, params) => {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
    // Notifications of changed lists come in between.
    for await (const [line] of on(replies, "line")) if ("id" in JSON.parse(line)) return JSON.parse(line).result;
  };
  const clientInfo = { name: "bench", version: "1" };
  return {
    ready: request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo }),
    reloaded: () =>
      new Promise((resolve) => {
        const look = (line) => line.includes("Reloaded") && resolve(log.off("line", look));
        log.on("line", look);
      }),
    // A count as text is repaired, which compiles the schema too.
    call: async () =>
      JSON.parse((await request("tools/call", { name: "tool0", arguments: { count: "1" } })).content[0].text),
    stop: () => (child.stdin.end(), once(child, "close")),
  };
}

const median = (times) => times.toSorted((a, b) => a - b)[times.length >> 1];
const mebibytes = (bytes) => (bytes / 2 ** 20).toFixed(1);

const restarts = [];
for (let version = 0; version < RESTARTS; version++) {
  const began = performance.now();
  save("tool0", version);
  const server = start("serve");
  await server.ready;
  restarts.push(performance.now() - began);
  await server.stop();
}

const server = start("dev", "--stdio", "--console-port", "0");
await server.ready;
const reloads = [];
for (let count = 1; count <= RELOADS; count++) {
  const began = performance.now();
  save("tool0", RESTARTS + count);
  await server.reloaded();
  reloads.push(performance.now() - began);
  const { version, heapUsed, rss } = await server.call();
  if (version !== RESTARTS + count) throw new Error(`Reload ${count} serves old code.`);
  if (count % Math.ceil(RELOADS / 10) === 0)
    console.log(`After ${count} reloads: heap ${mebibytes(heapUsed)} MiB, RSS ${mebibytes(rss)} MiB`);
}
await server.stop();

const [reload, restart] = [median(reloads), median(restarts)];
console.log(
  `${TOOLS} tool files: reload ${reload.toFixed(0)} ms, restart ${restart.toFixed(0)} ms (${(restart / reload).toFixed(1)}x)`,
);
