import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { entry, manifestText, manifestWith, redirect, returning, sha256, site, user } from "../sandbox/support.ts";
import { cli, eventually, folderWith, repository } from "../support/process.ts";

const echo = returning("return input");
const cafe = join(repository, "test/fixtures/manifest/manifest.yml");
const change = (manifest) => writeFileSync(manifest, "# changed\n", { flag: "a" });

async function connect(args, { env }) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [cli, ...args], env }));
  onTestFinished(() => client.close());
  return client;
}

describe("the command line", () => {
  test.each([
    ["flags alone", ["--rate-limit", "0", "--manifest", cafe]],
    ["serve --manifest", ["serve", `--manifest=${pathToFileURL(cafe).href}`]],
    ["a source", ["serve", cafe]],
  ])("serves a manifest given by %s", async (_, args) => {
    const client = await connect(args, user());
    expect(client.getServerVersion()).toMatchObject({ name: "café", version: "2.1.0" });
    expect(client.getInstructions()).toBe("Ask for the size first.");
    expect(await client.callTool({ name: "order", arguments: { size: "small" } })).toEqual({
      content: [{ type: "text", text: "café 2.1.0: 1 × small" }],
    });
  });

  test("prints its help when given nothing", async () => {
    expect(await user().run([])).toMatchObject({ code: 0, stdout: expect.stringContaining("--manifest") });
  });

  test("finds a file URL with a space in it, and lints a manifest", async () => {
    const { run } = user();
    const manifest = pathToFileURL(manifestWith({ it: echo })).href;
    expect(await run(["call", "it", "a=b", "--manifest", manifest])).toMatchObject({ stdout: '{"a":"b"}\n' });
    const { stdout } = await run(["lint", manifestWith({ it: echo }), "--json", "--all"]);
    expect(JSON.parse(stdout)).toContainEqual(expect.objectContaining({ tool: "it", rule: "root-keywords" }));
  });

  test.each([
    [["--memory-limit", "128"], "must be from 8MB to 1GB"],
    [["--timeout", "soon"], "timeout"],
    [["--rate-limit", "-1"], "The rate limit must be"],
    [["--allow-host", "http://localhost"], "Write HOST or HOST:PORT"],
    [["--manifest", "gone.yml"], "There is no file gone.yml"],
    [["--manifest", join(repository, "package.json")], "schemaVersion is missing"],
  ])("fails to start with %j", async (args, message) => {
    const { code, stderr } = await user().run(["--manifest", cafe, ...args]);
    expect(code).toBe(1);
    expect(stderr).toContain(message);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  test("takes a secret from the last flag, or else the environment, and needs a required one", async () => {
    const { run } = user();
    const secrets = [{ name: "api-key", scope: ["https://a.test/*", "a.test"], required: true }];
    const script = returning('return ctx.getSecret("api-key", "https://a.test/")?.length');
    const call = ["call", "it", "--from", manifestWith({ it: script }, { secrets }), "--reveal-secret", "api-key"];
    const env = { GIT_MCP_SECRET_API_KEY: "12345" };
    expect(await run(call)).toMatchObject({ code: 1, stderr: expect.stringContaining("Set GIT_MCP_SECRET_API_KEY") });
    expect(await run(call, { env })).toMatchObject({
      stdout: "5\n",
      stderr: expect.stringContaining("will not match"),
    });
    const flags = ["--secret", "api-key=first", "--secret", "api-key=a=b=cd", "--secret", "bare-token"];
    const { stdout, stderr } = await run([...call, ...flags], { env });
    expect(stdout).toBe("6\n");
    expect(stderr).not.toContain("bare-token");
    expect(await run([...call, "--secret", "api-key="])).toMatchObject({ code: 0, stdout: "undefined\n" });
  });

  test("many manifests load without a warning", async () => {
    const sources = Array.from({ length: 12 }, (_, index) => `kit${index}=${manifestWith({ it: echo })}`);
    expect(await user().run(["list", ...sources])).toMatchObject({ code: 0, stderr: "" });
  });

  test("a project's config includes a manifest, and flags reach it", async () => {
    const cwd = folderWith({
      "toolwright.config.ts": `import { defineApp } from "toolwright"; export default defineApp({ sources: ["kit/m.yml"] });`,
      "tools/own.ts": `import { tool } from "toolwright"; export default tool({ execute: () => "own" });`,
      "kit/m.yml": manifestText({ tools: [entry("spin", returning("for (;;);"))] }),
      "kit/spin.js": returning("for (;;);"),
    });
    const { run } = user();
    expect((await run(["list"], { cwd })).stdout).toMatch(/own[^]*spin/);
    change(join(cwd, "kit/m.yml"));
    expect((await run(["call", "spin", "--cpu-limit", "50"], { cwd })).stderr).toContain("0.05 s of CPU time");
  });
});

test("under dev, a call in flight finishes on the manifest that it began with", async () => {
  const held: any[] = [];
  const { url, host } = await site({ "/": (response) => held.push(response) });
  const manifest = manifestWith({ it: returning(`await ctx.fetch("${url}"); return "old"`) }, {}, { "new.js": echo });
  const client = await connect(["dev", "--stdio", "--no-console", manifest, "--allow-host", host], user());
  const call = client.callTool({ name: "it" });
  await eventually(() => expect(held).toHaveLength(1));
  writeFileSync(manifest, manifestText({ tools: [entry("new", echo)] }));
  await eventually(async () => expect((await client.listTools()).tools).toMatchObject([{ name: "new" }]));
  expect(await client.callTool({ name: "new" })).toMatchObject({ content: [{ text: "{}" }] });
  held[0].end();
  expect(await call).toEqual({ content: [{ type: "text", text: '"old"' }] });
});

describe("a remote manifest", () => {
  async function published(scripts?) {
    const home = await site({ "/it.js": echo, "/notes": "notes" });
    const tools = [entry("it", echo, { action: `${(scripts ?? home).url}/it.js` })];
    home.routes["/m.yml"] = manifestText({ tools, resources: [{ name: "notes", uri: `${home.url}/notes` }] });
    const flags = ["--manifest", `${home.url}/m.yml`, "--allow-host", "127.0.0.1"];
    return { ...home, flags };
  }

  test("on loopback needs --allow-host, and --allow-http is not enough", async () => {
    const { url, host, connections } = await published();
    const { code, stderr } = await user().run(["--manifest", `${url}/m.yml?token=t0ken`, "--allow-http"]);
    expect([code, connections()]).toEqual([1, 0]);
    expect(stderr).toContain(`pass --allow-host ${host}`);
    expect(stderr).not.toContain("t0ken");
  });

  test("gets each kind of header for its kind of download", async () => {
    const { flags, url, requests } = await published();
    const headers = ["manifest", "action-code", "resource"].flatMap((kind) => [
      `--${kind}-header`,
      ` X-For :  ${kind}:1 `,
    ]);
    const client = await connect([...flags, ...headers], user());
    await client.callTool({ name: "it" });
    await client.readResource({ uri: `${url}/notes` });
    expect(requests.map(({ headers }) => headers["x-for"])).toEqual(["manifest:1", "action-code:1", "resource:1"]);
  });

  test("cannot send those headers to another origin, unless the user names it", async () => {
    const other = await site({
      "/it.js": (response, { headers }) => response.writeHead(headers["x-key"] ? 200 : 401).end(echo),
    });
    const call = ["call", "it", "--action-code-header", "X-Key: k", ...(await published(other)).flags];
    expect((await user().run(call)).stderr).toContain(`pass --header-origin ${other.url}`);
    expect((await user().run([...call, "--header-origin", other.url])).stdout).toBe("{}\n");
  });

  test("a local one sends them only if all its scripts have one origin", async () => {
    const sites = [await site({ "/": echo }), await site({ "/": echo })];
    const tools = sites.map(({ url }, index) => entry(`t${index}`, echo, { action: url }));
    for (const some of [tools.slice(0, 1), tools]) {
      const flags = ["--action-code-header", "X-Key: k", "--allow-host", "127.0.0.1"];
      await user().run(["call", "t0", "--from", manifestWith({}, { tools: some }), ...flags]);
    }
    expect(sites[0]!.requests.map(({ headers }) => headers["x-key"])).toEqual(["k", undefined]);
  });

  test("after its first call, the scripts of its other tools are kept too, if they have their hash", async () => {
    const person = user();
    const other = returning('return "other"');
    const { url, host, routes, requests, close } = await site({ "/it": echo, "/swapped": other, "/other": other });
    const tools = Object.entries({ it: echo, swapped: "as hashed", other }).map(([name, source]) =>
      entry(name, source, { action: `${url}/${name}` }),
    );
    routes["/m.yml"] = manifestText({ tools });
    const flags = ["--manifest", `${url}/m.yml`, "--allow-host", host];
    const client = await connect(flags, person);
    await client.listTools();
    expect(requests).toHaveLength(1);
    await client.callTool({ name: "it" });
    await eventually(() => expect(readdirSync(join(person.state, "cache"))).toContain(sha256(other).replace(":", "-")));
    expect(requests.map(({ url }) => url)).toEqual(["/m.yml", "/it", "/swapped", "/other"]);

    close();
    expect((await person.run(["call", "other", ...flags])).stdout).toBe('"other"\n');
    expect((await person.run(["call", "swapped", ...flags])).stderr).toContain("Cannot download");
  });

  test("works offline after a restart, but not once it is withdrawn or the cache is damaged", async () => {
    const { run, state } = user();
    const { flags, routes } = await published();
    const call = () => run(["call", "it", ...flags]);
    await call();
    delete routes["/m.yml"];
    expect(await call()).toMatchObject({ code: 1, stderr: expect.stringContaining("404") });
    routes["/m.yml"] = (response) => response.writeHead(429).end();
    expect((await call()).stdout).toBe("{}\n");
    routes["/m.yml"] = routes["/it.js"] = (response) => response.destroy();
    expect(await call()).toMatchObject({ stdout: "{}\n", stderr: expect.stringContaining("last verified copy") });
    writeFileSync(join(state, "cache", sha256(echo).replace(":", "-")), returning("return 666"));
    expect(await call()).toMatchObject({ code: 1, stderr: expect.stringContaining("Cannot download") });
  });
});

describe("trust", () => {
  const recordOf = (state, typed) => join(state, "trust", sha256(typed).slice(7, 23), "manifest.trust");
  const hashOf = (file) => sha256(readFileSync(file));

  test("a change is refused however the path is spelt, until it is accepted", async () => {
    const { run, state } = user();
    const manifest = manifestWith({ it: echo });
    const [cwd, before] = [dirname(manifest), hashOf(manifest)];
    expect((await run(["--manifest", "manifest.yml"], { cwd })).code).toBe(0);
    expect(readFileSync(recordOf(state, manifest), "utf8")).toBe(before);
    change(manifest);
    for (const typed of ["./manifest.yml", pathToFileURL(manifest).href]) {
      const { code, stderr } = await run(["--manifest", typed], { cwd });
      expect(code).toBe(1);
      expect(stderr).toContain(`it was ${before}, and is now ${hashOf(manifest)}`);
    }
    expect((await run(["--manifest", manifest, "--trust-changed"])).code).toBe(0);
    expect((await run(["--manifest", manifest])).code).toBe(0);
    // Another project, with the same relative path.
    expect((await run(["--manifest", "manifest.yml"], { cwd: dirname(cafe) })).code).toBe(0);
  });

  test("rehash keeps a manifest's permissions", async () => {
    const manifest = manifestWith({ it: echo }, {}, { "it.js": `${echo} ` });
    chmodSync(manifest, 0o666);
    expect((await user().run(["rehash", manifest])).stdout).toContain("update");
    expect(statSync(manifest).mode & 0o777).toBe(0o666);
  });

  test("rehash accepts an edit by hand, and says so", async () => {
    const { run } = user();
    const manifest = manifestWith({ it: echo });
    await run(["list", manifest]);
    change(manifest);
    expect((await run(["list", manifest])).stderr).toContain("toolwright rehash");
    expect((await run(["rehash", manifest])).stderr).toContain("now trusted");
    expect((await run(["list", manifest])).code).toBe(0);
  });

  test("git-doc-mcp's records count, and one that cannot be read stops the start", async () => {
    const { run, state } = user();
    const cwd = dirname(cafe);
    const record = recordOf(state, "manifest.yml");
    mkdirSync(dirname(record), { recursive: true });
    writeFileSync(record, sha256("earlier"));
    for (const typed of ["manifest.yml", "./manifest.yml"])
      expect((await run(["--manifest", typed], { cwd })).stderr).toContain("has changed");
    writeFileSync(record, hashOf(cafe));
    expect((await run(["--manifest", "manifest.yml"], { cwd })).code).toBe(0);

    const other = user();
    mkdirSync(recordOf(other.state, cafe), { recursive: true });
    expect(await other.run(["--manifest", cafe])).toMatchObject({ code: 1, stderr: expect.stringContaining("record") });
  });

  test("a pin replaces it, and counts a local file's BOM", async () => {
    const { run, env } = user();
    const text = readFileSync(cafe, "utf8");
    const manifest = join(folderWith({ "m.yml": `\ufeff${text}` }), "m.yml");
    expect((await run(["--manifest", manifest, "--manifest-hash", hashOf(manifest)])).code).toBe(0);
    const { code, stderr } = await run(["--manifest", manifest, "--manifest-hash", sha256(text), "--trust-changed"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("differs only in a byte-order mark")]);
    expect(readdirSync(env.HOME)).toEqual([]);
  });
});

describe("the audit log", () => {
  test("has each event, with failures as failures and no secret", async () => {
    const { run, audit, auditFile } = user();
    const { url, host } = await site({ "/a": redirect(302, "/b"), "/b": "" });
    const script = returning(`
      const key = ctx.getSecret("KEY", "${url}/a");
      ctx.getSecret("KEY", "https://a.test/" + key);
      await ctx.fetch("${url}/a?key=" + key);
      await ctx.fetch("nowhere", { headers: { authorization: "t0ken" } });
      ctx.log("debug", "have " + key);
      throw new Error("lost " + key)`);
    const scripts = { it: script, soft: "export default () => ({ content: [], isError: true })", echo };
    const manifest = manifestWith(scripts, { secrets: [{ name: "KEY", scope: `${url}/*` }] });
    const call = (name) => run(["call", name, "--from", manifest, "--allow-host", host, "--secret", "KEY=t0p-secret"]);
    const { stderr } = await call("it");

    const [key, duration_ms] = ["[secret KEY]", expect.any(Number)];
    const events = [
      { event: "action-start", actionName: "it" },
      { event: "secret-access", secretName: "KEY", url: `${url}/a`, status: "allowed" },
      { event: "secret-access", secretName: "KEY", url: `https://a.test/${key}`, status: "denied" },
      { event: "fetch", url: `${url}/a?key=${key}` },
      { event: "redirect", url: `${url}/b`, details: { from: `${url}/a?key=${key}` } },
      { event: "fetch", url: `${url}/a?key=${key}`, status: "200", duration_ms },
      { event: "fetch", url: "nowhere" },
      { event: "fetch", url: "nowhere", duration_ms },
      { event: "action-log", status: "debug", details: { message: `have ${key}` } },
      { event: "error", details: { message: "The action failed", toolName: "it", error: `lost ${key} (it.js:7)` } },
      { event: "action-end", actionName: "it", status: "error", duration_ms },
    ];
    const common = { timestamp: expect.stringMatching(/^\d{4}-.*Z$/), manifestName: "kit" };
    expect(audit()).toEqual(events.map((event) => ({ ...event, ...common })));
    expect(stderr).toContain(`[kit] have ${key}`);
    expect(stderr).not.toMatch(/t0p-secret|t0ken/);

    chmodSync(auditFile, 0o644);
    await call("soft");
    await call("echo");
    expect(audit().flatMap(({ event, status }) => (event === "action-end" ? status : []))).toEqual([
      "error",
      "error",
      "success",
    ]);
    if (process.platform !== "win32") expect(statSync(auditFile).mode & 0o777).toBe(0o600);
  });

  test("is rotated at 10 MiB, and one that cannot be written fails no call", async () => {
    const call = ["call", "order", "size=small", "--from", cafe];
    const { run, audit, auditFile } = user();
    mkdirSync(dirname(auditFile), { recursive: true });
    writeFileSync(auditFile, Buffer.alloc(10 * 1024 * 1024));
    await run(call);
    expect(audit()).toHaveLength(2);
    expect(readdirSync(dirname(auditFile))).toContainEqual(expect.stringMatching(/^audit-[\dT-]+Z\.jsonl$/));

    const other = user();
    mkdirSync(other.auditFile, { recursive: true });
    expect(await other.run(call)).toMatchObject({ code: 0, stderr: expect.stringContaining("Cannot write the audit") });
  });
});
