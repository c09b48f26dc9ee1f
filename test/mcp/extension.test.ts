import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { resolveLimits } from "../../src/core/limits.ts";
import { tool } from "../../src/index.ts";
import { Dispatcher } from "../../src/mcp/dispatcher.ts";
import { Endpoint } from "../../src/mcp/http/endpoint.ts";
import { fetchHandler } from "../../src/mcp/http/fetch.ts";
import { Handover } from "../../src/runtime/extension.ts";
import { Runtime } from "../../src/runtime/runtime.ts";
import { nodeHandler } from "../../src/server/node-http.ts";
import { createMaintenanceExtension } from "../fixtures/maintenance-extension.ts";
import { listenFor, storeAt } from "../support/stores.ts";
import { join, LEGACY, MODERN, textOf } from "../support/wire.ts";

const tools = {
  read: tool({ readOnly: true, execute: () => "read" }),
  write: tool({ execute: () => "written" }),
};

/** Puts a server together from the portable parts alone, with no feature but `extensions`. */
function assemble(extensions) {
  const audited = [];
  const items = Object.entries(tools).map(([name, definition]) => ({ name, definition, origin: name }));
  const runtime = new Runtime([{ items, problems: [] }], {
    store: storeAt(":memory:"),
    limits: resolveLimits(),
    log() {},
    auditSink: (line) => audited.push(JSON.parse(line)),
    extensions: extensions.map((extension) => () => extension),
  });
  onTestFinished(() => runtime.close());
  return { endpoint: new Endpoint(new Dispatcher(runtime), {}), audited };
}

async function connectTo({ endpoint }, version) {
  return join({ url: await listenFor(nodeHandler(endpoint)) }, { version });
}

describe.each([MODERN, LEGACY])("with protocol %s, an extension", (version) => {
  test("can refuse a call, which is audited", async () => {
    const server = assemble([createMaintenanceExtension(() => true)]);
    const wire = await connectTo(server, version);
    expect(textOf(await wire.call("read"))).toBe("read");
    expect(textOf(await wire.call("write"))).toBe("The server is in maintenance, and changes nothing for now.");
    expect(server.audited.map(({ name, outcome }) => `${name} ${outcome}`)).toEqual(["read ok", "write failed"]);
  });

  test("can finish a call in place of its tool", async () => {
    const finish = async () => ({ result: { content: [{ type: "text", text: "elsewhere" }] } });
    const server = assemble([{ takeOver: async () => new Handover({ audit: { outcome: "queued" }, finish }) }]);
    expect(textOf(await (await connectTo(server, version)).call("write"))).toBe("elsewhere");
    expect(server.audited).toMatchObject([{ name: "write", outcome: "queued" }]);
  });

  test("adds a method and declares a capability", async () => {
    const wire = await connectTo(assemble([createMaintenanceExtension(() => true)]), version);
    expect((await wire.request("maintenance/get")).result.isOn).toBe(true);
    expect((await wire.open()).result.capabilities).toMatchObject({ tools: {}, experimental: { maintenance: {} } });
  });

  test("wraps an existing method", async () => {
    const methods = { "tools/call": async (_params, _context, next) => ({ ...(await next()), _meta: { seen: true } }) };
    const { result } = await (await connectTo(assemble([{ methods }]), version)).call("read");
    expect(result).toMatchObject({ content: [{ text: "read" }], _meta: { seen: true } });
  });

  test("adds a tool, and changes the list", async () => {
    const extension = {
      builtInTools: (own) => [
        { name: "help", definition: tool({ execute: () => "help" }), origin: "test", accompanies: own },
      ],
      transformTools: (listed) => listed.filter(({ name }) => name !== "write"),
    };
    const wire = await connectTo(assemble([extension]), version);
    expect((await wire.request("tools/list")).result.tools.map(({ name }) => name)).toEqual(["read", "help"]);
    expect(textOf(await wire.call("help"))).toBe("help");
  });
});

test("an extension's route is served behind the check of the origin", async () => {
  const fetch = fetchHandler(assemble([createMaintenanceExtension(() => false)]).endpoint);
  expect(await (await fetch(new Request("http://localhost/maintenance"))).text()).toBe("false");
  const foreign = new Request("http://localhost/maintenance", { headers: { origin: "https://example.com" } });
  expect((await fetch(foreign)).status).toBe(403);
});

test("the worked example in the manual is the one that is tested here", () => {
  const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
  const example = read("../fixtures/maintenance-extension.ts");
  expect(read("../../docs/architecture.md")).toContain(example.slice(example.indexOf("export")));
});
