import { describe, expect, test } from "vitest";
import { eventually } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { connect, everyWire, LEGACY, META, MODERN, textOf, transports, Wire } from "../support/wire.ts";

const versions = [MODERN, LEGACY, "2025-06-18", "2025-03-26"];
const wires = [
  ...transports.flatMap((transport) => versions.map((version) => ({ transport, version }))),
  { transport: "stdio", version: "2024-11-05" },
];

test.each(wires)("every method answers in the shapes of $version over $transport", async (options) => {
  const { version } = options;
  const wire = await connect(options);
  const result = async (method, params?) => (await wire.request(method, params)).result;

  const { tools } = await result("tools/list");
  const forest = tools.find(({ name }) => name === "forest");
  expect(forest.outputSchema?.type).toBe(version === MODERN ? "array" : version >= "2025-06-18" ? "object" : undefined);
  expect((await wire.call("stock")).result.structuredContent).toEqual(
    version >= "2025-06-18" ? { count: 3 } : undefined,
  );
  expect(textOf(await wire.call("stock"))).toBe('{"count":3}');
  expect((await wire.call("gallery")).result.content.map(({ type }) => type)).toEqual([
    "text",
    "image",
    version === "2024-11-05" ? "resource" : "audio",
    "resource",
    version >= "2025-06-18" ? "resource_link" : "text",
  ]);
  expect((await wire.call("refuse")).result).toMatchObject({ isError: true, content: [{ text: "The oven is off." }] });
  expect((await wire.call("stok")).error).toEqual({
    code: -32602,
    message: 'Unknown tool "stok". Did you mean "stock"?',
  });

  expect((await result("prompts/list")).prompts[0].arguments).toEqual([
    { name: "season", required: true },
    { name: "guests", required: false },
  ]);
  expect((await result("prompts/get", { name: "menu", arguments: { season: "spring" } })).messages).toHaveLength(1);
  expect((await wire.request("prompts/get", { name: "menu" })).error.code).toBe(-32602);

  expect((await result("resources/list")).resources.map(({ uri }) => uri)).toEqual([
    "kitchen://about",
    "recipe://soup",
  ]);
  expect((await result("resources/templates/list")).resourceTemplates).toMatchObject([
    { uriTemplate: "recipe://{dish}" },
  ]);
  expect((await result("resources/read", { uri: "kitchen://about" })).contents[0].text).toBe("A kitchen");
  for (const uri of ["recipe://cake", "nothing://here"]) {
    const { error } = await wire.request("resources/read", { uri });
    expect(error).toMatchObject({ code: version === MODERN ? -32602 : -32002, data: { uri } });
  }

  const ref = { type: "ref/resource", uri: "recipe://{dish}" };
  const { completion } = await result("completion/complete", { ref, argument: { name: "dish", value: "st" } });
  expect(completion).toEqual({ values: ["stew"], total: 1, hasMore: false });

  expect((await wire.request("ping")).error?.code).toBe(version === MODERN ? -32601 : undefined);
  expect((await wire.request("constructor")).error.code).toBe(-32601);
});

