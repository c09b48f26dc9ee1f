import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { defineApp, image, tool, ToolError, z } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";
import { eventually } from "../support/process.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";

const untilAborted = (signal) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
const states = ({ steps }) => steps.map(({ name, state }) => `${name} ${state}`);

describe.each(storeKinds)("on %s", (kind) => {
  const open = async (execute, { app, limits, user, ...fields }: any = {}) =>
    clientOf({
      store: await emptyStore(kind),
      app,
      limits,
      user,
      tools: { it: tool({ task: true, execute, ...fields }) },
    });
  const call = async (execute, script = {}, fields = {}) => (await open(execute, fields)).call("it", {}, script);
  const start = async (execute, fields = {}) => (await open(execute, fields)).start("it");

  test("a finished step is not run again, and what a replay repeats is not reported again", async () => {
    const [ran, runs] = [[], []];
    const result = await call(
      async (_, { step, progress, render, input, sleep, log }) => {
        render("before");
        log.info("begun");
        await step("a", () => (ran.push("a"), render(["in a", image("AAAA", "image/png")])), { label: "Doing a" });
        progress({ percent: 50 });
        const { name } = await input("who", "Who?", { name: z.string() });
        progress({ percent: 70 });
        await sleep("nap", "3d");
        return step("b", () => (ran.push("b"), `Hello, ${name}`));
      },
      { answers: { who: { name: "Ada" } }, crashAfter: "a" },
      { use: (call, next) => (runs.push(call.resumed), next()) },
    );
    expect([result.text, ran, runs]).toEqual(["before\nin a\nHello, Ada", ["a", "b"], [false, true, true, true]]);
    expect(result.content.map(({ type }) => type)).toEqual(["text", "text", "image", "text"]);
    expect(result.progress).toEqual([
      { message: "before" },
      { message: "Doing a" },
      { message: "in a" },
      { percent: 50 },
      { percent: 70 },
    ]);
    expect([result.logs.length, result.questions.length]).toEqual([1, 1]);
  });

  test("a step is tried three times under one idempotency key, and its last error can be caught", async () => {
    const tries = [];
    const task = await start(async (_, { step, render, sleep }) => {
      const failing = ({ attempt, idempotencyKey }) => {
        tries.push([attempt, idempotencyKey]);
        render(`try ${attempt}`);
        throw Object.assign(new RangeError(`no ${attempt}\0`), { code: "E_NO" });
      };
      const error = await step("flaky", failing).catch((thrown) => thrown);
      await sleep("again", "1s");
      return `${error.name} ${error.code} ${error.message}`;
    });
    const ended = await task.skip("1s");
    expect(tries).toEqual([1, 2, 3].map((attempt) => [attempt, tries[0][1]]));
    expect(tries[0][1]).toMatch(/^[\w-]{43}$/);
    expect(ended.result.text).toBe("try 3\nRangeError E_NO no 3\0");
    expect(states(ended)).toEqual(["flaky failed", "flaky failed", "flaky failed", "again done"]);
  });

  test("retries back off, and their number is the task's or the step's", async () => {
    const times = { a: [], b: [] };
    const failing = (name) => () => (times[name].push(Date.now()), Promise.reject(new Error(name)));
    const execute = async (_, { step }) => {
      await step("a", failing("a")).catch(() => {});
      await step("b", failing("b"), { retries: 0 });
    };
    const ended = await (await start(execute, { task: { retries: 3 }, limits: { taskRetryDelay: 50 } })).settled();
    expect([ended.status, ended.statusMessage, times.a.length, times.b.length]).toEqual(["completed", "b", 4, 1]);
    for (const [index, least] of [50, 100, 200].entries())
      expect(times.a[index + 1] - times.a[index]).toBeGreaterThanOrEqual(least);
  });

  test("a ToolError is not retried, and ends the task with a failed result", async () => {
    let tries = 0;
    const task = await start((_, { step }) =>
      step("a", () => (tries++, Promise.reject(new ToolError("No such order.")))),
    );
    expect(await task.settled()).toMatchObject({
      status: "completed",
      result: { isError: true, text: "No such order." },
    });
    expect(tries).toBe(1);
  });

  test("no catch or finally sees a suspension, a retry or a cancel", async () => {
    const seen = [];
    const task = await start(async (_, { step, sleep, input }) => {
      try {
        await step("a", ({ attempt }) => (attempt === 1 ? Promise.reject(new Error("once")) : undefined));
        await sleep("b", "1h");
        await input("c", "?", { ok: z.boolean() });
      } catch {
        seen.push("catch");
      } finally {
        seen.push("finally");
      }
    });
    expect((await task.skip("1h")).status).toBe("input_required");
    expect([(await task.cancel()).status, seen]).toEqual(["cancelled", []]);
  });

  test("a value comes back as it was given", async () => {
    const value = { zebra: 1, a: ["\0", "\ud800", null], "\0": { "": 1e300 } };
    const result = await call(
      async (_, { step }) => JSON.stringify([await step("\0 \ud800", () => value), typeof (await step("b", () => {}))]),
      { crashAfter: "b" },
    );
    expect(result.text).toBe(JSON.stringify([value, "undefined"]));
  });

  test("steps run in parallel, and those that are running finish before the task waits or retries", async () => {
    const ran: string[] = [];
    const task = await start(async (_, { step, input, sleep }) => {
      const slow = (name) =>
        step(
          name,
          async () => (
            ran.push(`${name}<`),
            await eventually(() => expect(ran).toContain("b<")),
            await delay(30),
            ran.push(">")
          ),
        );
      const flaky = step("c", ({ attempt }) => (attempt === 1 ? Promise.reject(new Error("once")) : "c"));
      const questions = ["x", "y"].map((key) => input(key, key, { n: z.number() }));
      return (await Promise.all([slow("a"), slow("b"), sleep("nap", "1d"), flaky, ...questions])).slice(3);
    });
    expect((await task.settled()).questions.map(({ key }) => key).toSorted()).toEqual(["x", "y"]);
    expect(ran.toSorted()).toEqual([">", ">", "a<", "b<"]);
    expect((await task.answer("y", { n: 2 })).questions.map(({ key }) => key)).toEqual(["x"]);
    expect(await task.answer("x", { n: 1 })).toMatchObject({
      status: "working",
      statusMessage: expect.stringMatching(/^Waiting until/),
    });
    expect((await task.skip("1d")).result.structuredContent).toEqual(["c", { n: 1 }, { n: 2 }]);
    expect(ran).toHaveLength(4);
  });

  test("a short sleep that begins beside an open question still ends on time", async () => {
    const ran = [];
    await start(async (_, { step, input, sleep }) => {
      const timed = async () => {
        for (const name of ["a", "b"]) await sleep(name, 20);
        await step("after", () => void ran.push("after"));
      };
      const asking = async () => (await step("s", () => {}), await delay(5), input("q", "?", { ok: z.boolean() }));
      await Promise.all([timed(), asking()]);
    });
    await eventually(() => expect(ran).toEqual(["after"]));
  });

  test("a race of steps has the same winner on each replay", async () => {
    const winners = [];
    const result = await call(async (_, { step, sleep }) => {
      const slow = step("slow", () => eventually(() => expect(winners).toHaveLength(1)).then(() => "slow"));
      const chain = step("one", () => {}).then(() => step("two", () => "quick"));
      winners.push(await Promise.race([slow, chain]));
      await sleep("nap", "1h");
      return slow;
    });
    expect([result.text, winners]).toEqual(["slow", ["quick", "quick"]]);
  });

  test.each(["answer", "time"])("a race of a question and a sleep stays won by the %s", async (first) => {
    const winners = new Set();
    const task = await start(async (_, { input, sleep }) => {
      const racers = [
        input("q", `Reworded ${Math.random()}`, {}).then(() => "answer"),
        sleep("deadline", "1h").then(() => "time"),
      ];
      winners.add(await Promise.race(first === "time" ? racers : racers.toReversed()));
      await sleep("later", "1d");
    });
    const moves = [() => task.answer("q", {}), () => task.skip("1h")];
    for (const move of first === "answer" ? moves : moves.toReversed()) await move();
    expect([(await task.skip("1d")).status, [...winners]]).toEqual(["completed", [first]]);
  });

  test("a sleep is a deadline for a step that hangs, on each replay, and the step does not keep its slot", async () => {
    const winners = [];
    const execute = async (_, { step, sleep }) => {
      winners.push(
        await Promise.race([step("hang", () => new Promise(() => {})), sleep("deadline", 20).then(() => "late")]),
      );
      return step("after", () => "went on");
    };
    const client = await open(execute, { limits: { taskConcurrency: 1 } });
    expect((await client.call("it", {}, { crashAfter: "after" })).text).toBe("went on");
    expect((await client.call("it")).text).toBe("went on");
    expect(winners).toEqual(["late", "late", "late"]);
  });

  test("a retry and an answer do not wait for a step in another branch", async () => {
    const seen = [];
    const client = await open(async (_, { step, input }) => {
      const flaky = step("flaky", ({ attempt }) => (attempt === 1 ? Promise.reject(new Error("once")) : "retried"));
      const slow = step("slow", () => eventually(() => expect(seen).toHaveLength(2)).then(() => {}));
      const asked = input("q", "?", {}).then(() => "answered");
      await Promise.all([slow, ...[flaky, asked].map(async (branch) => seen.push(await branch))]);
      return "done";
    });
    expect((await client.call("it", {}, { answers: { q: {} } })).text).toBe("done");
  });

  test("a try that outlasts its timeout is told, and is retried", async () => {
    const signals = [];
    const hanging = ({ signal }) => (signals.push(signal), new Promise(() => {}));
    const result = await call((_, { step }) =>
      step("a", hanging, { timeout: 10, retries: 1 }).catch(({ name, message }) => `${name}: ${message}`),
    );
    expect(result.text).toBe('TimeoutError: The step "a" timed out after 10 ms.');
    expect(signals.map(({ reason }) => reason.name)).toEqual(["TimeoutError", "TimeoutError"]);
  });

  test("past the limit on steps a task can undo its work, and fails even if it swallows the error", async () => {
    const ran = [];
    const execute = async (_, { step, sleep }) => {
      const sent = await Promise.allSettled([1, 2, 3, 4, 5, 6].map((n) => step(`send ${n}`, () => ran.push(n))));
      await sleep("replay", "1h");
      await step("undo", () => ran.push(`undo ${sent.filter(({ reason }: any) => reason).length}`));
      return "done";
    };
    const ended = await (await start(execute, { limits: { taskSteps: 4 } })).skip("1h");
    expect(ended).toMatchObject({ status: "failed", statusMessage: expect.stringContaining("can have 4 steps") });
    expect(ran.map(String).toSorted()).toEqual(["1", "2", "3", "4", "undo 2"]);
  });

  test("a loop that catches every error is stopped at twice the limit", async () => {
    const execute = async (_, { step }) => {
      for (let n = 0; ; n++) await step(`item ${n}`, () => n).catch(() => {});
    };
    const ended = await (await start(execute, { limits: { taskSteps: 3 } })).settled();
    expect([ended.status, ended.steps.length]).toEqual(["failed", 6]);
  });

  test("a polling task is replayed no more often for more rounds", async () => {
    let runs = 0;
    const result = await call(async (_, { step, sleep }) => {
      runs++;
      for (let round = 0; round < 20; round++)
        await step(`poll ${round}`, () => {}).then(() => sleep(`nap ${round}`, "1m"));
      return "done";
    });
    expect([result.text, runs]).toEqual(["done", 5]);
  });

  test("a task that waits in memory takes no slot, and is checked when it goes on", async () => {
    const user = { id: "ada", admin: true };
    const execute = async (_, { sleep }) => {
      for (const day of [1, 2, 3, 4, 5, 6]) await sleep(`day ${day}`, "1d");
    };
    const client = await open(execute, {
      app: defineApp({ loadUser: () => ({ ...user }) }),
      user,
      allow: ({ admin }) => admin,
      limits: { taskConcurrency: 1 },
    });
    const task = await client.start("it");
    await task.skip("4d");
    expect((await (await client.start("it")).settled()).status).toBe("working");
    expect(states(await task.skip("1d")).at(-1)).toBe("day 6 waiting");
    user.admin = false;
    expect((await task.skip("1d")).result.text).toContain("may no longer use it");
  });

  test("a step's retry goes ahead of new tasks", async () => {
    const ran = [];
    let isQueued = false;
    const work = async (name, attempt) => {
      ran.push(name);
      await eventually(() => expect(isQueued).toBe(true));
      if (name === "flaky" && attempt === 1) throw new Error("once");
      await delay(10);
    };
    const client = await open(({ name }, { step }) => step("a", ({ attempt }) => work(name, attempt)), {
      args: { name: z.string() },
      limits: { taskConcurrency: 1, taskRetryDelay: 5 },
    });
    const tasks = [];
    for (const name of ["flaky", "a", "b", "c"]) tasks.push(await client.start("it", { name }));
    isQueued = true;
    for (const task of tasks) await task.settled();
    expect(ran.lastIndexOf("flaky")).toBeLessThan(ran.indexOf("b"));
  });

  test("a race's loser does not hold up middleware, whose own waits still count", async () => {
    const execute = (_, { input, sleep }) => Promise.race([input("q", "?", {}), sleep("deadline", "1h")]);
    const use = async ({ ctx }, next) => (await Promise.all([ctx.sleep("own", "2h"), next()]), delay(20, "through"));
    const task = await start(execute, { use });
    expect((await task.skip("1h")).result).toBeUndefined();
    expect((await task.skip("1h")).result?.text).toBe("through");
  });

  test("a question that the code no longer asks is withdrawn, and is put anew if it comes back", async () => {
    let keys = ["a", "b", "c"];
    const task = await start((_, { input }) => Promise.all(keys.map((key) => input(key, key, { n: z.int() }))));
    await task.settled();
    keys = ["a", "b"];
    const without = await task.answer("a", { n: 1 });
    expect([without.statusMessage, states(without).toSorted()]).toEqual(["b", ["a done", "b waiting", "c withdrawn"]]);
    keys = ["a", "b", "c"];
    expect(states(await task.answer("b", { n: 2 })).at(-1)).toBe("c~2 waiting");
    expect((await task.answer("c", { n: 3 })).result.structuredContent).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  test("a wrong answer is refused, one that fails a refinement is asked for again, and a key can be reused", async () => {
    const form = {
      code: z
        .string()
        .regex(/^\d+$/)
        .refine((code) => code !== "0", "Not zero"),
    };
    const task = await start(async (_, { input }) => [
      await input("code", "Code?", form, { context: { for: "door" } }),
      await input("code", "Again?", form),
    ]);
    expect((await task.settled()).questions[0].message).toBe('Code?\n\n{\n  "for": "door"\n}');
    for (const wrong of [{}, { code: 5 }, { code: "x" }])
      await expect(task.answer("code", wrong)).rejects.toThrow(/still waiting:\n.*code/);
    await expect(task.answer("other", {})).rejects.toThrow('It waits for: "code"');
    await expect(task.consent("code")).rejects.toThrow("asks for input");
    expect((await task.answer("code", { code: "0" })).questions[0].message).toMatch(/did not fit:\n.*Not zero/);
    expect((await task.answer("code", { code: "1", stray: true })).questions[0].message).toBe("Again?");
    expect((await task.answer("code", { code: "2" })).result.structuredContent).toEqual([{ code: "1" }, { code: "2" }]);
  });

  test("questions with one key in parallel branches each get their own answer", async () => {
    const pay = async ({ step, input, sample }, who, wait) => {
      await step(who, () => delay(wait));
      const [{ amount }, { text }] = await Promise.all([input("amount", who, { amount: z.int() }), sample(who)]);
      return `${who} ${amount} ${text}`;
    };
    const script = {
      answers: { amount: ({ message }) => ({ amount: message.length }) },
      sample: ({ messages }) => messages[0].content.text,
    };
    const result = await call((_, ctx) => Promise.all([pay(ctx, "alice", 60), pay(ctx, "bob", 0)]), script);
    expect([result.structuredContent, result.questions.length]).toEqual([["alice 5 alice", "bob 3 bob"], 2]);
  });

  test("an answer that was accepted stands, also once its refinement or its wording has changed", async () => {
    const taken = new Set();
    const task = await start(async (_, { input, step, sleep }) => {
      const { name } = await input("name", `Name? ${Math.random()}`, {
        name: z.string().refine((given) => !taken.has(given)),
      });
      await step("create", () => void taken.add(name));
      await sleep("nap", "1h");
      return name;
    });
    await task.answer("name", { name: "a" });
    expect((await task.skip("1h")).result.text).toBe("a");
  });

  test("a question expires, by the clock or by skipped time", async () => {
    const ask =
      (timeout) =>
      (_, { input }) =>
        input("q", "?", { ok: z.boolean() }, { timeout }).catch(({ reason }) => reason);
    const quick = await start(ask(50));
    await eventually(async () => expect((await quick.settled()).result?.text).toBe("expired"));
    const slow = await start(ask(undefined));
    expect([(await slow.skip("15d")).status, (await slow.skip("14 days")).status]).toEqual([
      "input_required",
      "input_required",
    ]);
    expect(states(await slow.skip("1d"))).toEqual(["q expired"]);
  });

  test("skipped time is spent on one sleep after another", async () => {
    const task = await start(async (_, { sleep }) => {
      for (const day of [1, 2, 3]) await sleep(`day ${day}`, "1d");
    });
    expect(states(await task.skip("60h"))).toEqual(["day 1 done", "day 2 done", "day 3 waiting"]);
    expect((await task.skip("12h")).status).toBe("completed");
  });

  test("consent waits, can be refused or remembered, and a grant that has let a task pass is not needed again", async () => {
    const client = await open(
      async (_, { consent, sleep }) => (await consent("go", "Go?"), await sleep("nap", "1h"), "gone"),
    );
    const refused = await (await client.start("it")).consent("go", false);
    expect([refused.result.text, states(refused)]).toEqual(["The user did not allow this: Go?", ["go declined"]]);
    expect((await client.call("it")).text).toMatch(/needs the user's consent: Go\?\n.*\ntoolwright consent approve/);

    expect((await client.call("it", {}, { consent: "remember" })).text).toBe("gone");
    const task = await client.start("it");
    expect(states(await task.settled())).toEqual(["go done", "nap waiting"]);
    await client.consent.revoke("it");
    expect((await task.skip("1h")).result.text).toBe("gone");
    expect((await (await client.start("it")).settled()).status).toBe("input_required");
  });

  test("a yes does not count for a question that has changed meanwhile, but stands once it has been read", async () => {
    let count = 3;
    const task = await start(
      async (_, { consent, sleep }) => (await consent("go", `Delete ${count}?`), await sleep("nap", "1h"), "deleted"),
    );
    await task.settled();
    count = 500;
    expect((await task.consent("go")).statusMessage).toBe("Delete 500?");
    await task.consent("go");
    count = 0;
    expect((await task.skip("1h")).result.text).toBe("deleted");
  });

  test("a cancel fires the signals, and no later step runs", async () => {
    const seen: string[] = [];
    const task = await start(async (_, { step, signal }) => {
      signal.addEventListener("abort", () => seen.push("task"));
      await step("a", (own) => (seen.push("begun"), untilAborted(own.signal).catch(() => void seen.push("step"))));
      await step("b", () => void seen.push("later"));
    });
    await eventually(() => expect(seen).toEqual(["begun"]));
    expect(states(await task.cancel())).toEqual(["a interrupted"]);
    await eventually(() => expect(seen.toSorted()).toEqual(["begun", "step", "task"]));
  });

  test("a task is its user's alone, who is loaded and checked again each time that it goes on", async () => {
    const users = { ada: { id: "ada", admin: true, token: "secret" } };
    const outages = [];
    const app = defineApp({ loadUser: (id) => (outages.length > 0 ? Promise.reject(outages.pop()) : users[id]) });
    const client = await open(async (_, { sleep, user }) => (await sleep("nap", "1d"), user), {
      app,
      user: users.ada,
      allow: (user) => user.admin,
    });
    const [kept, demoted, removed] = [await client.start("it"), await client.start("it"), await client.start("it")];
    for (const task of [kept, demoted, removed]) await task.settled();
    for (const other of [{ id: "bob" }, null])
      await expect(client.as(other).task(kept.id)).rejects.toThrow("There is no task");

    users.ada = { ...users.ada, token: "new" };
    outages.push(new Error("down"));
    expect((await kept.skip("1d")).result.structuredContent).toEqual(users.ada);
    expect(outages).toEqual([]);
    users.ada.admin = false;
    expect((await demoted.skip("1d")).result).toMatchObject({
      isError: true,
      text: expect.stringContaining("may no longer use it"),
    });
    delete users.ada;
    expect((await removed.skip("1d")).result.text).toContain("no longer exists");
  });

  test("without loadUser, a task's user is an id", async () => {
    const fields = { user: { id: 7, admin: true }, allow: (user) => user.admin };
    expect((await call((_, { user }) => user, {}, fields)).structuredContent).toEqual({ id: 7 });
  });
});

describe("whatever the store", () => {
  const task = (execute, script = {}, fields = {}) => callOnce({ task: true, execute, ...fields }, {}, script);

  test.each([
    [async ({ step }) => (await step("a", () => 1), step("a", () => 2)), /Two steps of this task are named "a"/],
    [
      ({ step }) => step("a", () => ({ rows: [{ seen: new Date() }] })),
      /"a" returned an instance of Date at rows\[0\].seen, which JSON/,
    ],
    [({ step }) => step("a", () => [Number.NaN]), /returned NaN at \[0\]/],
    [
      ({ step }) => step("a", () => Object.defineProperty({}, "x", { enumerable: true, get: () => JSON.parse("{") })),
      /what cannot be stored/,
    ],
    [() => image("AAAA", "image/png", { _meta: { n: Number.NaN } }), /NaN at _meta.n/],
    [({ step }) => step("a", () => 1n), /returned a bigint,/],
    [({ step }) => step("a", () => ((value: any) => (value.self = value))({})), /returned a cycle,/],
    [({ step }) => step("a", () => "x".repeat(5 * 2 ** 20)), /over the limit of 4194304/],
    [
      ({ step, sleep }) => step("a", async () => (await delay(1), sleep("b", 1))),
      /The sleep "b" is inside the step "a"/,
    ],
    [({ step }) => step("a", () => 1, { lable: "" }), /no field "lable". Did you mean "label"/],
    [({ step }) => step(() => 1), /takes a name of 1 to 200 characters first/],
    [({ sleep }) => sleep("a", "soon"), /must be milliseconds, or a number and a unit/],
  ])("a mistake is named: %#", async (execute: any, message) => {
    expect(await task((_, ctx) => execute(ctx))).toMatchObject({ isError: true, text: expect.stringMatching(message) });
  });

  test("arguments are the same on each replay, with their defaults and transforms", async () => {
    const seen = [];
    const args = {
      id: z.number().default(Math.random),
      at: z.string().transform((text) => new Date(text)),
      list: z.array(z.int()),
    };
    const execute = async (given, { sleep }) => (
      seen.push(structuredClone(given)),
      given.list.push(2),
      sleep("nap", "1h")
    );
    const result = await callOnce(
      { task: true, readOnly: true, args, execute },
      { at: "2020-01-01", list: ["1"], stray: 1 },
    );
    expect(seen).toEqual([0, 1].map(() => ({ id: seen[0].id, at: new Date("2020-01-01"), list: [1] })));
    expect(result.text).toContain('ignored "stray"');
  });

  test("prepare runs once and may ask; a task can sample, and its output is checked", async () => {
    let prepares = 0;
    const prepare = (_, { input }) => (prepares++, input("who", "Who?", { name: z.string() }));
    const execute = async (_, { prepared, sample, roots }) => ({
      said: `${prepared.name} ${(await sample("?")).text} ${(await roots())[0].uri}`,
    });
    const script = { answers: { who: { name: "Ada" } }, sample: "hi", roots: [{ uri: "file:///a" }] };
    const result = await task(execute, script, { task: { prepare }, output: { said: z.string() } });
    expect([result.structuredContent, prepares]).toEqual([{ said: "Ada hi file:///a" }, 1]);
    expect((await task(() => ({ said: 1 }), {}, { output: { said: z.string() } })).text).toContain(
      "does not match its output schema",
    );
  });

  test("long text is cut for its reader, and data never is", async () => {
    const long = "line\n".repeat(3000);
    const client = await clientOf({
      tools: { it: tool({ task: true, execute: (_, { render }) => (render(long), { long }) }) },
    });
    const { content, structuredContent } = await client.call("it");
    expect(structuredContent).toEqual({ long });
    const rest: any = await client.readResource((content.at(-1) as any).uri);
    const whole = (content[0] as any).text + rest.contents[0].text;
    expect(whole.startsWith(long)).toBe(true);
    expect(whole.endsWith(JSON.stringify({ long }))).toBe(true);
  });

  test("only its own time-out applies to a task, and a step that hangs is told", async () => {
    expect((await task((_, { step }) => step("a", () => delay(60, "done")), { limits: { timeout: 10 } })).text).toBe(
      "done",
    );
    let reason;
    const hanging = (_, { step }) =>
      step("a", ({ signal }) => untilAborted(signal).catch((error) => void (reason = error)));
    expect((await task(hanging, {}, { timeout: 1500 })).text).toContain("timed out after 1.5 s");
    expect(reason.name).toBe("AbortError");
  });

  test("a loadUser that hangs defers the task, and its first run is still its first", async () => {
    const loads = [new Promise(() => {})];
    const app = defineApp({
      loadUser: (id): any => loads.shift() ?? { id },
      use: (call) => `resumed: ${call.resumed}`,
    });
    const client = await clientOf({
      app,
      tools: { it: tool({ task: true, timeout: 60_000, execute() {} }) },
      user: { id: 1 },
      limits: { timeout: 50 },
    });
    expect((await client.call("it")).text).toBe("resumed: false");
  });

  test("steps that nothing awaits still run to their end", async () => {
    const ran = [];
    const execute = (_, { step }) => {
      const work = ({ attempt }) => (attempt === 1 ? Promise.reject(new Error("once")) : void ran.push("a"));
      void step("a", work).then(() => step("b", () => void ran.push("b")));
      return "done";
    };
    expect([(await task(execute)).text, ran]).toEqual(["done", ["a", "b"]]);
  });

  test("a consent whose words never stay the same is a mistake, and so is a crash after no step", async () => {
    const restless = (_, { consent }) => consent("go", "Go?", { context: Math.random() });
    expect(
      (
        await (
          await clientOf({ tools: { it: tool({ task: true, execute: restless }) } })
        )
          .start("it")
          .then(async (started) => {
            for (const _ of [1, 2]) await started.consent("go");
            return started.consent("go");
          })
      ).result.text,
    ).toContain("has other words each time");
    await expect(task((_, { step }) => step("find", () => 1), { crashAfter: "fnd" })).rejects.toThrow(
      'Did you mean "find"',
    );
  });

  test("a server that closes just after a task's question logs no error", async () => {
    const logged = [];
    const client = await clientOf({
      store: await emptyStore("sqlite"),
      tools: { it: tool({ task: true, execute: (_, { input }) => input("q", "?", {}) }) },
      log: (_level, message) => logged.push(message),
    });
    for (let round = 0; round < 3; round++) await client.call("it", {}, { answers: { q: {} } });
    await client.close();
    // This outlasts the delays after which a question would be announced to other processes.
    await delay(150);
    expect(logged).toEqual([]);
  });

  test("services that cannot open fail the call, and no task is made", async () => {
    const app = defineApp({ services: () => Promise.reject(new Error("no database")) });
    const client = await clientOf({ app, tools: { it: tool({ task: true, execute() {} }) } });
    await expect(client.start("it")).rejects.toThrow("No task was started: no database");
  });

  test("past the limit of its queue, a task is refused", async () => {
    const execute = (_, { step }) => step("a", ({ signal }) => untilAborted(signal));
    const client = await clientOf({
      tools: { it: tool({ task: true, execute }) },
      limits: { queuedTasks: 2, taskConcurrency: 1 },
    });
    const started = await Promise.allSettled([1, 2, 3, 4].map(() => client.start("it")));
    expect(started.map((start) => start.status)).toEqual(["fulfilled", "fulfilled", "rejected", "rejected"]);
    expect((started[3] as any).reason.message).toContain("Too many tasks");
  });

  test("in a plain call, a step has its timeout too", async () => {
    const execute = (_, { step }) => step("a", ({ signal }) => untilAborted(signal), { timeout: "10ms" });
    expect((await callOnce({ execute })).text).toContain('The step "a" timed out after 10 ms.');
  });

  test("a wait in memory does not count against the tool's time-out", async () => {
    const execute = async (_, { sleep }) => {
      for (const day of [1, 2, 3, 4, 5]) await sleep(`day ${day}`, "1d");
      return "done";
    };
    const client = await clientOf({ tools: { it: tool({ task: true, timeout: 2000, execute }) } });
    const started = await client.start("it");
    await started.skip("4d");
    await delay(2100);
    expect((await started.skip("1d")).result.text).toBe("done");
  });

  test("a task can have more than a thousand steps", async () => {
    const execute = async (_, { step }) =>
      (await Promise.all(Array.from({ length: 1100 }, (_item, n) => step(`item ${n}`, () => n)))).at(-1);
    expect((await task(execute)).text).toBe("1099");
  });

  test("in a plain call, a step and a sleep are plain", async () => {
    let tries = 0;
    const result = await callOnce({
      async execute(_, { step, sleep, taskId }) {
        await sleep("a", "1ms");
        await step("a", () => (tries++, Promise.reject(new Error("no"))), { label: "Trying" }).catch(() => {});
        return `${taskId} ${await step("a", ({ idempotencyKey }) => idempotencyKey)}`;
      },
    });
    expect([result.text, result.progress, tries]).toEqual([
      expect.stringMatching(/^undefined [\w-]{43}$/),
      [{ message: "Trying" }],
      1,
    ]);
  });

  test("the tools for tasks are listed to those who see a task tool, whatever the profile", async () => {
    const tools = { plain: tool({ execute() {} }), durable: tool({ task: true, auth: true, execute() {} }) };
    const app = defineApp({ profiles: { one: { tools: ["durable"] } } });
    const names = async (options) =>
      (await (await clientOf({ tools, app, ...options })).listTools()).map(({ name }) => name);
    expect(await names({})).toEqual(["plain"]);
    expect(await names({ user: { id: 1 }, profile: "one" })).toEqual([
      "durable",
      "task_status",
      "task_answer",
      "task_cancel",
    ]);
  });

  test.each([{ retries: -1 }, { ttl: "soon" }, { require: true }, "yes"])("task: %j is refused", (given) => {
    expect(() => tool({ task: given as any, execute() {} })).toThrow(/"task"/);
  });
});
