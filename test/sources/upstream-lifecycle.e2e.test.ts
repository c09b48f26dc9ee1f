import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { apiKeys } from "../../src/access/api-keys.ts";
import { defineApp, tool } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { cli, eventually, folderWith, run } from "../support/process.ts";
import { accept, connect, connectToProcess, join as joinAs, LEGACY, MODERN, textOf } from "../support/wire.ts";

/** A careless server on stdio. It notes each start in the file `starts`, and does not start while there is a file `down`. */
const careless = `
  import { spawn } from "node:child_process";
  import { appendFileSync, existsSync } from "node:fs";
  import { createInterface } from "node:readline";
  if (existsSync("down")) process.exit(1);
  appendFileSync("starts", process.pid + "\\n");
  const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", extra: true, ...message }));
  const text = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
  let capabilities, asking;
  const calls = {
    pid: () => text(process.pid),
    env: () => text(process.env),
    capabilities: () => text(capabilities),
    child: () => text(spawn(process.execPath, ["-e", "setTimeout(() => {}, 30000)"]).pid),
    hang: () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30000),
    nan: (id) => void console.log('{"jsonrpc": "2.0", "id": ' + id + ', "result": {"mean": NaN}}'),
    logged(id) {
      console.log('Sending {"jsonrpc": "2.0", "id": ' + id + ', "result": {}}');
      return text("fine");
    },
    blocks: () => ({ content: ["bare", { type: "image" }, { type: "text", text: "kept" }] }),
    page(id) {
      asking = id;
      send({ id: "q", method: "elicitation/create", params: { mode: "url", elicitationId: "e", message: "Go", url: "https://example.com/" } });
    },
  };
  createInterface(process.stdin).on("line", (line) => {
    const { id, method, params, result } = JSON.parse(line);
    if (id === "q") return send({ id: asking, result: text(result) });
    if (method === "initialize") {
      ({ capabilities } = params);
      return send({ id, result: { protocolVersion: "0.1" } });
    }
    const tools = [...Object.keys(calls), "pid"].map((name) => ({ name }));
    if (method === "tools/list") return send({ id: String(id), result: { tools } });
    if (method !== "tools/call") return send({ id: null, error: "Unknown" });
    const answer = calls[params.name](id);
    if (answer) send({ id, result: answer });
  });`;

function carelessServer(files = {}) {
  const cwd = folderWith({ "server.mjs": careless, ...files });
  const starts = () => readFileSync(join(cwd, "starts"), "utf8").trim().split("\n");
  return { cwd, starts, source: { command: [process.execPath, "server.mjs"], cwd } };
}

