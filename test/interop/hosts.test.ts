// Runs examples/edge as a user would deploy it: bundled with plain esbuild for workerd, as it is on Bun and Deno,
// and as a route of a Next.js app.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, relative } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { describe, expect, onTestFinished, test } from "vitest";
import { bytesOf, linkOf, post, sha256, urlIn } from "../files/support.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { cli, eventually, folderWith, repository } from "../support/process.ts";
import { emptyStore, roundRobin } from "../support/stores.ts";

const example = join(repository, "examples/edge");
const deno = join(import.meta.dirname, "node_modules/deno/bin.cjs");
const hasBun = spawnSync("bun", ["--version"]).status === 0;
const hasPostgres = Boolean(process.env.TEST_POSTGRES_URL);
if (!hasPostgres)
  console.warn("Skipping Bun, Deno and Next.js. Set TEST_POSTGRES_URL to a server where databases may be made.");

function bundle(contents) {
  const stdin = { contents, resolveDir: example };
  return buildSync({ stdin, bundle: true, format: "esm", write: false }).outputFiles[0].text;
}

/** Starts two isolates that share one D1 database, with no Node.js compatibility, and spreads requests over them. */
async function onWorkerd(script) {
  const common = { modules: true, script, compatibilityDate: "2025-09-01", d1Databases: { DB: "parcels" } };
  const workers = ["one", "two"].map((name) => ({
    ...common,
    name,
    unsafeDirectSockets: [{ host: "127.0.0.1", port: 0 }],
  }));
  const miniflare = new Miniflare(convertV4MiniflareOptions({ workers, cf: false, port: 0 }));
  onTestFinished(() => miniflare.dispose());
  return roundRobin(await Promise.all(workers.map(({ name }) => miniflare.unsafeGetDirectURL(name))));
}

/** Starts two processes that share one PostgreSQL database, and spreads requests over them. */
async function inProcesses(command, args) {
  const env = { ...process.env, DATABASE_URL: await emptyStore("postgres"), NO_COLOR: "1", DENO_NO_UPDATE_CHECK: "1" };
  const start = () => {
    const child = spawn(command, args, { cwd: example, env, detached: true });
    onTestFinished(() => void process.kill(-Number(child.pid), "SIGKILL"));
    let log = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (log += text));
    return eventually(() => (/http:\/\/(localhost|127\.0\.0\.1):\d+(?=\D)/.exec(log) ?? expect.fail(log))[0]);
  };
  return roundRobin(await Promise.all([start(), start()]));
}

async function useExample(url) {
  let track;
  for (const kind of officialClients) {
    const answers = [true, false];
    const answer = () => ({ action: "accept", content: { confirm: answers.shift() } });
    const { client, call } = await connectOfficial(kind, url, { "elicitation/create": answer });
    const text = async (name, args) => (await call(name, args)).content[0].text;
    track = (code) => text("track", { code });
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["quote", "recall", "track"]);
    expect(await text("quote", { kilograms: "2.5", Express: "true" })).toBe("1350");
    expect(await track("PX-1234")).toBe("PX-1234 is on its way.");
    expect(await track("A".repeat(60))).toContain("matching /^(\\p{Lu}+-?)+");
    expect(await text("recall", { code: "PX-1234" })).toBe("PX-1234 goes back to its sender.");
    expect(await text("recall", { code: "PX-1234" })).toContain("did not allow");
  }
  expect(await track("PX-1234")).toContain("The rate limit of track is 6 calls");
}

const ONE_TOOL = `import { tool, z } from "toolwright";
  import { createHandler } from "toolwright/web";
  const repeat = tool({ args: { times: z.number() }, execute: ({ times }) => "é".repeat(times) });
  export default createHandler({ tools: { repeat }, store: STORE });`;

