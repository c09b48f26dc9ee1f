import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { dev, toolFile } from "../console/support.ts";
import { eventually, folderWith, foreignServer, repository, run } from "../support/process.ts";
import { everyWire, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

const config = (fields, head = "") =>
  `import { defineApp } from "toolwright";\n${head}\nexport default defineApp({ ${fields} });\n`;
const appTool = (fields) =>
  `import app from "../toolwright.config.ts";\nexport default app.tool({ description: "A tool", ${fields} });\n`;

async function start(files, { version = LEGACY, root = folderWith(files), ...options }: any = {}) {
  const server = await dev(root, options);
  const wire = new Wire(server, version);
  await wire.open();
  const call = async (name, args = {}) => textOf(await wire.request("tools/call", { name, arguments: args }));
  const names = async () => (await wire.request("tools/list")).result.tools.map(({ name }) => name);
  return { root, server, wire, call, names, save: server.save };
}

test.each(everyWire)("a new tool is served, and the client is told, on $transport with $version", async (way) => {
  const args = way.transport === "stdio" ? ["--stdio"] : [];
  const { server, wire, call, save } = await start({ "tools/one.ts": toolFile("() => '1'") }, { ...way, args });
  const heard = () => wire.inbox.map(({ method }) => method);
  if (way.version === MODERN) {
    wire.request("subscriptions/listen", { notifications: { toolsListChanged: true } }).catch(() => {});
    await eventually(() => expect(heard()).toContain("notifications/subscriptions/acknowledged"));
  } else if (server.url) {
    await wire.openStream();
  }
  await save("tools/deep/two.ts", toolFile("() => '2'", "console.log('loading');"));
  await eventually(() => expect(heard()).toContain("notifications/tools/list_changed"));
  expect(await call("two")).toBe("2");
  expect(server.stdout).not.toContain("loading");
});

test("helpers of each kind are reloaded, wherever they lie", async () => {
  const imports = `import { a } from "../lib/a.ts"; import { b } from "../lib/b.js"; import c from "../lib/c.cjs";
import d from "../lib/d.json"; import e from "../lib/e.md"; import { f } from "../../outside.ts";`;
  const helpers = (n) => ({
    "app/lib/a.ts": `export { a } from "./inner/a.ts";`,
    "app/lib/inner/a.ts": `export const a = ${n};`,
    "app/lib/b.js": `export const b = ${n};`,
    "app/lib/c.cjs": `module.exports = ${n};`,
    "app/lib/d.json": `{ "n": ${n} }`,
    "app/lib/e.md": `${n}`,
    "outside.ts": `export const f = ${n};`,
    "app/lib/late.ts": `export const g = ${n};`,
  });
  const all = toolFile(`async () => [a, b, c, d.n, e, f, (await import("../lib/late.ts")).g].join("")`, imports);
  const { call, save } = await start({ ...helpers(1), "app/tools/all.ts": all }, { args: ["app"] });
  expect(await call("all")).toBe("1111111");
  for (const [index, [path, text]] of Object.entries(helpers(2)).slice(1).entries()) {
    await save(path, text);
    expect(await call("all")).toBe("2".repeat(index + 1).padEnd(7, "1"));
  }
});

test("a tool can be renamed, replaced as editors do, and removed; other files cause no reload", async () => {
  const { root, server, call, names, save } = await start({ "tools/one.ts": toolFile("() => '1'") });
  const at = (path) => join(root, path);
  await server.after(() => renameSync(at("tools/one.ts"), at("tools/uno.ts")), "(1 tool)");
  expect(await names()).toEqual(["uno"]);

  for (const path of ["data.json", "tools/uno.test.ts", "tools/.uno.ts.swp"]) writeFileSync(at(path), "1");
  writeFileSync(at("tools/uno.ts~"), `\ufeff${toolFile("() => 'new'").replaceAll("\n", "\r\n")}`);
  expect(await server.after(() => renameSync(at("tools/uno.ts~"), at("tools/uno.ts")))).toMatch(
    /Reloaded tools.uno.ts in/,
  );
  expect(await call("uno")).toBe("new");

  await save(
    "prompts/hello.ts",
    `import { prompt } from "toolwright";\nexport default prompt({ execute: () => "Hi" });`,
  );
  await server.after(() => rmSync(at("tools"), { recursive: true }), "(0 tools)");
  await save("tools/back.ts", toolFile("() => 'back'"));
  expect(await names()).toEqual(["back"]);
});

describe("a mistake", () => {
  test("keeps its file's last good version and names its line, while other files go on reloading", async () => {
    const files = { "tools/one.ts": toolFile("() => '1'"), "tools/two.ts": toolFile("() => '2'") };
    const { call, save } = await start(files);
    const said = await save("tools/one.ts", toolFile("() => 'x'", "const = ;"), "last good version");
    expect(said).toMatch(/tools.one.ts:2: Syntax error[^]*> +2 \| const = ;/);
    await save("tools/two.ts", toolFile("() => 'two'"), "last good version");
    expect([await call("one"), await call("two")]).toEqual(["1", "two"]);

    await save(
      "tools/one.ts",
      toolFile("() => 'x', args: { when: z.map(z.date(), z.date()).nope() }"),
      /one.ts:3: .*nope/,
    );
    await save(
      "tools/one.ts",
      toolFile("() => 'x', inputSchema: { type: 'string' }"),
      /tool "one"[^]*last good version/,
    );
    expect(await call("one")).toBe("1");
    await save("tools/one.ts", toolFile("() => 'mended'"));
    expect(await call("one")).toBe("mended");
  });

  test("in a helper is told once, and a missing helper is waited for", async () => {
    const user = toolFile("() => word", 'import { word } from "../word.ts";');
    const { call, save } = await start({
      "word.ts": "export const word = 'a';",
      "tools/a.ts": user,
      "tools/b.ts": user,
    });
    const said = await save("word.ts", "\nthrow new Error('No word');", "last good version");
    expect(said.match(/word.ts:2: No word/g)).toHaveLength(1);
    expect(await call("b")).toBe("a");
    await save("word.ts", "export { word } from './lib/new/word.ts';", "Cannot find");
    await save("lib/new/word.ts", "export const word = 'b';");
    expect(await call("b")).toBe("b");
  });

  test("is mended by a data file that was missing, or in a helper outside the project", async () => {
    const files = { "app/tools/one.ts": toolFile("() => '1'"), "far.ts": "const = ;" };
    const { call, save } = await start(files, { args: ["app"] });
    await save("app/tools/one.ts", toolFile("() => data.word", 'import data from "../data.json";'), "Cannot find");
    await save("app/data.json", '{ "word": "data" }');
    expect(await call("one")).toBe("data");
    await save("app/tools/one.ts", toolFile("() => word", 'import { word } from "../../far.ts";'), "far.ts:1");
    await save("far.ts", "export const word = 'far';");
    expect(await call("one")).toBe("far");
  });

  test("leaves no watch behind on files that nothing imports", async () => {
    const { root, save } = await start({ "tools/one.ts": "import 'toolwright'; const = ;", "script.ts": "" });
    await save("tools/one.ts", toolFile("() => '1'"));
    await save("tools/one.ts", toolFile("() => '2'"));
    writeFileSync(join(root, "script.ts"), "// Changed");
    expect(await save("tools/one.ts", toolFile("() => '3'"))).toMatch(/Reloaded tools.one.ts in/);
  });

  test.skipIf(process.platform === "win32")("in a folder, which cannot be searched, is told", async () => {
    const { root, server, call, save } = await start({ "tools/one.ts": toolFile("() => '1'") });
    await server.after(() => symlinkSync("loop", join(root, "tools/loop")), /ELOOP[^]*Nothing was reloaded/);
    await save("tools/one.ts", toolFile("() => '2'"), "ELOOP");
    await server.after(() => rmSync(join(root, "tools/loop")));
    expect(await call("one")).toBe("2");
  });

  test("that an install mends is gone after the install", async () => {
    const { root, call, save } = await start({
      "package.json": "{}",
      "node_modules/other/index.js": "",
      "tools/one.ts": toolFile("() => '1'"),
    });
    await save("tools/one.ts", toolFile("() => word", 'import { word } from "words";'), 'Cannot find "words"');
    mkdirSync(join(root, "node_modules/words"));
    writeFileSync(join(root, "node_modules/words/package.json"), '{ "type": "module", "exports": "./words.js" }');
    writeFileSync(join(root, "node_modules/words/words.js"), "export const word = 'installed';");
    await save("package-lock.json", "{}");
    expect(await call("one")).toBe("installed");
  });

  test("in the config, in its services or across files leaves everything as it was", async () => {
    const { call, save } = await start({ "toolwright.config.ts": config(""), "tools/one.ts": toolFile("() => '1'") });
    await save("toolwright.config.ts", config("name: ,"), /config.ts:3: Syntax error[^]*Nothing was reloaded/);
    await save("toolwright.config.ts", config("services() { throw new Error('No database'); }"), "No database");
    await save("toolwright.config.ts", config(""));
    await save("tools/two.ts", toolFile("() => '2', name: 'one'"), /both define[^]*Nothing was reloaded/);
    expect(await call("one")).toBe("1");
  });

  test("does not keep its tool from the rules of a newer config", async () => {
    const files = {
      "toolwright.config.ts": config("services: () => 1"),
      "tools/one.ts": appTool("execute: (_, ctx) => `${ctx.services}`"),
    };
    const { call, save } = await start(files);
    await save("tools/one.ts", "const = ;", "last good version");
    await save(
      "toolwright.config.ts",
      config("services: () => 2, use: async (_, next) => `[${await next()}]`"),
      "last good",
    );
    expect(await call("one")).toBe("[2]");
  });
});

test("services outlast a tool's save; after the config's, calls in flight end on the old code and services", async () => {
  const services = (name) =>
    config(
      `services: () => ({ name: "${name}", calls: 0 }), shutdown: (s) => { s.name = "closed"; console.error("closed ${name}"); }`,
    );
  const count = (label) => appTool(`execute: (_, { services: s }) => \`${label} \${s.name} \${++s.calls}\``);
  const slow = (label) =>
    `import { existsSync } from "node:fs";\n${appTool(`async execute(_, { services }) {
      console.error("began");
      while (!existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 10));
      return "${label} " + services.name; }`)}`;
  const files = {
    "toolwright.config.ts": services("first"),
    "tools/count.ts": count("a"),
    "tools/slow.ts": slow("old"),
  };
  const { root, server, call, save } = await start(files);
  expect(await call("count")).toBe("a first 1");
  await save("tools/count.ts", count("b"));
  expect(await call("count")).toBe("b first 2");

  let inFlight!: Promise<string>;
  await server.after(() => (inFlight = call("slow")), "began");
  await save("tools/slow.ts", slow("new"));
  await save("toolwright.config.ts", services("second"));
  expect(await call("count")).toBe("b second 1");
  await server.after(() => writeFileSync(join(root, "go"), ""), "closed first");
  expect([await inFlight, await call("slow")]).toEqual(["old first", "new second"]);
});

