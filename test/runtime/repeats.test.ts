import { describe, expect, test } from "vitest";
import { prompt, tool } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";

const keyOf = ({ idempotencyKey }) => idempotencyKey;

describe("idempotency keys", () => {
  test("differ between steps of one name in a loop", async () => {
    async function execute(_, { step }) {
      const keys = [];
      for (let turn = 0; turn < 3; turn++) keys.push(await step("charge", keyOf));
      return keys;
    }
    expect(new Set((await callOnce({ execute })).structuredContent as string[]).size).toBe(3);
  });

  test("differ between steps of one name in parallel", async () => {
    const execute = (_, { step }) => Promise.all([1, 2, 3].map(() => step("charge", keyOf)));
    expect(new Set((await callOnce({ execute })).structuredContent as string[]).size).toBe(3);
  });

  test("are not shared in a task, which refuses the second step of one name", async () => {
    const keys = [];
    const execute = (_, { step }) => Promise.all([1, 2].map(() => step("charge", (given) => keys.push(keyOf(given)))));
    expect((await callOnce({ task: true, execute })).text).toMatch(/Two steps of this task are named "charge"/);
    expect(keys.length).toBeLessThan(2);
  });
});

describe("a second next()", () => {
  test.each<[string, any]>([
    ["after the first", async (_, next) => [await next(), await next()]],
    ["beside the first", (_, next) => Promise.all([next(), next()])],
    ["whose promise is dropped", async (_, next) => [await next(), void next()]],
  ])("is refused %s, and the tool runs once", async (_, use) => {
    let runs = 0;
    const { isError, text } = await callOnce({ use, execute: () => ++runs });
    expect(isError).toBe(true);
    expect(text).toMatch(/called next\(\) twice for the tool "it"/);
    expect(runs).toBe(1);
  });

  test("is refused after a failure, by the middleware's name", async () => {
    const retry = (_, next) => next().catch(() => next());
    const it = prompt({ use: retry, execute: () => Promise.reject(new Error("down")) });
    await expect((await clientOf({ prompts: { it } })).getPrompt("it")).rejects.toThrow(
      'The middleware "retry" called next() twice for the prompt "it".',
    );
  });

  test("does not count the next() of another call", async () => {
    const client = await clientOf({ tools: { it: tool({ use: (_, next) => next(), execute: () => "ran" }) } });
    await client.call("it");
    expect((await client.call("it")).text).toBe("ran");
  });
});
