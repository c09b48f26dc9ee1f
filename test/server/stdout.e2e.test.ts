import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { folderWith, startNode } from "../support/process.ts";
import { linkPackages } from "../support/typescript.ts";

const noisyTool = `
  import { execFileSync } from "node:child_process";
  import { writeSync } from "node:fs";
  import { setTimeout as sleep } from "node:timers/promises";
  import { tool } from "toolwright";
  const write = process.stdout.write.bind(process.stdout);
  console.log("file: console");
  writeSync(1, "file: descriptor\\n");
  execFileSync(process.execPath, ["-p", "'file: child'"], { stdio: "inherit" });
  await new Promise((resolve) => process.emit("loading", resolve) || resolve());
  await sleep(1);
  console.log("file: later");
  export default tool({ execute: () => (write("file: kept\\n"), "done") });`;

/** A program that prints "host" from its own code while the file is loading. */
const host = (rest) => `
  import fs from "node:fs";
  import { createServer } from "toolwright/server";
  const before = [process.stdout.write, fs.writeSync];
  new Promise((resolve) => process.once("loading", resolve)).then((resume) => {
    console.log("host");
    resume();
  });
  ${rest}`;

function projectWith(main, file = "tools/noisy.ts") {
  const cwd = folderWith({ [file]: noisyTool, "main.mjs": main });
  linkPackages(cwd);
  return cwd;
}

async function runMain(cwd, input = "") {
  const handle = startNode(["main.mjs"], { cwd });
  handle.child.stdin.end(input);
  await handle.exited;
  return handle;
}

test("what the host prints while a server loads stays on stdout", async () => {
  const { stdout } = await runMain(projectWith(host("await (await createServer()).close();")));
  expect(stdout).toBe("host\n");
});

test("servers that load side by side leave the process as they found it", async () => {
  const main = host(`
    const servers = await Promise.all([createServer({ tools: {} }), createServer()]);
    console.log(before[0] === process.stdout.write, before[1] === fs.writeSync);
    for (const server of servers) await server.close();`);
  expect((await runMain(projectWith(main))).stdout).toBe("host\ntrue true\n");
});

test("with no stdin for a client, a file's own prints stay on stdout too", () => {
  const cwd = projectWith(host("await (await createServer()).close();"));
  const stdout = execFileSync(process.execPath, ["main.mjs"], { cwd, stdio: ["ignore", "pipe", "ignore"] });
  expect(String(stdout)).toBe("file: console\nfile: descriptor\nfile: child\nhost\nfile: later\n");
});

test.each(["tools/noisy.ts", "tools/noisy.mjs"])("nothing that %s prints gets into the stdio stream", async (file) => {
  const main = 'import { createServer } from "toolwright/server"; await (await createServer()).stdio();';
  const clientInfo = { name: "test", version: "1" };
  const messages = [
    { id: 1, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo } },
    { id: 2, method: "tools/call", params: { name: "noisy" } },
  ];
  const input = messages.map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join("");
  const { stdout, stderr } = await runMain(projectWith(main, file), input);
  const lines = stdout.trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).id)).toEqual([1, 2]);
  expect(stderr.match(/(?<=^file: )\w+/gm)).toEqual(["console", "descriptor", "child", "later", "kept"]);
});