describe("a save during a load", () => {
  const waitForGo = `console.error("waiting"); while (!existsSync("go")) await new Promise((go) => setTimeout(go, 10));`;
  const head = 'import { existsSync } from "node:fs";';

  test("voids that load, so that no mix of old and new is served or announced", async () => {
    const { root, server, call, save } = await start({
      "tools/a.ts": toolFile("() => '1'"),
      "tools/b.ts": toolFile("() => '1'"),
    });
    await save("tools/a.ts", toolFile("() => '2'", `${head} ${waitForGo}`), "waiting");
    const said = await server.after(() => {
      for (const name of ["a", "b"])
        writeFileSync(join(root, `tools/${name}.ts`), toolFile("() => '3'", `console.error("${name} is 3");`));
      writeFileSync(join(root, "go"), "");
    });
    expect(said.split("Reloaded")[0]).toContain("a is 3");
    expect([await call("a"), await call("b")]).toEqual(["3", "3"]);
  });

  test("does not wait for services that hang, which are shut down if they ever open", async () => {
    const { root, server, call, save } = await start({
      "toolwright.config.ts": config("services: () => 1"),
      "tools/one.ts": appTool("execute: (_, ctx) => `${ctx.services}`"),
    });
    const hanging = `async services() { ${waitForGo} return 2; }, shutdown: (n) => console.error("closed " + n)`;
    await save("toolwright.config.ts", config(hanging, head), "waiting");
    expect(await call("one")).toBe("1");
    await save("toolwright.config.ts", config("services: () => 3"));
    await server.after(() => writeFileSync(join(root, "go"), ""), "closed 2");
    expect(await call("one")).toBe("3");
  });

  test("that every load causes does not keep the code from being served", async () => {
    const { call, save } = await start({ "tools/one.ts": toolFile("() => '1'"), "log.md": "" });
    const restless =
      'import { appendFileSync } from "node:fs"; import log from "../log.md"; appendFileSync("log.md", ".");';
    await save("tools/one.ts", toolFile("() => log.slice(0, 0) + '2'", restless));
    expect(await call("one")).toBe("2");
  });
});