function isRunning(pid) {
  try {
    process.kill(Number(pid), 0);
    return process.platform !== "linux" || !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

async function listen(handler) {
  const server = createServer((request, response) => {
    void request.toArray().then((chunks) => handler(request, response, Buffer.concat(chunks).toString()));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as any).port}`;
}

/** Returns the response of a server of the 2025 era, whose one tool answers with `text`. */
function replyTo(body, text) {
  const { id, method } = JSON.parse(body);
  const results = {
    initialize: { protocolVersion: LEGACY, capabilities: { tools: {} }, serverInfo: { name: "up", version: "1" } },
    "tools/list": { tools: [{ name: "it" }] },
    "tools/call": { content: [{ type: "text", text }] },
  };
  return id === undefined ? undefined : JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} });
}

const json = { "content-type": "application/json" };

test("a careless server is started once, understood, and stopped with its children", async () => {
  const { source, starts } = carelessServer();
  const client = await clientOf({ source, log() {} });
  expect((await client.call("logged")).text).toBe('"fine"');
  expect(await client.call("nan")).toMatchObject({
    isError: true,
    text: expect.stringContaining("not JSON, which has no NaN"),
  });
  expect((await client.call("blocks")).text).toMatch(/^bare\n.*\n.*invalid at content\[1\]\.data.*\nkept$/);
  const child = (await client.call("child")).text;
  await client.close();
  expect(starts()).toHaveLength(1);
  expect([...starts(), child].filter(isRunning)).toEqual([]);
});

test("a server that hangs is restarted", async () => {
  const { source, starts } = carelessServer();
  const app = defineApp({ sources: [source], policies: { hang: { timeout: 100 } } });
  const client = await clientOf({ app, tools: {}, log() {} });
  expect((await client.call("hang")).text).toMatch(/timed out/);
  expect((await client.call("pid")).text).toBe(starts()[1]);
  expect(isRunning(starts()[0])).toBe(false);
});

test.each([
  ["late_pid", true],
  ["late_pdi", false],
])("a server that was down is served once it is back, if the policy %s matches", async (name, isServed) => {
  const { source, cwd } = carelessServer({ down: "" });
  const app = defineApp({ sources: [{ ...source, prefix: "late" }], policies: { [name]: { consent: true } } });
  const wire = await connect({
    transport: "stdio",
    version: LEGACY,
    source: [],
    app,
    tools: { own: tool({ execute: () => "own" }) },
  });
  expect(textOf(await wire.call("own"))).toBe("own");
  rmSync(join(cwd, "down"));
  await wire.seen("notifications/tools/list_changed");
  const { tools } = (await wire.request("tools/list")).result;
  expect(tools.some((listed) => listed.name === "late_pid")).toBe(isServed);
});

test("users share one process with `shared`, and it inherits none of our secrets", async () => {
  const key = "a-key-of-sufficient-length-0123456789";
  for (const [name, value] of Object.entries({ MY_KEY: key, GIT_MCP_SECRET_A: "a", PLAIN: "kept" }))
    vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { source, starts } = carelessServer();
  const authenticate = apiKeys(["ada", "bob"].map((id) => ({ key: id === "ada" ? key : `${key}b`, user: { id } })));
  const app = defineApp({ sources: [{ ...source, shared: true }], authenticate });
  const ada = await connect({ transport: "http", version: LEGACY, source: [], app, tools: {}, user: key });
  const bob = await joinAs(ada.server, { version: LEGACY, user: `${key}b` });
  expect([textOf(await ada.call("pid")), textOf(await bob.call("pid"))]).toEqual([starts()[0], starts()[0]]);
  const { MY_KEY, GIT_MCP_SECRET_A, PLAIN } = JSON.parse(textOf(await ada.call("env")));
  expect({ MY_KEY, GIT_MCP_SECRET_A, PLAIN }).toEqual({ PLAIN: "kept" });
});

test("each user's own headers are sent, and their sessions are ended", async () => {
  const ended = [];
  const url = await listen((request, response, body) => {
    const user = request.headers["x-user"];
    if (request.method === "DELETE") ended.push(request.headers["mcp-session-id"]);
    if (request.method !== "POST") return response.writeHead(405).end();
    response.writeHead(200, { ...json, "mcp-session-id": user }).end(replyTo(body, user));
  });
  const app = defineApp({ sources: [{ url, headers: (user) => ({ "x-user": String(user?.id ?? "lists") }) }] });
  const client = await clientOf({ app, tools: {}, user: { id: "ada" } });
  expect((await client.call("it")).text).toBe("ada");
  await client.close();
  expect(ended.toSorted((a, b) => a.localeCompare(b))).toEqual(["ada", "lists"]);
});

test("a server may use HTTP+SSE", async () => {
  let stream;
  const url = await listen((request, response, body) => {
    if (request.method === "GET") {
      stream = response.writeHead(200, { "content-type": "text/event-stream" });
      return stream.write("event: endpoint\ndata: /messages\n\n");
    }
    if (request.url !== "/messages") return response.writeHead(405).end();
    response.writeHead(202).end();
    const reply = replyTo(body, "old");
    if (reply) stream.write(`data: ${reply}\n\n`);
  });
  const client = await clientOf({ source: `${url}/sse` });
  expect((await client.call("it")).text).toBe("old");
  stream.end();
  await eventually(async () => expect((await client.call("it")).text).toBe("old"));
});

test("a client's mcp.json is a source, whose servers learn that client's capabilities", async () => {
  const { cwd, starts } = carelessServer();
  const mcpServers = {
    "my-server": {
      command: process.execPath,
      args: ["${workspaceFolder}/server.mjs"],
      env: { MODE: "${UNSET:-safe}" },
    },
    broken: { command: "${input:program}" },
    off: { command: "no-such-program", disabled: true },
    self: { command: process.execPath, args: [cli, "serve", "mcp.json"] },
  };
  const source = join(cwd, "mcp.json");
  writeFileSync(source, `\ufeff// Mine\r\n${JSON.stringify({ mcpServers })}`);
  const capabilities = { elicitation: { url: {} } };
  const wire = await connectToProcess({ transport: "stdio", version: LEGACY, source, capabilities });
  expect(JSON.parse(textOf(await wire.call("my_server_env"))).MODE).toBe("safe");
  expect(JSON.parse(textOf(await wire.call("my_server_capabilities")))).toEqual(capabilities);
  wire.onQuestion = (question) => accept({ seen: JSON.stringify(question) });
  expect(textOf(await wire.call("my_server_page"))).toMatch(/mode.*url.*https:\/\/example.com/);
  expect(starts()).toHaveLength(1);
  expect(wire.server.stderr).toMatch(/mcp.json:2: The server \\?"broken/);
  expect(wire.server.stderr).not.toMatch(/no-such-program|self/);
});

/** Sets variables of this process, and returns those of them that the careless server's `tool` has. */
async function inheritedOf(variables, tool, optionsOf) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value as string);
  onTestFinished(() => void vi.unstubAllEnvs());
  const client = await clientOf({ ...optionsOf(), log() {} });
  const env = JSON.parse((await client.call(tool)).text);
  return Object.keys(variables).filter((name) => name in env);
}

