import { spawn, spawnSync } from "node:child_process";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, onTestFinished, test } from "vitest";
import { bunProject, pluginFile } from "../sources/support/plugin.ts";
import { cli, eventually, folderWith, kitchen } from "../support/process.ts";
import { linkPackages } from "../support/typescript.ts";

const hasBun = spawnSync("bun", ["--version"]).status === 0;
if (!hasBun) {
  if (process.env.REQUIRE_BUN) throw new Error("Bun is not on the PATH.");
  console.warn("Skipping the checks that need Bun on the PATH.");
}

const transports = {
  stdio: async (root) => new StdioClientTransport({ command: "bun", args: [cli, "serve", root], stderr: "ignore" }),
  async http(root) {
    const child = spawn("bun", [cli, "serve", root, "--port", "0"]);
    onTestFinished(() => void child.kill("SIGKILL"));
    let log = "";
    child.stderr.on("data", (text) => (log += text));
    return new StreamableHTTPClientTransport(await eventually(() => new URL(/ at (http:\S+)\n/.exec(log)[1])));
  },
};

/** An official client of `toolwright serve` under Bun. It says yes to everything, and fails the test on a stray line. */
async function connect(transport, root, mode = "auto") {
  const options: any = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
  const client = new Client({ name: "official", version: "1" }, options);
  const seen = { questions: 0, errors: [] };
  client.onerror = (error) => seen.errors.push(error.message);
  client.setRequestHandler("elicitation/create", async () => {
    seen.questions++;
    return { action: "accept", content: { confirm: true, remember: true } };
  });
  await client.connect(await transports[transport](root));
  onTestFinished(() => client.close());
  const call = async (name, args = {}) => (await client.callTool({ name, arguments: args })).content[0]["text"];
  return { client, call, seen };
}

describe.skipIf(!hasBun)("under Bun", () => {
  test("Bun's own $, spawn, file and write give what ours give on Node", async () => {
    const { root, value, expected } = bunProject();
    const { call } = await connect("stdio", root);
    for (const [name, result] of Object.entries(expected)) {
      expect([name, await call("bun", { name, value })]).toEqual([name, JSON.stringify(result)]);
    }
  });

  test("a build for Node starts", () => {
    const source = folderWith({
      "tools/hello.ts": 'import { tool } from "toolwright"; export default tool({ execute: () => "ok" });',
    });
    const out = folderWith();
    expect(spawnSync(process.execPath, [cli, "build", source, "--out", out]).status).toBe(0);
    const input = '{"jsonrpc":"2.0","id":1,"method":"ping"}\n';
    const { status, stdout } = spawnSync("bun", ["server.mjs"], { cwd: out, encoding: "utf8", input });
    expect([status, stdout]).toEqual([0, expect.stringContaining('"id":1')]);
  }, 60_000);

  test("every importer of a compiled package gets its default export, as Bun gives it", async () => {
    const file =
      'import { tool } from "toolwright"; import word from "old"; export default tool({ execute: () => word });';
    const root = folderWith({
      "node_modules/old/index.js":
        'Object.defineProperty(exports, "__esModule", { value: true }); exports.default = "own";',
      "tools/first.ts": file,
      "tools/second.ts": file,
    });
    const { call } = await connect("stdio", root);
    expect([await call("first"), await call("second")]).toEqual(["own", "own"]);
  });

  test.each(["stdio", "http"])("tool files get all of Bun, and consent is kept in SQLite, on %s", async (transport) => {
    const root = folderWith({
      ".opencode/tools/notes.txt": "text",
      ".opencode/tools/all.ts": pluginFile(
        `await context.ask({ permission: "read", patterns: ["a"], always: ["*"], metadata: {} });
        return [typeof Database, new Glob("*.ts").match("a.ts"), typeof Bun, notes, args.n].join();`,
        'import { Database } from "bun:sqlite"; import { Glob } from "bun"; import notes from "./notes.txt";',
        "{ n: tool.schema.number().default(2) }",
      ),
    });
    const { call, seen } = await connect(transport, root, "legacy");
    expect([await call("all"), await call("all")]).toEqual(Array(2).fill("function,true,object,text,2"));
    expect(seen).toEqual({ questions: 1, errors: [] });
  });

  test("what a tool prints stays off standard output", () => {
    const body = `console.log("log"); console.info("info"); process.stdout.write("write\\n"); await Bun.$\`echo shell\`;
      await Bun.write(Bun.stdout, "file\\n"); await Bun.spawn(["echo", "child"], { stdout: "inherit" }).exited;
      require("node:child_process").execSync("echo exec", { stdio: "inherit" }); return "result";`;
    const cwd = folderWith({ ".opencode/tools/noisy.ts": pluginFile(body) });
    const { stdout, stderr } = spawnSync("bun", [cli, "call", "noisy"], { cwd, encoding: "utf8" });
    expect({ stdout, stderr }).toEqual({ stdout: "result\n", stderr: "log\ninfo\nwrite\nfile\nchild\nexec\n" });
  });

  test("what a file prints as createServer loads it stays off standard output, unlike what the program prints", () => {
    const cwd = folderWith({
      "tools/noisy.ts": `import { tool } from "toolwright";
        console.log("log"); await Bun.$\`echo shell\`; Bun.spawnSync(["echo", "child"], { stdout: "inherit" });
        export default tool({ execute() {} });`,
      "main.mjs": `import { createServer } from "toolwright/server";
        const loading = createServer(); console.log("during"); await (await loading).close(); console.log("after");`,
    });
    linkPackages(cwd);
    expect(spawnSync("bun", ["main.mjs"], { cwd, encoding: "utf8", input: "\n" }).stdout).toBe("during\nafter\n");
  });

  test("a broken file gives its line, and a project of our own is served", async () => {
    const cwd = folderWith({
      ".opencode/tools/a.ts": "\nconst = 1;",
      ".opencode/tools/b.ts": '\n\nthrow new Error("no key");',
    });
    expect(spawnSync("bun", [cli, "list"], { cwd, encoding: "utf8" }).stderr).toMatch(
      /a.ts:2: Syntax error.*\n.*b.ts:3: no key/,
    );
    const { client } = await connect("http", kitchen);
    expect((await client.listTools()).tools.length).toBeGreaterThan(5);
  });
});

test.skipIf(!hasBun)("migrate does its work under Bun", () => {
  const { stdout } = spawnSync("bun", [cli, "migrate", "--store", "store.db"], { cwd: folderWith(), encoding: "utf8" });
  expect(stdout).toContain("from format 0 to");
});