test("a shutdown that hangs holds up no later one", async () => {
  const { server, save } = await start({ "toolwright.config.ts": config("shutdown: () => new Promise(() => {})") });
  await save("toolwright.config.ts", config("shutdown: () => console.error('closed')"));
  await save("toolwright.config.ts", config(""), "closed");
  server.child.kill("SIGKILL");
});

test("a config's access rules reload, but never so as to open a public server; fixed settings say so", async () => {
  const keyed = (key, more = "") =>
    config(`authenticate: (r) => r.headers.get("x-key") === "${key}" && { id: 1 }, auth: false, ${more}`);
  const files = { "toolwright.config.ts": keyed("a"), "tools/one.ts": toolFile("() => '1', auth: true") };
  const { server, wire, names, save } = await start(files, { version: MODERN, args: ["--host", "0.0.0.0"] });
  expect(server.page).toMatch(/^http:\/\/127\.0\.0\.1:/);
  wire.headers = { "x-key": "b" };
  const headers = { "content-type": "application/json", ...wire.headers };
  expect((await fetch(server.url!, { method: "POST", headers, body: "{}" })).status).toBe(401);
  await save("toolwright.config.ts", keyed("b", "limits: { timeout: 5000 }"), "Restart to apply the config's limits");
  expect(await names()).toEqual(["one"]);
  await save("toolwright.config.ts", config(""), /anyone on the network[^]*Nothing was reloaded/);
  expect(await names()).toEqual(["one"]);
});

