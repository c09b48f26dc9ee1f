import fc from "fast-check";
import { expect, test } from "vitest";
import { defaultLimits } from "../../src/core/limits.ts";
import { parseJson, RpcError, toMessage } from "../../src/mcp/jsonrpc.ts";
import { LineSplitter } from "../../src/server/stdio.ts";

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
