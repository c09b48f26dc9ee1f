import { once } from "node:events";
import { connect } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { eventually } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { LEGACY, MODERN } from "../support/wire.ts";
import { Peer } from "./peer.ts";
import { ERRORS, runs, stretched } from "./support.ts";

const pieces = [
  ...'a 0 . : / ? # % @ [ ] , ; = * \\ " \xff'.split(" "),
  ..." |\t|=?base64?|?=|Bearer |ada|http://|localhost|127.0.0.1|https://app.example|__proto__".split("|"),
  ...`application/json text/event-stream ${MODERN} ${LEGACY} 2025-03-26`.split(" "),
];
const text = fc.oneof(fc.string({ unit: fc.constantFrom(...pieces), maxLength: 5 }), stretched(pieces, 3000));
const names = `host origin accept content-type authorization traceparent access-control-request-headers
  mcp-protocol-version mcp-session-id mcp-method mcp-name mcp-param-region last-event-id`.split(/\s+/);

test.each([MODERN, LEGACY])("any headers, verb and URL get a result or a refusal on %s", async (version) => {
  const peer = await Peer.open({ transport: "http", version });
  const value = fc.oneof(text, fc.constant(undefined), fc.array(text, { minLength: 2, maxLength: 2 }));
  const options = fc.record({
    headers: fc.dictionary(fc.constantFrom(...names), value, { maxKeys: 2 }).filter(({ host }) => !Array.isArray(host)),
    // Not DELETE, which would end the session.
    method: fc.oneof(
      { weight: 4, arbitrary: fc.constant("POST") },
      fc.constantFrom("GET", "HEAD", "OPTIONS", "PUT", "TRACE"),
    ),
    path: fc.oneof(
      { weight: 3, arbitrary: fc.constant("/mcp") },
      fc
        .tuple(
          fc.constantFrom("/mcp?", "/mcp?target=", "/mcp/", "/", "//", "/.well-known/oauth-protected-resource"),
          text,
        )
        .map((parts) => parts.join("").replace(/\s/g, "+")),
    ),
  });
  const statuses = new Set();
  const property = fc.asyncProperty(options, async (given) => {
    const message = peer.message("tools/call", { name: "it_typed", arguments: { region: "eu" } });
    statuses.add((await peer.exchange(message, { ...given, servername: "" })).status);
  });
  await fc.assert(property, runs(200));
  expect([...statuses]).toEqual(expect.arrayContaining([200, 400, 401, 403, 404, 405, 415]));
});

test("an HTTP request with bytes changed, and cut off anywhere, leaves the server well", async () => {
  const peer = await Peer.open({ transport: "http", version: MODERN });
  const { host, hostname, port } = new URL(peer.server.url);
  const message = peer.message("tools/call", { name: "it_typed" });
  const head = Object.entries({ host, ...peer.headersFor(message) }).map(([name, value]) => `${name}: ${value}\r\n`);
  const body = JSON.stringify(message);
  const framings = [
    `content-length: ${body.length}\r\n\r\n${body}`,
    `transfer-encoding: chunked\r\nexpect: 100-continue\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`,
  ];
  const place = fc.noBias(fc.nat(999));
  const edits = fc.array(fc.tuple(place, fc.nat(255)), { maxLength: 3 });
  const property = fc.asyncProperty(fc.constantFrom(...framings), edits, place, async (framing, changes, end) => {
    const bytes = Buffer.from(`POST /mcp HTTP/1.1\r\n${head.join("")}${framing}`);
    for (const [index, byte] of changes) bytes[index % bytes.length] = byte;
    const socket = connect(Number(port), hostname).on("error", () => {});
    let response = "";
    socket.on("data", (chunk) => (response += chunk)).end(bytes.subarray(0, end));
    await new Promise((resolve) => socket.on("close", resolve));
    expect(response).not.toMatch(/^HTTP\/1.1 5/m);
    expect((await peer.request("prompts/list")).result).toBeDefined();
  });
  await fc.assert(property, runs(80));
});

test("on stdio each request is answered once, among any other bytes and however they are chunked", async () => {
  const server = await serveInProcess("stdio", { limits: { messageBytes: 2000 } });
  const { stdin } = server.pipes;
  let lastId = 0;
  const request = (padding) => {
    const [id, params] = [++lastId, { padding }];
    // Clients put the id first or last, and it has to be found there even in a line that is too long.
    const message =
      id % 2 ? { jsonrpc: "2.0", id, method: "ping", params } : { method: "ping", params, jsonrpc: "2.0", id };
    return Buffer.from(JSON.stringify(message));
  };
  const noise = fc.oneof(
    fc.uint8Array({ maxLength: 60 }),
    stretched(['{"id":', '"method"', '"jsonrpc":"2.0",', " ", ",", "}", '"', "\\", "é"], 3000),
  );
  const line = fc.oneof(
    fc.tuple(fc.string({ unit: "grapheme" }), fc.nat(300)).map(
      ([unit, count]) =>
        () =>
          request(unit.repeat(count)),
    ),
    noise.map((bytes) => () => Buffer.from(bytes as any)),
  );
  const lines = fc.array(fc.tuple(line, fc.constantFrom("\n", "\r\n", "\n\n")), { maxLength: 8 });
  const sizes = fc.infiniteStream(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 3000 })));
  const property = fc.asyncProperty(lines, sizes, async (list, chunks) => {
    const firstId = lastId + 1;
    let rest = Buffer.concat([
      ...list.flatMap(([make, end]) => [make(), Buffer.from(end)]),
      request(""),
      Buffer.from("\n"),
    ]);
    for (const size of chunks) {
      if (rest.length === 0) break;
      if (!stdin.write(rest.subarray(0, size))) await once(stdin, "drain");
      rest = rest.subarray(size);
      await nextTurn();
    }
    await eventually(() => expect(server.stdout).toContain(`"id":${lastId},"result":{}}\n`));
    const responses = server.stdout
      .trim()
      .split("\n")
      .map((text) => JSON.parse(text));
    server.stdout = "";
    expect(responses.map(({ id }) => id).filter(Number.isInteger)).toEqual(
      Array.from({ length: lastId - firstId + 1 }, (_, index) => firstId + index),
    );
    expect(responses.filter(({ error }) => error && ![-32700, -32600].includes(error.code))).toEqual([]);
  });
  await fc.assert(property, runs(30));
  expect(server.stderr.match(ERRORS)).toBeNull();
});
