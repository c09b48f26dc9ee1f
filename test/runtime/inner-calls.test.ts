import { readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { defineApp, tool, ToolError, z } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { callOnce, clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { listenFor } from "../support/stores.ts";
import { accept, join, LEGACY, MODERN, textOf } from "../support/wire.ts";

const add = tool({ args: { a: z.number(), b: z.number() }, execute: ({ a, b }) => ({ sum: a + b }) });

/** A tool that calls `name`, and returns that call's result as its own. */
const calling = (name, args = {}, fields = {}) => tool({ ...fields, execute: (_, ctx) => ctx.call(name, args) });

async function wireTo(version, options) {
  const server = await createServer({ store: ":memory:", log() {}, ...options });
  onTestFinished(server.close);
  return join({ url: await listenFor(server.handler) }, { version });
}

describe("ctx.call", () => {
  test("gives the other tool's result, which a tool can return as its own", async () => {
    const read = tool({ execute: async (_, { call }) => (await call("add", { a: 1, b: "2" })).text });
    const client = await clientOf({ tools: { add, read, relay: calling("add", { a: 1, b: 2 }) } });
    expect((await client.call("read")).text).toBe('{"sum":3}');
    expect((await client.call("relay")).structuredContent).toEqual({ sum: 3 });
  });

  test("throws a ToolError for bad arguments and for an unknown tool", async () => {
    const client = await clientOf({ tools: { add, bad: calling("add", { a: 1 }), unknown: calling("sub") } });
    const bad = await client.call("bad");
    expect(bad.error).toBeInstanceOf(ToolError);
    expect(bad.text).toMatch(/^Invalid arguments for add:/);
    expect((await client.call("unknown")).text).toMatch(/^Unknown tool "sub"\./);
  });

  test("withdraws an inner call's question when the outer call ends", async () => {
    let onAsked;
    const asked = new Promise((resolve) => (onAsked = resolve));
    const ask = tool({ execute: (_, { input }) => input("name", "Who?", { name: z.string() }) });
    let inner;
    const outer = tool({
      async execute(_, { call }) {
        inner = call("ask");
        await asked;
      },
    });
    const client = await clientOf({ tools: { ask, outer } });
    await client.call("outer", {}, { answers: { "ask.name": () => new Promise(() => onAsked()) } });
    await expect(inner).rejects.toThrow("The call ended before its question was answered.");
  });

  test("leaves no unhandled rejection when a call that has two inner calls is cancelled", async () => {
    const controller = new AbortController();
    const slow = tool({ execute: (_, { sleep }) => sleep("wait", "1h") });
    const outer = tool({
      async execute(_, { call }) {
        const calls = [call("slow"), call("slow")];
        controller.abort();
        for (const inner of calls) await inner;
      },
    });
    const unhandled = [];
    const note = (reason) => unhandled.push(reason);
    process.on("unhandledRejection", note);
    onTestFinished(() => void process.off("unhandledRejection", note));
    const client = await clientOf({ tools: { slow, outer } });
    expect((await client.call("outer", {}, { signal: controller.signal })).text).toMatch(/was cancelled/);
    await new Promise(setImmediate);
    expect(unhandled).toEqual([]);
  });

  test("reaches only what the caller may use", async () => {
    const secret = tool({ allow: (user) => user.id === "ada", execute: (_, { user }) => `for ${user.id}` });
    const client = await clientOf({ tools: { secret, outer: calling("secret") } });
    expect((await client.as({ id: "ada" }).call("outer")).text).toBe("for ada");
    expect((await client.as({ id: "bob" }).call("outer")).text).toMatch(/^Unknown tool "secret"\./);
  });

  test("is limited and audited under the inner tool's name", async () => {
    const audit = joinPath(folderWith(), "audit.jsonl");
    const inner = tool({ rateLimit: { calls: 1, per: "hour" }, execute: () => "ok" });
    const client = await clientOf({ tools: { inner, outer: calling("inner") }, audit });
    await client.call("outer");
    expect((await client.call("outer")).text).toMatch(/^The rate limit of inner is 1 call/);

    const records = readFileSync(audit, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(records.map(({ name, outcome }) => `${name} ${outcome}`)).toEqual([
      "inner ok",
      "outer ok",
      "inner rate-limited",
      "outer failed",
    ]);
  });

  test("runs the app's middleware for both calls", async () => {
    const seen = [];
    const app = defineApp({ use: ({ name }, next) => (seen.push(name), next()) });
    await (await clientOf({ app, tools: { add, outer: calling("add", { a: 1, b: 2 }) } })).call("outer");
    expect(seen).toEqual(["outer", "add"]);
  });

  test("has a bounded depth", async () => {
    let runs = 0;
    const loop = tool({ execute: (_, { call }) => (runs++, call("loop")) });
    const { text } = await (await clientOf({ tools: { loop } })).call("loop");
    expect(text).toBe("loop was not called, because calls of ctx.call() may nest only 8 deep.");
    expect(runs).toBe(9);
  });

  test("gets long text whole, and passes dates and large integers exactly", async () => {
    const tools = {
      long: tool({ execute: () => "x".repeat(200_000) }),
      next: tool({
        args: { id: z.bigint(), at: z.date() },
        execute: ({ id, at }) => `${id + 1n} ${at.getUTCFullYear()}`,
      }),
      outer: tool({
        async execute(_, { call }) {
          const next = await call("next", { id: 2n ** 63n, at: new Date(0) });
          return `${(await call("long")).text.length} ${next.text}`;
        },
      }),
    };
    expect((await (await clientOf({ tools })).call("outer")).text).toBe("200000 9223372036854775809 1970");
  });

  test("uses the tool's own schema, whatever the client's target", async () => {
    const count = tool({ args: { map: z.record(z.string(), z.number()) }, execute: ({ map }) => `${map.a}` });
    const client = await clientOf({
      tools: { count, outer: calling("count", { map: { a: 7 } }) },
      target: "openai-strict",
    });
    expect((await client.call("outer")).text).toBe("7");
  });

  test("is cancelled with the outer call", async () => {
    const controller = new AbortController();
    let signal;
    const hang = tool({
      execute(_, ctx) {
        ({ signal } = ctx);
        controller.abort();
        return new Promise(() => {});
      },
    });
    const client = await clientOf({ tools: { hang, outer: calling("hang") } });
    await client.call("outer", {}, { signal: controller.signal });
    expect(signal.reason.message).toBe('Tool "hang" was cancelled: the client cancelled it.');
  });

  test("has the inner tool's time-out, and suspends the outer one", async () => {
    const slow = tool({ timeout: "100ms", execute: () => new Promise(() => {}) });
    const client = await clientOf({ tools: { slow, outer: calling("slow", {}, { timeout: "50ms" }) } });
    expect((await client.call("outer")).text).toMatch(/^Tool "slow" timed out/);
  });

  test("waits for a task to its end", async () => {
    const job = tool({ task: true, execute: async (_, { sleep }) => (await sleep("a while", 50), "done") });
    const client = await clientOf({ tools: { job, outer: calling("job") }, limits: { taskWait: 1 } });
    expect((await client.call("outer")).text).toBe("done");
  });

  describe.each([MODERN, LEGACY])("with protocol %s", (version) => {
    test("asks for each inner call's consent under its own name", async () => {
      const paid = [];
      const pay = tool({ consent: true, args: { to: z.string() }, execute: ({ to }) => (paid.push(to), to) });
      const both = tool({
        async execute(_, { call }) {
          const results = await Promise.allSettled([call("pay", { to: "ada" }), call("pay", { to: "bob" })]);
          return results.map(({ status, reason }) => reason?.reason ?? status).join();
        },
      });
      const wire = await wireTo(version, { tools: { pay, both } });
      const asked = [];
      wire.onQuestion = ({ params: { message } }) => (
        asked.push(message),
        accept({ confirm: message.includes("ada") })
      );

      expect(textOf(await wire.converse("both"))).toBe("fulfilled,declined");
      expect(paid).toEqual(["ada"]);
      expect(asked).toEqual(Array(2).fill(expect.stringContaining('Allow the tool "pay" to run?')));
    });

    test("hides an inner tool's crash from a remote caller", async () => {
      const crash = tool({ execute: () => Promise.reject(new Error("password hunter2")) });
      const wire = await wireTo(version, { tools: { crash, outer: calling("crash") } });
      expect(textOf(await wire.call("outer"))).toMatch(/^Tool "crash" failed unexpectedly\./);
    });
  });

  describe("in a task", () => {
    test("is not made again on a replay", async () => {
      let count = 0;
      const next = tool({ execute: () => ++count });
      const job = tool({
        task: true,
        async execute(_, { call, sleep }) {
          const numbers = [(await call("next")).text, (await call("next")).text];
          await sleep("a while", "1h");
          return numbers.join();
        },
      });
      expect((await (await clientOf({ tools: { next, job } })).call("job")).text).toBe("1,2");
      expect(count).toBe(2);
    });

    test("does not ask allow about a user of whom only the id is known", async () => {
      const tools = {
        guarded: tool({ allow: (user) => !user.isSuspended, execute: () => "ran" }),
        job: calling("guarded", {}, { task: true }),
      };
      const client = await clientOf({ tools, user: { id: "bob", isSuspended: true } });
      expect((await client.call("job")).text).toMatch(/Give the app a "loadUser"\.$/);
    });

    test("does not run a tool that needs consent without one", async () => {
      const tools = { pay: tool({ consent: true, execute: () => "paid" }), job: calling("pay", {}, { task: true }) };
      const client = await clientOf({ tools });
      expect((await client.call("job", {}, { consent: true })).text).toMatch(/^pay needs the user's consent/);
      await client.consent.grant("pay");
      expect((await client.call("job")).text).toBe("paid");
    });

    test("refuses another task", async () => {
      const tools = { inner: tool({ task: true, execute() {} }), job: calling("inner", {}, { task: true }) };
      expect((await (await clientOf({ tools })).call("job")).text).toBe(
        "A task cannot call inner, which is a task itself.",
      );
    });
  });
});

describe("ctx.meta", () => {
  const tenant = tool({ execute: (_, { meta }) => `${meta.tenant}` });

  test.each([MODERN, LEGACY])("is the request's _meta with protocol %s, in an inner call too", async (version) => {
    const wire = await wireTo(version, { tools: { tenant, outer: calling("tenant") } });
    expect(textOf(await wire.call("outer", {}, { _meta: { tenant: "acme" } }))).toBe("acme");
  });

  test("is empty if the request has none", async () => {
    expect((await callOnce({ execute: (_, { meta }) => meta })).text).toBe("{}");
  });

  test("is stored with a task, without the keys of the protocol", async () => {
    const meta = { tenant: "acme", progressToken: 1 };
    const { text } = await callOnce({ task: true, execute: (_, ctx) => ctx.meta }, {}, { meta });
    expect(text).toBe('{"tenant":"acme"}');
  });
});
