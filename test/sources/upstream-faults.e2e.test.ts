import { expect, test } from "vitest";
import { clientOf } from "../support/client.ts";
import { eventually, foreignServer } from "../support/process.ts";
import { accept, connectToProcess, LEGACY, textOf, Wire } from "../support/wire.ts";

async function twoCallers() {
  const one = await connectToProcess({ transport: "http", version: LEGACY, source: ["--", ...foreignServer] });
  const other = new Wire(one.server, LEGACY);
  await other.open();
  one.onQuestion = other.onQuestion = () => accept({});
  return [one, other];
}

test("a call that was abandoned may still be the one that asks", async () => {
  const [one, other] = await twoCallers();
  void one.call("wait").catch(() => {});
  await eventually(() => expect(one.server.stderr).toContain("waiting"));
  await one.cancel(one.lastId);
  await eventually(() => expect(one.server.stderr).toContain("told to cancel"));
  expect(textOf(await other.call("ask"))).toMatch(/cannot tell which of its callers/);
  expect(textOf(await one.call("ask"))).toBe("accept");
});

test("a log that names no call reaches a caller only while there has been no other", async () => {
  const [one, other] = await twoCallers();
  const logs = (wire) => wire.inbox.filter(({ method }) => method === "notifications/message").length;
  for (const wire of [one, other]) {
    await wire.request("logging/setLevel", { level: "debug" });
    await wire.call("chatter");
  }
  expect([logs(one), logs(other)]).toEqual([1, 0]);
  await eventually(() => expect(one.server.stderr).toMatch(/"node.*": a private remark/));
});

test("a server on stdio may write null for any member that is absent", async () => {
  const client = await clientOf({ source: { command: foreignServer, env: { NULLS: "1" } }, log() {} });
  expect(await client.call("chatter")).toMatchObject({ text: "said", logs: [{ message: "a private remark" }] });
  expect(await client.call("refuse")).toMatchObject({ isError: true, text: "Out of quota" });
  await client.call("grow");
  await eventually(async () => expect((await client.listTools()).map(({ name }) => name)).toContain("grown"));
});

test("an integer above 2^53 reaches the server, and comes back, with all its digits", async () => {
  const server = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    const results = {
      initialize: '{"protocolVersion":"${LEGACY}","capabilities":{"tools":{}},"serverInfo":{"name":"up","version":"1"}}',
      "tools/list": '{"tools":[{"name":"it","inputSchema":{"type":"object","properties":{"row":{"type":"integer"}}}}]}',
      "tools/call": '{"content":[],"structuredContent":{' + /"row":\\d+/.exec(line) + "}}",
    };
    const reply = results[method] ? '"result":' + results[method] : '"error":{"code":-32601,"message":"No"}';
    if (id !== undefined) console.log('{"jsonrpc":"2.0","id":' + JSON.stringify(id) + "," + reply + "}");
  });`;
  const client = await clientOf({ source: { command: [process.execPath, "-e", server] } });
  const row = 1_234_567_890_123_456_789n;
  for (const given of [row, String(row)])
    expect((await client.call("it", { row: given })).structuredContent).toEqual({ row });
});
