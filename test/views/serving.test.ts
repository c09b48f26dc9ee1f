import { createHash } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { createToolset } from "../../src/agent/index.ts";
import { defineApp, result, tool, z } from "../../src/index.ts";
import { readResult } from "../../src/view/result.ts";
import { createHandler, views } from "../../src/web/index.ts";
import { clientOf } from "../support/client.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { serveInProcess } from "../support/server.ts";
import { connect, join, LEGACY, META, MODERN, textOf } from "../support/wire.ts";
import { expectValid, MIME_TYPE, viewOf } from "./support.ts";

const html = "<!doctype html><p>A board</p>";
const board = (view = {}, fields = {}) => tool({ view: { html, ...view }, execute: () => "2 tickets", ...fields });
const open = (version, options) => connect({ transport: "http", version, source: [], capabilities: {}, ...options });
const listOf = async (wire) => (await wire.request("tools/list")).result.tools;
const uriOf = async (wire) => (await listOf(wire))[0]._meta.ui.resourceUri;

describe.each([MODERN, LEGACY])("with protocol %s", (version) => {
  test("a client that declares no views is told of them, in the extension's form", async () => {
    const settings = {
      description: "The tickets",
      csp: { connectDomains: ["https://api.example.com"] },
      permissions: ["camera"],
      displayModes: ["fullscreen", "inline"],
      entrypoints: ["thread"],
    };
    const wire = await open(version, { tools: { board: board(settings, { _meta: { own: 1 } }) } });
    expect((await wire.open()).result.capabilities.extensions).toEqual({ "io.modelcontextprotocol/ui": {} });

    const [{ _meta }] = await listOf(wire);
    const uri = _meta.ui.resourceUri;
    expect(uri).toMatch(/^ui:\/\/views\/board\/[\da-f]{16}\.html$/);
    expect(_meta).toEqual({
      own: 1,
      ui: { resourceUri: uri, entrypoints: [{ type: "thread" }] },
      "ui/resourceUri": uri,
    });
    expectValid("McpUiToolMeta", _meta.ui);

    const [listed] = (await wire.request("resources/list")).result.resources;
    const [content] = (await wire.request("resources/read", { uri })).result.contents;
    expect(content).toEqual({ uri, mimeType: MIME_TYPE, text: html, _meta: listed._meta });
    expect(listed).toMatchObject({ uri, mimeType: MIME_TYPE, _meta: { "openai/widgetDescription": "The tickets" } });
    expect(listed._meta.ui).toEqual({
      csp: settings.csp,
      permissions: { camera: {} },
      prefersBorder: true,
      availableDisplayModes: ["fullscreen", "inline"],
      preferredDisplayMode: "fullscreen",
    });
    expectValid("McpUiResourceMeta", listed._meta.ui);
    expect(textOf(await wire.call("board"))).toBe("2 tickets");
  });

  test.each([[[1, 2]], [{ result: [1, 2] }], [{ result: { a: 1 } }], [{ ids: [1] }], ["text"], [0]])(
    "a view reads %j as the tool returned it, whatever the host drops",
    async (data) => {
      const tools = {
        worded: board({}, { execute: () => result({ text: "Two tickets", data }) }),
        bare: tool({ execute: () => result({ data }) }),
      };
      const wire = await open(version, { tools });
      expect(readResult((await wire.call("worded")).result).data).toEqual(data);
      const bare = (await wire.call("bare")).result;
      expect(readResult(bare).data).toEqual(data);
      expect(readResult({ ...bare, _meta: undefined }).data).toEqual(data);
      expect(readResult({ ...bare, structuredContent: undefined }).data).toEqual(data);
    },
  );
});

test("a server without views declares none", async () => {
  const wire = await open(MODERN, { tools: { plain: tool({ execute: () => "" }) }, allFeatures: true });
  expect((await wire.open()).result.capabilities.extensions).toBeUndefined();
});