test("a command in an mcp.json inherits no variable that only other entries name, apart from the machine's own", async () => {
  const { cwd } = carelessServer();
  const mcpServers = {
    one: { command: process.execPath, args: ["server.mjs", "${OWN}"] },
    two: {
      command: process.execPath,
      args: ["server.mjs", "${env:IN_ARGS}", "${OWN}", "${FOLDER}"],
      env: { DB: "${IN_ENV}" },
    },
    off: { url: "http://127.0.0.1/${IN_URL:-none}/mcp", disabled: true },
  };
  const source = join(cwd, "mcp.json");
  writeFileSync(source, JSON.stringify({ mcpServers }));
  const secrets = ["OWN", "IN_ARGS", "IN_ENV", "IN_URL", "UNNAMED"].map((name) => [name, `the-value-of-${name}`]);
  const variables = { ...Object.fromEntries(secrets), FOLDER: cwd };
  expect(await inheritedOf(variables, "one_env", () => ({ source }))).toEqual(["OWN", "UNNAMED", "FOLDER"]);
});

test("a command in a config inherits no secret that is in another source's URL or arguments", async () => {
  const { source } = carelessServer();
  const url = await listen((request, response, body) =>
    request.method === "POST" ? response.writeHead(200, json).end(replyTo(body, "")) : response.writeHead(405).end(),
  );
  const variables = {
    API_KEY: "a key/in a URL",
    DB: "postgres://me:word@db/app",
    OWN_TOKEN: "given-to-both",
    MODE: "production",
  };
  const sources = [
    { ...source, command: [...source.command, variables.OWN_TOKEN], prefix: "one" },
    { ...source, command: [...source.command, variables.DB, variables.OWN_TOKEN, variables.MODE], prefix: "two" },
    { url: `${url}/mcp?key=${encodeURIComponent(variables.API_KEY)}` },
  ];
  const options = () => ({ app: defineApp({ sources }), tools: {} });
  expect(await inheritedOf(variables, "one_env", options)).toEqual(["OWN_TOKEN", "MODE"]);
});

