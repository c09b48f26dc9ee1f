import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectOfficial, officialClients } from "../support/official.ts";
import {
  cli,
  eventually,
  everythingServer,
  folderWith,
  foreignServer,
  kitchen,
  run,
  serve,
} from "../support/process.ts";
import { accept, connectToProcess, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

const names = async (wire) => (await wire.request("tools/list")).result.tools.map(({ name }) => name);

describe.each([MODERN, LEGACY])("for a client of %s", (version) => {
  test.each(["stdio", "http"])("everything passes through to an upstream on %s", async (transport) => {
    const source = transport === "http" ? (await serve("http")).url : ["--", process.execPath, cli, "serve", kitchen];
    const wire = await connectToProcess({ transport: "http", version, source });
    expect((await wire.open()).result.instructions).toBe("Everything but the sink.");
    expect(textOf(await wire.call("add", { a: "2", b: 3 }))).toBe("5");
    expect((await wire.call("stock")).result.structuredContent).toEqual({ count: 3 });
    expect((await wire.call("gallery")).result.content).toHaveLength(5);
    expect((await wire.call("refuse")).result).toMatchObject({
      isError: true,
      content: [{ text: "The oven is off." }],
    });

    await wire.call("cook", { pause: 0 }, { _meta: { progressToken: 1 } });
    const progress = wire.inbox.filter(({ method }) => method === "notifications/progress");
    expect(progress.map(({ params }) => params.progress)).toEqual([50, 100]);

    wire.onQuestion = () => accept({ dish: "soup", count: 2 });
    expect(textOf(await wire.converse("order"))).toBe("2 soup");
    expect(textOf(await wire.call("events"))).toBe("before,after");
    wire.onQuestion = () => ({ action: "decline" });
    expect(textOf(await wire.converse("order"))).toMatch(/declined/);

    wire.inbox.length = 0;
    void wire.call("hang", {}, { _meta: { progressToken: 2 } });
    await wire.seen("notifications/progress");
    await wire.cancel(wire.lastId);
    await eventually(async () => expect(textOf(await wire.call("events"))).toContain("AbortError"));

    const result = async (method, params) => (await wire.request(method, params)).result;
    expect(
      (await result("prompts/get", { name: "menu", arguments: { season: "winter" } })).messages[0].content.text,
    ).toMatch(/winter/);
    const completion = { ref: { type: "ref/prompt", name: "menu" }, argument: { name: "season", value: "w" } };
    expect((await result("completion/complete", completion)).completion.values).toEqual(["winter"]);
    expect((await result("resources/read", { uri: "recipe://soup" })).contents[0].text).toBe('{"serves":4}');
    expect((await wire.request("resources/read", { uri: "recipe://cake" })).error.message).toMatch(/no resource/);
  });
});

describe("a server from another language", () => {
  const options = { transport: "stdio", version: LEGACY, source: ["--", ...foreignServer] };

  test("gains lowering and repair, and keeps its own defaults, errors and _meta", async () => {
    const wire = await connectToProcess(options);
    const [tool] = (await wire.request("tools/list")).result.tools;
    expect(tool).toMatchObject({
      name: "shell_run",
      inputSchema: { properties: { op: { enum: ["execute", "spawn"] }, anything: {} } },
    });
    expect(JSON.stringify(tool)).not.toMatch(/uint32|\$ref/);
    const { result } = await wire.call("shell_run", { op: "SPAWN", retries: "3" });
    expect(result).toEqual({
      content: [{ type: "text", text: '{"op":"spawn","retries":3}' }],
      _meta: { "example/took": 3 },
    });
    expect(textOf(await wire.call("shell_run", { retries: -1 }))).toMatch(/^Invalid arguments for shell_run/);
    expect(textOf(await wire.call("remote", { thing: 1 }))).toBe('{"thing":1}');
    expect((await wire.call("refuse")).result).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("Out of quota") }],
    });
  });

  test("has its list changes passed on", async () => {
    const wire = await connectToProcess(options);
    await wire.call("grow");
    await wire.seen("notifications/tools/list_changed");
    expect(await names(wire)).toContain("grown");
  });

  test("is started again after it dies, and the call that it died in is not resent", async () => {
    const log = join(folderWith(), "calls");
    const wire = await connectToProcess({ ...options, env: { CALL_LOG: log } });
    expect(textOf(await wire.call("die"))).toMatch(
      /connection to the server "node.*" was lost.*it exited.*not sent again/,
    );
    expect(textOf(await wire.call("shell_run"))).toBe("{}");
    expect(readFileSync(log, "utf8")).toBe("die\nshell.run\n");
  });

  test("never has its question shown to a caller that it may not be for", async () => {
    const one = await connectToProcess({ ...options, transport: "http" });
    const other = new Wire(one.server, LEGACY);
    await other.open();
    one.onQuestion = other.onQuestion = () => accept({});
    void one.call("wait");
    await eventually(() => expect(one.server.stderr).toContain("waiting"));
    expect(textOf(await one.call("ask"))).toBe("accept");
    expect(textOf(await other.call("ask"))).toMatch(/cannot tell which of its callers/);
  });
});

