import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { defaultLimits } from "../../src/core/limits.ts";
import { BufferBudget } from "../../src/mcp/buffer-budget.ts";
import { ByteBuffer } from "../../src/mcp/jsonrpc.ts";

afterEach(() => void vi.useRealTimers());

test("a transfer's time is not renewed by more bytes, and ends when it is released", () => {
  vi.useFakeTimers();
  const transfers = new BufferBudget({ ...defaultLimits, transferTimeout: 1000 }, () => {});
  const [growing, done] = [0, 1].map(() => ({ kind: "response" as const, drop: vi.fn() }));
  for (const transfer of [growing, done]) transfers.hold(transfer, 100_000);
  vi.advanceTimersByTime(900);
  transfers.hold(growing, 200_000);
  transfers.release(done);
  vi.advanceTimersByTime(100);
  expect([growing, done].map(({ drop }) => drop.mock.calls.length)).toEqual([1, 0]);
});

test("gathered pieces are their concatenation, and the pieces are left as they were", () => {
  const check = (arrays) => {
    const [buffer, whole] = [new ByteBuffer(), Buffer.concat(arrays)];
    const source = Buffer.from(whole);
    for (const { length } of arrays) buffer.add(source.subarray(buffer.length, buffer.length + length));
    expect([Buffer.from(buffer.bytes), source]).toEqual([whole, whole]);
  };
  fc.assert(fc.property(fc.array(fc.uint8Array()), check), { seed: 1 });
});