describe("on workerd", () => {
  test("the example works with D1", async () => {
    await useExample(await onWorkerd(bundle('export { default } from "./index.ts";')));
  });

  test("a Worker with one tool and no store is small, and serves every client", async () => {
    const script = bundle(ONE_TOOL.replace("STORE", "undefined"));
    expect(script).not.toMatch(/["']node:/);
    expect(gzipSync(script).length).toBeLessThan(300_000);
    const url = await onWorkerd(script);
    for (const kind of officialClients) {
      const { call } = await connectOfficial(kind, url);
      expect((await call("repeat", { times: 2 })).content[0].text).toBe("éé");
    }
  });

  test("a file of many rows of D1 is uploaded to one isolate, and downloaded from another", async () => {
    const script = `import { file, tool } from "toolwright";
      import { createHandler, files } from "toolwright/web";
      const copy = tool({ execute: async (_, ctx) => file(await ctx.upload("it", "Which?"), { name: "copy.bin" }) });
      export default createHandler({ tools: { copy }, files, store: (env) => env.DB, limits: { userFileBytes: "7MB" } });`;
    const { call } = await connectOfficial(officialClients[0], await onWorkerd(bundle(script)));
    // The second round fits only if the first one's files have made way.
    for (const size of [3_000_000, 3_000_001]) {
      expect((await post(urlIn(await call("copy")), bytesOf(size), "a.bin")).status).toBe(200);
      const download = await fetch(linkOf(await call("copy")).uri);
      expect(sha256(await download.bytes())).toBe(sha256(bytesOf(size)));
    }
  });

  test("the rest of a text that is larger than a row of D1 is read from another isolate", async () => {
    const url = await onWorkerd(bundle(ONE_TOOL.replace("STORE", "(env) => env.DB")));
    const { client, call } = await connectOfficial("1.32", url);
    const { content } = await call("repeat", { times: 1_200_000 });
    const { contents } = await client.readResource({ uri: content.at(-1).uri });
    expect(content[0].text.length + contents[0].text.length).toBe(1_200_000);
  });
});

test.skipIf(!hasPostgres || !hasBun)("the example works on Bun with PostgreSQL", async () => {
  const serve =
    'import handler from "./index.ts"; console.log(Bun.serve({ ...handler, hostname: "127.0.0.1", port: 0 }).url.href)';
  await useExample(await inProcesses("bun", ["--eval", serve]));
});

test.skipIf(!hasPostgres)("the example works on Deno with PostgreSQL", async () => {
  const flags = [
    "--allow-net",
    "--allow-env",
    "--allow-read",
    "--allow-sys",
    "--no-lock",
    "--host",
    "127.0.0.1",
    "--port",
    "0",
  ];
  await useExample(await inProcesses(process.execPath, [deno, "serve", ...flags, "index.ts"]));
});

test("the example works as a build for Node that is moved to an empty folder", async () => {
  const [built, moved] = [folderWith(), folderWith()];
  await promisify(execFile)(process.execPath, [cli, "build", example, "--out", built]);
  cpSync(built, moved, { recursive: true });
  rmSync(built, { recursive: true });
  const child = spawn(process.execPath, ["server.mjs", "--http", "--port", "0"], { cwd: moved });
  onTestFinished(() => void child.kill("SIGKILL"));
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  await useExample(await eventually(() => (/http:\/\/\S+\/mcp/.exec(log) ?? expect.fail(log))[0]));
});

const NEXT_ROUTE = `import { createHandler } from "toolwright/web";
  import index from "../../mcp/index.js";
  const { fetch } = createHandler({ ...index, store: (env) => env.DATABASE_URL });
  export { fetch as DELETE, fetch as GET, fetch as POST };`;

/** Builds a Next.js app that serves the example, and moves its standalone output to an empty folder. */
async function buildWithNext() {
  // The app lies here so that it finds Next.js, and Toolwright's dependencies, in the folders above it.
  const app = mkdtempSync(join(import.meta.dirname, ".next-app-"));
  onTestFinished(() => rmSync(app, { recursive: true, force: true }));
  const copy = (from, to) => cpSync(from, join(app, to), { recursive: true });
  for (const name of ["dist", "package.json"]) copy(join(repository, name), `node_modules/toolwright/${name}`);
  for (const name of ["tools", "toolwright.config.ts"]) copy(join(example, name), name);
  mkdirSync(join(app, "app/mcp"), { recursive: true });
  writeFileSync(join(app, "app/mcp/route.js"), NEXT_ROUTE);
  writeFileSync(join(app, "package.json"), '{ "type": "module" }');
  // The app has no TypeScript of its own for Next.js to check with. test/types checks the example.
  const config = { output: "standalone", outputFileTracingRoot: repository, typescript: { ignoreBuildErrors: true } };
  writeFileSync(join(app, "next.config.js"), `export default ${JSON.stringify(config)};`);

  const options = { cwd: app, env: { ...process.env, NODE_ENV: "production", NEXT_TELEMETRY_DISABLED: "1" } };
  const node = (...args) => promisify(execFile)(process.execPath, args, options);
  await node(cli, "build", "--out", "mcp", "--for", "index");
  await node(join(import.meta.dirname, "node_modules/next/dist/bin/next"), "build");
  const moved = folderWith();
  cpSync(join(app, ".next/standalone"), moved, { recursive: true, verbatimSymlinks: true });
  return join(moved, relative(repository, app), "server.js");
}

/** Next.js reads port 0 as 3000, so the system is asked for a free port first. */
async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  await once(server.close(), "close");
  return port;
}

test.skipIf(!hasPostgres)("the example works in a standalone build of Next.js with PostgreSQL", async () => {
  const script = await buildWithNext();
  const port = await freePort();
  const env = { ...process.env, DATABASE_URL: await emptyStore("postgres"), HOSTNAME: "127.0.0.1", PORT: String(port) };
  const child = spawn(process.execPath, [script], { env });
  onTestFinished(() => void child.kill("SIGKILL"));
  let log = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (log += text));
  await eventually(() => expect(log).toContain("Ready"));
  await useExample(`http://127.0.0.1:${port}/mcp`);
});