test("the URI changes with the document and its settings, and an old one still answers", async () => {
  const variants = [{}, {}, { html: "<p>New</p>" }, { csp: { connectDomains: ["https://a.example.com"] } }];
  const wires = await Promise.all(variants.map((view) => open(MODERN, { tools: { board: board(view) } })));
  const uris = await Promise.all(wires.map(uriOf));
  expect(uris[1]).toBe(uris[0]);
  expect(new Set(uris).size).toBe(3);
  const read = (uri) => wires[2].request("resources/read", { uri });
  expect((await read(uris[0])).result.contents).toMatchObject([{ uri: uris[0], text: "<p>New</p>" }]);
  expect((await read(uris[0].replace("board", "other"))).error.message).toContain("There is no resource");
});

test("a view is never cut, and one over the limit stops the start", async () => {
  const long = `<p>${"A line\n".repeat(100_000)}</p>`;
  const tools = { board: board({ html: long }) };
  const { client } = await connectOfficial(officialClients[0], await serveInProcess("http", { source: [], tools }));
  expect((await viewOf(client, "board")).text).toBe(long);
  await expect(open(MODERN, { tools, limits: { contentBytes: "100KB" } })).rejects.toThrow(
    'The view of "board" has 700007 bytes, over the limit "contentBytes"',
  );
});

test("exactly those who see a tool can read its view", async () => {
  const app = defineApp({
    authenticate: (request) => ({ id: request.headers.get("authorization").slice("Bearer ".length) }),
    profiles: { staff: { tools: ["*"] }, guest: { tools: [], resources: ["*"] } },
    profile: (user) => (user.id === "guest" ? "guest" : "staff"),
    use: () => expect.unreachable("A view holds no data, so no middleware runs for it."),
  });
  const tools = { board: board({}, { allow: ({ id }) => id !== "bob" }) };
  const server = await serveInProcess("http", { source: [], app, tools });
  const [ada, ...others] = await Promise.all(
    ["ada", "bob", "guest"].map((user) => join(server, { version: MODERN, user })),
  );
  const uri = await uriOf(ada);
  expect((await ada.request("resources/read", { uri })).result.contents[0].text).toBe(html);
  for (const other of others) {
    expect((await other.request("resources/list")).result.resources).toEqual([]);
    for (const asked of [uri, "ui://views/board/0.html"])
      expect((await other.request("resources/read", { uri: asked })).error.message).toContain("There is no resource");
  }
});

test("a domain is made for each host, and only when it is asked for", async () => {
  const url = "https://mcp.example.com/mcp";
  const tools = { board: board({ domain: true }) };
  const wire = await open(MODERN, { transport: "stdio", app: defineApp({ url }), tools });
  const uri = await uriOf(wire);
  const domainFor = async (name) => {
    const _meta = { [`${META}clientInfo`]: { name, version: "1" } };
    return (await wire.request("resources/read", { uri, _meta })).result.contents[0]._meta.ui.domain;
  };
  const hash = createHash("sha256").update(url).digest("hex").slice(0, 32);
  expect(await domainFor("claude-ai")).toBe(`${hash}.claudemcpcontent.com`);
  expect(await domainFor("openai-mcp")).toBe("https://mcp.example.com");
  expect(await domainFor("another")).toBeUndefined();
  await expect(clientOf({ tools })).rejects.toThrow('made from the app\'s "url"');
});

test.each([
  [{}, 'view needs "file" or "html"'],
  [{ file: "a.html", html }, "and not both"],
  [{ html, csp: { connectDomains: ["https://a.example.com; script-src *"] } }, "a list of origins"],
  [{ html, csp: { connectDomain: [] } }, 'Did you mean "connectDomains"'],
  [{ html, permissions: ["usb"] }, "a list of some of camera"],
  [5, "a file's path, or an object"],
])("the view %j is refused", (view, message) => {
  expect(() => tool({ view, execute: () => "" })).toThrow(message);
});