test("a config that has registered an OpenTelemetry SDK needs a restart after its own save, and says so", async () => {
  const api = JSON.stringify(createRequire(import.meta.url).resolve("@opentelemetry/api"));
  const head = `import { ProxyTracerProvider, trace } from ${api}; trace.setGlobalTracerProvider(new ProxyTracerProvider());`;
  const { server, save } = await start({ "toolwright.config.ts": config("shutdown() {}", head) });
  for (const n of [1, 2]) await save("tools/one.ts", toolFile(`() => '${n}'`));
  expect(server.stderr).not.toContain("Restart");
  await save("toolwright.config.ts", config("name: 'new', shutdown() {}", head), /Restart .* OpenTelemetry SDK/);
});

test("a first task tool works without a restart, and a waiting task goes on in the new code", async () => {
  const job = (word) =>
    toolFile(`async (_, { input }) => "${word} " + (await input("q", "Who?", { who: z.string() })).who, task: true`);
  const { server, save } = await start({ "tools/one.ts": toolFile("() => '1'") });
  await save("tools/job.ts", job("old"));
  const call = await server.api("start", { kind: "tool", name: "job", args: {}, as: {} });
  await eventually(async () => expect((await server.api("call", { call })).outcome).toBe("asking"));
  await save("tools/job.ts", job("new"));
  await server.api("answer", { call, question: "1", response: { action: "accept", content: { who: "Ada" } } });
  await eventually(async () => expect((await server.api("call", { call })).output?.content[0].text).toBe("new Ada"));
});

test("a manifest reloads without --trust-changed, and a broken one stays as it was", async () => {
  const read = (name) => readFileSync(join(repository, "test/fixtures/manifest", name), "utf8");
  const files = Object.fromEntries(["manifest.yml", "order.v1.js", "menu.md"].map((name) => [name, read(name)]));
  const { call, save } = await start(files, { args: ["manifest.yml"] });
  expect(await call("order", { size: "small" })).toBe("café 2.1.0: 1 × small");
  await save("manifest.yml", files["manifest.yml"].replace("2.1.0", "3.0.0"));
  await save(
    "manifest.yml",
    files["manifest.yml"].replace("title: Order", "title: ["),
    /manifest.yml:\d+[^]*> +\d+ \|/,
  );
  expect(await call("order", { size: "small" })).toBe("café 3.0.0: 1 × small");
});