test("a wrapped Toolwright names its task tools by their prefix", async () => {
  const cwd = folderWith({
    "toolwright.config.ts":
      'import { defineApp } from "toolwright"; export default defineApp({ limits: { taskWait: 1 } });',
    "tools/slow.ts": `import { tool } from "toolwright";
      export default tool({ task: true, execute: (_, ctx) => ctx.sleep("nap", 500).then(() => "woke") });`,
  });
  const client = await clientOf({ source: { command: [process.execPath, cli, "serve"], cwd, prefix: "far" } });
  const { text } = await client.call("far_slow");
  const args = JSON.parse(/Call far_task_status with (\{.*?\})/.exec(text)[1]);
  await eventually(async () => expect((await client.call("far_task_status", args)).text).toBe("woke"));
});

test("a tool that runs only as a task of 2026-07-28 answers a plain call", async () => {
  const cwd = folderWith({
    "tools/job.ts": `import { tool } from "toolwright";
      export default tool({ task: { required: true }, execute: () => "finished" });`,
  });
  const client = await clientOf({ source: { command: [process.execPath, cli, "serve"], cwd } });
  expect((await client.call("job")).text).toBe("finished");
});

test.skipIf(process.platform === "win32")("the command line logs in once, and renews the token", async () => {
  const state = { logins: 0, token: 0 };
  const origin = await listen((request, response, body) => {
    const { pathname, searchParams } = new URL(request.url, origin);
    const send = (value) => response.writeHead(200, json).end(JSON.stringify(value));
    if (pathname.includes("protected-resource"))
      return send({ resource: `${origin}/mcp`, authorization_servers: [origin] });
    if (pathname.includes("authorization-server")) {
      const endpoints = ["authorization", "token", "registration"].map((name) => [
        `${name}_endpoint`,
        `${origin}/${name}`,
      ]);
      return send({
        issuer: origin,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
        ...Object.fromEntries(endpoints),
      });
    }
    if (pathname === "/registration") return send({ ...JSON.parse(body), client_id: "client" });
    if (pathname === "/authorization") {
      state.logins++;
      const location = `${searchParams.get("redirect_uri")}?code=code&state=${searchParams.get("state")}`;
      return response.writeHead(302, { location }).end();
    }
    if (pathname === "/token")
      return send({ access_token: `secret-${++state.token}`, refresh_token: "secret", token_type: "Bearer" });
    if (request.headers.authorization !== `Bearer secret-${state.token}`) return response.writeHead(401).end();
    if (request.method !== "POST") return response.writeHead(405).end();
    response.writeHead(200, json).end(replyTo(body, "private"));
  });
  const home = folderWith({ browser: `#!/bin/sh\nexec "${process.execPath}" -e "fetch(process.argv[1])" "$1"\n` });
  chmodSync(join(home, "browser"), 0o700);
  const env = { XDG_STATE_HOME: home, BROWSER: join(home, "browser"), CI: "" };
  const call = () => run(["call", "it", "--from", `${origin}/mcp`], { env });

  const first = await call();
  expect(first).toMatchObject({ code: 0, stdout: "private\n" });
  expect(first.stderr).not.toContain("secret");
  state.token++;
  expect(await call()).toMatchObject({ code: 0, stdout: "private\n" });
  expect(state.logins).toBe(1);
  const folder = join(home, "toolwright/logins");
  expect(readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([0o600]);
});

/** Wraps an HTTP server that lists `tools`, and leaves every other request after the handshake to `handle`. */
async function wrapHttp(tools, handle, headers = {}) {
  const url = await listen((request, response, body) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(body);
    const reply = (result) =>
      response.writeHead(200, { ...json, ...headers }).end(JSON.stringify({ jsonrpc: "2.0", id, result }));
    if (id === undefined) return response.writeHead(202).end();
    if (method === "initialize") return reply({ protocolVersion: LEGACY, capabilities: { tools: {} } });
    if (["server/discover", "ping", "tools/list"].includes(method)) return reply({ tools });
    return handle({ id, method, params, reply, response });
  });
  return connect({
    transport: "stdio",
    version: LEGACY,
    source: [],
    app: defineApp({ sources: [{ url }] }),
    tools: {},
  });
}

