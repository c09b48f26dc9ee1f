import { describe, expect, test } from "vitest";
import { decodeState } from "../../src/mcp/modern/request-state.ts";
import { eventually } from "../support/process.ts";
import { accept, connect, everyWire, MODERN, textOf, transports } from "../support/wire.ts";

describe.each(everyWire)("$version over $transport", (options) => {
  test("asks again after an answer that does not fit, and runs the code before a question once", async () => {
    const wire = await connect(options);
    const messages = [];
    const answers = [{ dish: "x" }, { dish: "soup", unasked: true }, {}];
    wire.onQuestion = ({ params }) => (messages.push(params.message), accept(answers.shift()));
    expect(textOf(await wire.converse("order"))).toBe("1 soup");
    expect(messages).toEqual([
      "Which dish?",
      expect.stringMatching(/did not fit:\n- dish: got "x"/),
      "How many of soup?",
    ]);
    expect(textOf(await wire.call("events"))).toBe("before,after");
  });

  test("a question that is declined, or never answered rightly, fails the call", async () => {
    const wire = await connect(options);
    wire.onQuestion = () => ({ action: "decline" });
    expect((await wire.converse("order")).result).toMatchObject({
      isError: true,
      content: [{ text: "The user declined the question: Which dish?" }],
    });
    wire.onQuestion = () => accept({ dish: 5 });
    expect(textOf(await wire.converse("order"))).toMatch(/did not fit the form:\n- dish: got 5/);
    expect(textOf(await wire.call("events"))).toBe("before,before");
  });

  test("a client is never asked for what it did not declare", async () => {
    const wire = await connect({ ...options, capabilities: { elicitation: { url: {} } } });
    expect(textOf(await wire.call("order"))).toBe(
      "This client cannot ask the user, and an answer is needed: Which dish?",
    );
    const { result, error } = await wire.call("muse");
    expect(result ?? error).toMatchObject(
      options.version === MODERN
        ? { code: -32021, data: { requiredCapabilities: { sampling: {} } } }
        : { isError: true },
    );
    expect(wire.inbox).toEqual([]);
  });
});

describe.each(transports)("parked calls over %s", (transport) => {
  const options = { transport, version: MODERN };
  const dish = { dish: accept({ dish: "soup" }) };
  const retry = (wire, name, { result }, inputResponses, args = {}) =>
    wire.call(name, args, { requestState: result.requestState, inputResponses });
  const asked = ({ result }) => Object.keys(result.inputRequests);

  test("questions asked together travel in one round, and those left unanswered are asked again", async () => {
    const wire = await connect(options);
    const first = await wire.call("survey");
    expect(asked(first)).toEqual(["who", "sample-1", "roots-2"]);
    const second = await retry(wire, "survey", first, {
      who: accept({ name: "Ada" }),
      "roots-2": { roots: [{ uri: "file:///a" }] },
    });
    expect(asked(second)).toEqual(["sample-1"]);
    const sample = { role: "assistant", model: "m", content: { type: "text", text: "Hi" } };
    expect(textOf(await retry(wire, "survey", second, { "sample-1": sample }))).toBe("Hi Ada in file:///a");
  });

  test.each(["order", "order_again"])("%s ignores answers that nobody asked for", async (name) => {
    const wire = await connect(options);
    const everything = { ...dish, count: accept({ count: 99 }) };
    const first = await wire.call(name, {}, { inputResponses: everything });
    expect(asked(first)).toEqual(["dish"]);
    expect(asked(await retry(wire, name, first, everything))).toEqual(["count"]);
  });

  test("state that is altered or moved to another call is refused, and the call stays parked", async () => {
    const wire = await connect(options);
    const first = await wire.call("order", { table: 1 });
    const altered = { result: { requestState: `A${first.result.requestState.slice(1)}` } };
    expect((await retry(wire, "order", altered, dish, { table: 1 })).error.message).toMatch(/altered/);
    expect((await retry(wire, "order", first, dish, { table: 2 })).error.message).toMatch(/another call/);
    expect((await retry(wire, "order_again", first, dish, { table: 1 })).error.message).toMatch(/another call/);
    expect(asked(await retry(wire, "order", first, dish, { table: 1 }))).toEqual(["count"]);
    // The state is used up now.
    expect(textOf(await retry(wire, "order", first, dish, { table: 1 }))).toMatch(/not run again/);
    expect(textOf(await wire.call("events"))).toBe("before");
  });

  test("another process runs an idempotent tool again with all earlier answers, and any other tool not at all", async () => {
    const [one, other] = await Promise.all([connect(options), connect(options)]);
    const lost = await retry(other, "order", await one.call("order"), dish);
    expect(lost.result.isError).toBe(true);
    expect(textOf(lost)).toMatch(/not waiting in this server process.*neither read-only nor idempotent/);
    expect(textOf(await other.call("events"))).toBe("");

    const second = await retry(other, "order_again", await one.call("order_again"), {
      ...dish,
      count: accept({ count: 99 }),
    });
    expect(asked(second)).toEqual(["count"]);
    expect(textOf(await retry(one, "order_again", second, { count: accept({ count: 2 }) }))).toBe("2 soup");
  });

  test("a question expires", async () => {
    const wire = await connect({ ...options, limits: { questionTtl: 1500, openQuestions: 1 } });
    const first = await wire.call("order_again");
    // The one place is free again only once the first question has expired.
    await eventually(async () => expect((await wire.call("order")).result.resultType).toBe("input_required"));
    // The state is stamped when the call is parked, a moment after the question's own timer starts.
    await eventually(() => expect(Date.now()).toBeGreaterThan(decodeState(first.result.requestState).expires));
    expect(textOf(await retry(wire, "order_again", first, dish))).toMatch(/question expired/);
  });
});

test.each(transports)("a 2025 client's error, or its silence, ends a question over %s", async (transport) => {
  const wire = await connect({ transport, version: "2025-06-18", limits: { questionTtl: 1500 } });
  expect(textOf(await wire.call("order"))).toMatch(/question expired/);
  expect(wire.inbox.map(({ method }) => method)).toEqual(["elicitation/create", "notifications/cancelled"]);
  wire.onQuestion = () => Promise.reject(new Error("no window"));
  expect(textOf(await wire.call("order"))).toBe("The client could not answer: no window");
});
