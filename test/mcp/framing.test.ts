import fc from "fast-check";
import { expect, test } from "vitest";
import { defaultLimits } from "../../src/core/limits.ts";
import { RpcError, toMessage } from "../../src/mcp/jsonrpc.ts";
import { parseJson } from "../../src/schema/values.ts";
import { LineSplitter } from "../../src/server/stdio.ts";
import { kitchen, run } from "../support/process.ts";

const settings = { seed: 1, numRuns: 500 };

test("lines come out the same however the bytes are chunked", () => {
  const line = fc.string({ unit: "grapheme", maxLength: 30 }).map((text) => `x${text.replaceAll("\n", "")}`);
  fc.assert(
    fc.property(fc.array(line), fc.infiniteStream(fc.integer({ min: 1, max: 50 })), (lines, sizes) => {
      const seen = [];
      const splitter = new LineSplitter(40, {
        line: (bytes) => seen.push(Buffer.from(bytes).toString()),
        overflow: () => seen.push(null),
      });
      let rest = Buffer.from(lines.join("\n\r\n"));
      for (const size of sizes) {
        if (rest.length === 0) break;
        splitter.push(rest.subarray(0, size));
        rest = rest.subarray(size);
      }
      splitter.flush();
      expect(seen).toEqual(lines.map((text) => (Buffer.byteLength(text) > 40 ? null : text)));
    }),
    settings,
  );
});

test("any input is a message or a JSON-RPC error", () => {
  const anything = fc.jsonValue();
  const near = fc.record(
    { jsonrpc: fc.constant("2.0"), id: anything, method: anything, params: anything, result: anything },
    { requiredKeys: ["jsonrpc"] },
  );
  const bytes = fc.oneof(
    fc.uint8Array(),
    fc.oneof(anything, near).map((value) => JSON.stringify(value)),
  );
  const read = (input) => {
    try {
      return toMessage(parseJson(Buffer.from(input)), defaultLimits).type;
    } catch (error) {
      return error instanceof RpcError ? JSON.parse(error.encode()).error.code : error;
    }
  };
  fc.assert(
    fc.property(bytes, (input) => {
      expect(["request", "notification", "response", -32700, -32600]).toContain(read(input));
    }),
    settings,
  );
});

test("piped input is answered, with a BOM, CRLF, blank lines and no final newline", async () => {
  const call = (id, name) => JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name } });
  // The official clients put the id last, behind the arguments.
  const large = JSON.stringify({
    method: "tools/call",
    params: { id: 1, text: "x".repeat(5e6) },
    jsonrpc: "2.0",
    id: "big",
  });
  const { code, stdout } = await run(["serve", kitchen], {
    input: `\ufeff${call(1, "stock")}\r\n\r\n${large}\r\n${call(2, "cook")}`,
  });
  const responses = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter((message) => "id" in message);
  expect(
    Object.fromEntries(responses.map(({ id, result, error }) => [id, error?.code ?? result.content[0].text])),
  ).toEqual({
    1: '{"count":3}',
    big: -32600,
    2: "cooked",
  });
  expect(code).toBe(0);
});
