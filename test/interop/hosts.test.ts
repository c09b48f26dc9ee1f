// Runs examples/edge as a user would deploy it: bundled with plain esbuild for workerd, and as it is on Bun and Deno.
import { spawn, spawnSync } from "node:child_process";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually, repository } from "../support/process.ts";
import { emptyStore, roundRobin } from "../support/stores.ts";

const example = join(repository, "examples/edge");
const deno = join(import.meta.dirname, "node_modules/deno/bin.cjs");
const hasBun = spawnSync("bun", ["--version"]).status === 0;
const hasPostgres = Boolean(process.env.TEST_POSTGRES_URL);
if (!hasPostgres) console.warn("Skipping Bun and Deno. Set TEST_POSTGRES_URL to a server where databases may be made.");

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