describe("a tool for views alone", () => {
  const toolsWith = (calls) => ({
    board: board({}, { description: "Show the tickets" }),
    count: tool({ description: "Count the tickets", execute: (_, ctx) => ctx.call("close", { id: 1 }) }),
    close: tool({
      description: "Close one of the tickets",
      args: { id: z.number() },
      viewOnly: true,
      consent: true,
      execute: ({ id }) => `Closed ${calls.push(id)}`,
    }),
  });

  test("is listed for hosts, and still needs consent", async () => {
    const calls = [];
    const wire = await open(MODERN, { tools: toolsWith(calls), capabilities: { elicitation: {} } });
    const { _meta } = (await listOf(wire)).find(({ name }) => name === "close");
    expect(_meta).toEqual({ ui: { visibility: ["app"] } });
    wire.onQuestion = () => ({ action: "decline" });
    expect((await wire.converse("close", { id: 1 })).result.isError).toBe(true);
    expect(calls).toEqual([]);
    wire.onQuestion = () => ({ action: "accept", content: { confirm: true } });
    expect(textOf(await wire.converse("close", { id: 1 }))).toBe("Closed 1");
  });

  test("is out of the reach of search, scripts and other tools", async () => {
    const calls = [];
    const wire = await open(MODERN, { tools: toolsWith(calls), search: true, code: true });
    // A host shows the views of listed tools alone, and lets them call only listed tools.
    const names = (await listOf(wire)).map(({ name }) => name);
    expect(names).toEqual(expect.arrayContaining(["board", "close", "search_tools"]));
    expect(names).not.toContain("count");

    const found = (await wire.call("search_tools", { query: "close tickets" })).result.structuredContent.tools;
    expect(found.map(({ name }) => name).toSorted()).toEqual(["board", "count"]);
    const attempts = [
      ["describe_tool", { name: "close" }],
      ["call_tool", { name: "close", arguments: { id: 1 } }],
      ["count", {}],
    ];
    for (const [name, args] of attempts) expect(textOf(await wire.call(name, args))).toContain("is for views alone");
    expect(textOf(await wire.call("run_code", { code: "return Object.keys(tools)" }))).not.toContain("close");
    expect((await wire.call("run_code", { code: "return tools.close({ id: 1 })" })).result.isError).toBe(true);
    expect((await wire.call("clos")).error.message).not.toContain("close");
    expect(calls).toEqual([]);
  });

  test("is not given to an agent, which needs no view's file either", async () => {
    const tools = { ...toolsWith([]), board: tool({ view: "./absent.view.tsx", execute: () => "2 tickets" }) };
    const toolset = await createToolset({ tools });
    onTestFinished(() => toolset.close());
    expect((await toolset.list()).map(({ name }) => name)).toEqual(["board", "count", "read_resource"]);
    expect((await toolset.call("board", {})).text).toBe("2 tickets");
  });
});

test("a file is found beside the file that defines its tool, also when the tool is passed as a value", async () => {
  const wrapped = (fields) => defineApp().tool(fields);
  const client = await clientOf({ tools: { board: wrapped({ view: "./plain.html", execute: () => "" }) } });
  const [{ _meta }] = await client.listTools();
  expect((await client.readResource(_meta.ui.resourceUri)).contents[0].text).toContain("A view with no code");
});

test("a handler serves a view that is ready, and refuses one that it cannot serve", async () => {
  const { fetch } = createHandler({ tools: { board: board() }, views });
  const options = { fetch: (url, init) => fetch(new Request(url, init)) };
  const { client } = await connectOfficial(officialClients[0], "http://localhost/mcp", {}, options);
  expect(client.getServerCapabilities().extensions).toEqual({ "io.modelcontextprotocol/ui": {} });
  expect((await viewOf(client, "board")).text).toBe(html);
  const tools = { board: tool({ view: "./plain.html", execute: () => "" }) };
  expect(() => createHandler({ tools, views })).toThrow("toolwright build");
  expect(() => createHandler({ tools: { board: board() } })).toThrow('Pass "views"');
  const large = { tools: { board: board({ html: "x".repeat(2000) }) }, views, limits: { contentBytes: 1000 } };
  expect(() => createHandler(large)).toThrow('The view of "board" has 2000 bytes');
});