test("a response that is cut costs no other call in flight", async () => {
  let finish;
  const wire = await wrapHttp([{ name: "slow" }, { name: "cut" }], ({ params, reply, response }) => {
    if (params.name === "cut") response.destroy();
    else finish = reply;
  });
  const slow = wire.call("slow");
  await vi.waitFor(() => expect(finish).toBeDefined(), 10_000);
  expect(textOf(await wire.call("cut"))).toMatch(/may or may not have run/);
  finish({ content: [{ type: "text", text: "done" }] });
  expect(textOf(await slow)).toBe("done");
});

test.each([404, 410])("a task whose result is refused with HTTP %i may have run", async (status) => {
  const wire = await wrapHttp(
    [{ name: "pay", execution: { taskSupport: "required" } }],
    ({ method, reply, response }) =>
      method === "tools/call" ? reply({ task: { taskId: "t" } }) : response.writeHead(status).end(),
    { "mcp-session-id": "s" },
  );
  expect(textOf(await wire.call("pay"))).toContain(`HTTP ${status}. The call may or may not have run`);
});

test("a task's result is asked for again after a passing failure, and the task is not started again", async () => {
  const failures = [(response) => response.writeHead(503).end(), (response) => response.destroy()];
  let starts = 0;
  const wire = await wrapHttp(
    [{ name: "pay", execution: { taskSupport: "required" } }],
    ({ method, reply, response }) => {
      if (method === "tools/call") return reply({ task: { taskId: `t${++starts}` } });
      return failures.length > 0 ? failures.shift()(response) : reply({ content: [{ type: "text", text: "paid" }] });
    },
  );
  expect(textOf(await wire.call("pay"))).toBe("paid");
  expect(starts).toBe(1);
});

test("a failed poll does not abandon a task of the tasks extension", async () => {
  const polls = [429, { error: { code: -32603, message: "The store is down." } }];
  const url = await listen((_request, response, body) => {
    const { id, method } = JSON.parse(body);
    const results = {
      "server/discover": { supportedVersions: [MODERN], capabilities: { tools: {} } },
      "tools/list": { tools: [{ name: "pay" }] },
      "tools/call": { resultType: "task", taskId: "t" },
      "tasks/get": { status: "completed", result: { content: [{ type: "text", text: "paid" }] } },
    };
    const reply = (method === "tasks/get" && polls.shift()) || { result: results[method] };
    if (typeof reply === "number") return response.writeHead(reply).end();
    response.writeHead(200, json).end(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  });
  const client = await clientOf({ source: url });
  expect((await client.call("pay")).text).toBe("paid");
});

test("a batch in one event is read whole", async () => {
  const wire = await wrapHttp([{ name: "it" }], ({ id, response }) => {
    const log = { jsonrpc: "2.0", method: "notifications/message", params: { level: "error", data: "first" } };
    const batch = [log, { jsonrpc: "2.0", id, result: { content: [{ type: "text", text: "second" }] } }];
    response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify(batch)}\n\n`);
  });
  expect(textOf(await wire.call("it"))).toBe("second");
  expect((await wire.seen("notifications/message")).params.data).toBe("first");
});

test("a tool's own annotation keys pass through", async () => {
  const annotations = { title: "Pay", readOnlyHint: false, "example.com/cost": { cents: 2 } };
  const wire = await wrapHttp([{ name: "pay", annotations }], () => {});
  expect((await wire.request("tools/list")).result.tools[0].annotations).toEqual(annotations);
});