test("an OpenAPI document and its other files reload, and a broken one stays as it was", async () => {
  const head = "openapi: 3.1.0\nservers: [{ url: 'https://api.example.test' }]\npaths:\n  /a: { $ref: a.yaml }\n";
  const { names, save } = await start({ "api.yaml": head, "a.yaml": "get: {}" }, { args: ["api.yaml"] });
  await save("api.yaml", `${head}  /b: { get: {} }`);
  expect(await names()).toEqual(["get_a", "get_b"]);
  await save("a.yaml", "put: {}");
  await save("api.yaml", `${head}  /b: [ : :`, /api.yaml:\d+/);
  expect(await names()).toEqual(["put_a", "get_b"]);
});

test("another server is kept across saves, and stopped when the config drops it", async () => {
  const launcher = `import { appendFileSync } from "node:fs"; appendFileSync("pids", process.pid + "\\n");
await import(${JSON.stringify(new URL(`file://${foreignServer[1]}`).href)});`;
  const sources = `sources: [{ command: ${JSON.stringify([process.execPath, "launch.mjs"])} }]`;
  const { root, names, save } = await start({ "launch.mjs": launcher, "toolwright.config.ts": config(sources) });
  const [before, pids] = [await names(), readFileSync(join(root, "pids"), "utf8")];
  await save("tools/one.ts", toolFile("() => '1'"));
  expect(await names()).toEqual(["one", ...before]);
  expect(readFileSync(join(root, "pids"), "utf8")).toBe(pids);
  await save("toolwright.config.ts", config(""), "(1 tool)");
  await eventually(() => expect(() => process.kill(Number(pids.trim().split("\n").at(-1)), 0)).toThrow());
});

test("an opencode project that is named by a relative path reloads, and keeps its last good version", async () => {
  const plugin = (word) => `export default { description: "A tool", args: {}, execute: async () => "${word}" };`;
  const { call, save } = await start({ "repo/.opencode/tools/say.ts": plugin("a") }, { args: ["repo"] });
  await save("repo/.opencode/tools/say.ts", "const = ;", /say.ts:1: Syntax[^]*last good version/);
  expect(await call("say")).toBe("a");
  await save("repo/.opencode/tools/more.ts", plugin("b"), "last good version");
  expect(await call("more")).toBe("b");
});

test("code that has been replaced is let go of, however it was called, and while an older call goes on", async () => {
  const probe = (n) =>
    toolFile(
      `() => (gc(), \`\${versions.filter((ref) => ref.deref()).length} of \${versions.length} \${payload.n}\`), args: { n: z.int().max(${99 + n}) }`,
      `const payload = { n: ${n} }; (globalThis.versions ??= []).push(new WeakRef(payload));`,
    );
  const files = { "tools/probe.ts": probe(0), "tools/endless.ts": toolFile("() => new Promise(() => {})") };
  const { server, call, save } = await start(files, { node: ["--expose-gc"] });
  const endless = await server.api("start", { kind: "tool", name: "endless", args: {}, as: {} });
  for (let n = 1; n <= 12; n++) {
    await save("tools/probe.ts", probe(n));
    await call("probe", { n: "1" });
  }
  // The first version stays, since the server was started with it.
  await eventually(async () => expect(await call("probe", { n: 1 })).toMatch(/^[12] of 13 12$/));
  await server.api("cancel", { call: endless });
});

test("--no-console only reloads, a look at the console makes no store, and wrong flags are refused", async () => {
  const root = folderWith({ "tools/one.ts": toolFile("() => '1'") });
  expect((await dev(root, { args: ["--no-console"] })).page).toBeUndefined();
  const server = await dev(root);
  expect(await server.api("stored")).toEqual({ tasks: [], requests: [], grants: [] });
  expect(existsSync(join(root, ".toolwright"))).toBe(false);

  const taken = await run(["dev", "--port", "0", "--console-port", new URL(server.page).port], { cwd: root });
  expect(taken).toMatchObject({ code: 1, stderr: expect.stringContaining("the port is in use") });
  expect((await run(["dev", "--stdio", "--port", "1"], { cwd: root })).code).toBe(2);
});