test.each(["streaming", "silent"])("an HTTP upstream that dies in a %s call is reconnected", async (kind) => {
  const upstream = await serve("http");
  const wire = await connectToProcess({ transport: "stdio", version: LEGACY, source: upstream.url });
  const call = wire.call("hang", { quiet: kind === "silent" }, { _meta: { progressToken: 1 } });
  await (kind === "silent"
    ? eventually(() => expect(upstream.stderr).toContain("hanging"))
    : wire.seen("notifications/progress"));
  upstream.child.kill("SIGKILL");
  expect(textOf(await call)).toMatch(/was lost during this call/);
  expect(textOf(await wire.call("stock"))).toMatch(/Cannot connect.*ECONNREFUSED.*not sent/);
  await serve("http", { args: ["--port", new URL(upstream.url).port] });
  expect(textOf(await wire.call("events"))).toBe("");
});

test.each(officialClients)("the official server-everything works when wrapped, for the client %s", async (kind) => {
  const { client, call } = await connectOfficial(kind, ["--", ...everythingServer], {
    "elicitation/create": () => accept({ name: "Ada" }),
    "sampling/createMessage": () => ({
      role: "assistant",
      model: "m",
      content: { type: "text", text: "A fine reply" },
    }),
    "roots/list": () => ({ roots: [{ uri: "file:///projects" }] }),
  });
  const text = async (...args: [any, any?, any?]) =>
    (await call(...args)).content.map((block) => block.text).join("\n");
  await eventually(async () =>
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain("trigger-sampling-request"),
  );

  expect(await text("get-sum", { a: "2", b: 3 })).toContain("5");
  expect((await call("get-tiny-image")).content.map(({ type }) => type)).toContain("image");
  expect((await call("get-structured-content", { location: "chicago" })).structuredContent).toHaveProperty(
    "temperature",
  );
  expect(await text("trigger-sampling-request", { prompt: "Hi" })).toContain("A fine reply");
  expect(await text("trigger-elicitation-request")).toContain("Ada");
  expect(await text("get-roots-list")).toContain("file:///projects");
  const progress = [];
  await call(
    "trigger-long-running-operation",
    { duration: 0.4, steps: 4 },
    { onprogress: (update) => progress.push(update.progress) },
  );
  expect(progress.slice(0, 2)).toEqual([1, 2]);

  expect(
    (await client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } })).messages[0].content.text,
  ).toContain("Oslo");
  const { resources } = await client.listResources();
  const { content } = await call("get-resource-links", { count: 2 });
  for (const uri of [resources[0].uri, ...content.flatMap((block) => block.uri ?? [])]) {
    expect((await client.readResource({ uri })).contents[0].uri).toBe(uri);
  }
});

test("a subscription to an upstream's resource is passed on", async () => {
  const wire = await connectToProcess({ transport: "stdio", version: LEGACY, source: (await serve("http")).url });
  await wire.request("resources/subscribe", { uri: "recipe://soup" });
  await eventually(async () => {
    await wire.call("announce");
    expect(wire.inbox.map(({ params }) => params?.uri)).toContain("recipe://soup");
  });
});

test("sources are served together, and a prefix settles a clash", async () => {
  const { url } = await serve("http");
  expect(await run(["list", kitchen, url])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/both define the tool.*prefix/),
  });
  const wire = await connectToProcess({
    transport: "stdio",
    version: LEGACY,
    source: [kitchen, `far=${url}`, "--prefix", "x", "--", ...foreignServer],
  });
  expect(await names(wire)).toEqual(expect.arrayContaining(["add", "far_add", "x_shell_run"]));
  expect(textOf(await wire.call("far_add", { a: 1, b: 1 }))).toBe("2");
});

test("a config can name sources, which its middleware then wraps", async () => {
  const cwd = folderWith({
    "toolwright.config.ts": `import { defineApp, ToolError } from "toolwright";
      export default defineApp({
        sources: [{ command: ${JSON.stringify(foreignServer)}, prefix: "ext" }, "./more"],
        use: (call, next) => (call.name === "ext_die" ? Promise.reject(new ToolError("Not allowed.")) : next()),
      });`,
    "more/tools/hi.ts": 'import { tool } from "toolwright"; export default tool({ execute: () => "hi" });',
  });
  const wire = await connectToProcess({ transport: "stdio", version: LEGACY, source: cwd });
  expect([
    textOf(await wire.call("hi")),
    textOf(await wire.call("ext_shell_run")),
    textOf(await wire.call("ext_die")),
  ]).toEqual(["hi", "{}", "Not allowed."]);
});

test("an upstream that cannot be reached is one line, with no secret in it", async () => {
  const seen = [];
  const locked = createServer((request, response) => {
    seen.push(request.headers["x-key"], request.headers.authorization);
    response.writeHead(401).end(`Bad key ${request.headers["x-key"]}`);
  }).listen(0, "127.0.0.1");
  await once(locked, "listening");
  onTestFinished(() => void locked.close());
  const url = `http://me:secret1@127.0.0.1:${(locked.address() as any).port}/secret2?key=secret3`;

  for (const [args, message] of [
    [[url, "--header", "X-Key: secret4"], /HTTP 401/],
    [["--", "no-such-program", "secret5"], /"no-such-program": there is no such program/],
    [["--", process.execPath, "-e", "process.exit(1)"], /it exited/],
  ] as const) {
    const { code, stderr } = await run(["list", ...args]);
    expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringMatching(message)]]);
    expect(stderr).not.toContain("secret");
  }
  expect(seen.slice(0, 2)).toEqual(["secret4", `Basic ${btoa("me:secret1")}`]);
});
