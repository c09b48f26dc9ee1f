import { expect, test } from "vitest";
import { resolveLimits } from "../../src/core/limits.ts";
import { readSize } from "../../src/core/units.ts";
import { defineApp, tool } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";

test.each([
  [0, 0],
  [1500, 1500],
  ["256MB", 268_435_456],
  ["256 MiB", 268_435_456],
  ["1.5kb", 1536],
  ["2GB", 2_147_483_648],
  ["10B", 10],
  ["256", undefined],
  ["256M", undefined],
  ["-1MB", undefined],
  [Number.NaN, undefined],
])("the size %j is %j bytes", (given, bytes) => {
  expect(readSize(given)).toBe(bytes);
});

test("limits take durations and sizes, and a later layer wins", () => {
  const limits = resolveLimits({ timeout: "5m", dataBytes: "1MB" }, { timeout: "2 hours", textLines: Infinity });
  expect(limits).toMatchObject({ timeout: 7_200_000, dataBytes: 1_048_576, textLines: Infinity, textBytes: 51_200 });
});

test("a tool's time-out takes a duration", async () => {
  const { text } = await callOnce({ timeout: "20ms", execute: () => new Promise(() => {}) });
  expect(text).toBe('Tool "it" timed out after 0.02 s without progress.');
});

test("a policy's rate limit takes a duration", async () => {
  const app = defineApp({ policies: { it: { rateLimit: { calls: 1, per: "15m" } } } });
  const client = await clientOf({ app, tools: { it: tool({ execute: () => "ok" }) } });
  await client.call("it");
  expect((await client.call("it")).text).toMatch(/^The rate limit of it is 1 call in 900 s\./);
});