describe.each(everyWire)("$version over $transport", (options) => {
  const isModern = options.version === MODERN;

  test("sends progress and logs only as far as they are asked for", async () => {
    const wire = await connect(options);
    const sent = (method) => wire.inbox.filter((message) => message.method === method).map(({ params }) => params);
    await wire.call("cook");
    expect(sent("notifications/progress")).toEqual([]);
    expect(sent("notifications/message")).toEqual(
      isModern ? [] : [{ level: "warning", logger: "cook", data: { message: "hot", data: { degrees: 200 } } }],
    );

    wire.inbox.length = 0;
    if (!isModern) await wire.request("logging/setLevel", { level: "debug" });
    await wire.call("cook", {}, { _meta: { progressToken: "p", ...(isModern && { [`${META}logLevel`]: "debug" }) } });
    expect(sent("notifications/message").map(({ level }) => level)).toEqual(["debug", "warning"]);
    expect(sent("notifications/progress")).toEqual([
      { progressToken: "p", progress: 50, total: 100, message: "step 1" },
      { progressToken: "p", progress: 100, total: 100, message: "step 2" },
    ]);
  });

  test("a cancelled call has its signal fired, and gets no response", async () => {
    const wire = await connect(options);
    let answered = false;
    void wire.call("hang", {}, { _meta: { progressToken: 1 } }).then(() => (answered = true));
    await wire.seen("notifications/progress");
    await wire.cancel(wire.lastId);
    await eventually(async () => expect(textOf(await wire.call("events"))).toBe("AbortError"));
    expect(answered).toBe(false);
  });

  test("pages a list, and refuses a cursor that it never gave out", async () => {
    const wire = await connect({ ...options, limits: { pageSize: 4 } });
    const pages = [];
    let cursor;
    do {
      const { result } = await wire.request("tools/list", { cursor });
      pages.push(result.tools.map(({ name }) => name));
      cursor = result.nextCursor;
    } while (cursor);
    expect(pages.map((page) => page.length)).toEqual([4, 4, 4, 4, 1]);
    expect(new Set(pages.flat()).size).toBe(17);
    expect((await wire.request("tools/list", { cursor: "nonsense" })).error.code).toBe(-32602);
  });

  test("announces the changes that were subscribed to, and no others", async () => {
    const wire = await connect(options);
    if (isModern) {
      const notifications = { toolsListChanged: true, resourceSubscriptions: ["recipe://soup"] };
      void wire.request("subscriptions/listen", { notifications });
      expect((await wire.seen("notifications/subscriptions/acknowledged")).params.notifications).toEqual(notifications);
      wire.inbox.length = 0;
    } else {
      await wire.request("resources/subscribe", { uri: "recipe://soup" });
      if (options.transport === "http") await wire.openStream();
    }
    await wire.call("announce");
    await wire.seen("notifications/tools/list_changed");
    expect(wire.inbox.map(({ method, params }) => params?.uri ?? method)).toEqual([
      "recipe://soup",
      ...(isModern ? [] : ["notifications/prompts/list_changed"]),
      "notifications/tools/list_changed",
    ]);
  });
});

test("discovery on stdio does not fix the era, and an unknown handshake gets the newest one", async () => {
  const wire = new Wire(await serveInProcess("stdio"), MODERN);
  expect((await wire.open()).result.supportedVersions).toEqual([MODERN]);
  wire.version = LEGACY;
  const { result } = await wire.request("initialize", { protocolVersion: "2023-01-01", capabilities: {} });
  expect(result.protocolVersion).toBe(LEGACY);
  expect((await wire.call("add", { a: 1, b: 1 })).result).toEqual({ content: [{ type: "text", text: "2" }] });
});

test("a batch whose responses are too large together says which did not fit", async () => {
  const limits = { textBytes: 2 ** 25, contentBytes: 2 ** 25 };
  const wire = await connect({ transport: "http", version: "2025-03-26", limits });
  const call = (times) => wire.message("tools/call", { name: "repeat", arguments: { text: "x", times } });
  await wire.sendText(JSON.stringify([call(2e7), call(2e7), call(1)]));
  expect(wire.inbox.map(({ id, result, error }) => [id, error?.message ?? result.content[0].text.length])).toEqual([
    [2, 2e7],
    [3, "The request was carried out, but its response did not fit in the batch."],
    [4, 1],
  ]);
});

test.each(transports)("only 2025-03-26 takes a batch over %s", async (transport) => {
  const wire = await connect({ transport, version: "2025-03-26" });
  const batch = [
    wire.message("ping"),
    { jsonrpc: "2.0", method: "notifications/x" },
    wire.message("tools/call", { name: "stock" }),
  ];
  await wire.sendText(JSON.stringify(batch));
  await eventually(() => expect(wire.inbox.map(({ id }) => id)).toEqual([2, 3]));

  const newer = await connect({ transport, version: LEGACY });
  await newer.sendText(JSON.stringify(batch));
  await eventually(() => expect(newer.inbox).toMatchObject([{ error: { code: -32600 } }]));
});
