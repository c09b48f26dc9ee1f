import { RunState } from "@openai/agents";
import { isStepCount, streamText } from "ai";
import { describe, expect, test, vi } from "vitest";
import { ToolError, z } from "../../src/index.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { answered, generate, mockModel, payTool, runner, scriptedAgent, toolsetOf } from "./support.ts";

const PAY = [["pay", { amount: 5 }]];
const REFUSED = /approval has expired, was used already, or is for another call/;

async function setUp(options = {}, fields = {}) {
  const { pay, paid } = payTool(fields);
  return { toolset: await toolsetOf({ tools: { pay }, ...options }), pay, paid };
}

describe("in the AI SDK", () => {
  test("a call that needs consent waits for an approval, and then runs once", async () => {
    const { toolset, paid } = await setUp();
    const asked = await generate(toolset.aiSdk(), [PAY]);
    expect(asked.requests).toHaveLength(1);
    expect(paid).toEqual([]);
    const { outputs } = await generate(toolset.aiSdk(), [], { messages: answered(asked) });
    expect(outputs).toEqual([{ type: "text", value: "Paid 5." }]);
    expect(toolset.audited().map(({ outcome }) => outcome)).toEqual(["confirmed", "ok"]);
  });

  test("streamText asks and runs in the same way", async () => {
    const { toolset, paid } = await setUp();
    const stream = (model, messages) =>
      streamText({ model, messages, tools: toolset.aiSdk(), stopWhen: isStepCount(3) });
    const prompt = [{ role: "user", content: "Go" }];
    const first = stream(mockModel(PAY), prompt);
    const requests = (await first.content).filter(({ type }) => type === "tool-approval-request");
    const history = answered({ messages: [...prompt, ...(await first.responseMessages)], requests });
    await stream(mockModel(), history).consumeStream();
    await stream(mockModel(), history).consumeStream();
    expect(paid).toEqual([["ada", 5]]);
  });

  test("a denied call does not run", async () => {
    const { toolset, paid } = await setUp();
    const messages = answered(await generate(toolset.aiSdk(), [PAY]), false);
    expect((await generate(toolset.aiSdk(), [], { messages })).outputs).toMatchObject([{ type: "execution-denied" }]);
    expect(paid).toEqual([]);
  });

  const runs = {
    generateText: (tools, messages) => generate(tools, [], { messages }),
    streamText: (tools, messages) => streamText({ model: mockModel(), messages, tools }).consumeStream(),
    "generateText with copied tools": ({ pay }, messages) => generate({ pay: { ...pay } }, [], { messages }),
  };
  describe.each(storeKinds)("on %s", (kind) => {
    test.each(Object.keys(runs))("a denial that %s is given is audited, and no approval can follow it", async (run) => {
      const { toolset, paid } = await setUp({ store: await emptyStore(kind) });
      const asked = await generate(toolset.aiSdk(), [PAY]);
      await runs[run](toolset.aiSdk(), answered(asked, false));
      const { outputs } = await generate(toolset.aiSdk(), [], { messages: answered(asked) });
      expect(outputs[0].value).toMatch(REFUSED);
      expect(paid).toEqual([]);
      expect(toolset.audited()[0]).toMatchObject({ event: "consent", name: "pay", outcome: "declined", user: "ada" });
    });

    test("a denial does not count against the same call, if the model makes it again in that run", async () => {
      const { toolset, paid } = await setUp({ store: await emptyStore(kind) });
      const denied = answered(await generate(toolset.aiSdk(), [PAY]), false);
      const messages = answered(await generate(toolset.aiSdk(), [PAY], { messages: denied }));
      await generate(toolset.aiSdk(), [], { messages });
      expect(paid).toEqual([["ada", 5]]);
    });
  });

  test("a denial in another user's run leaves the request open", async () => {
    const { toolset, paid } = await setUp();
    const asked = await generate(toolset.aiSdk(), [PAY]);
    await generate(toolset.as({ id: "bob" }).aiSdk(), [], { messages: answered(asked, false) });
    await generate(toolset.aiSdk(), [], { messages: answered(asked) });
    expect(paid).toEqual([["ada", 5]]);
  });

  test.each(storeKinds)("recordDenials audits a denial once, and no approval can follow it, on %s", async (kind) => {
    const { toolset, paid } = await setUp({ store: await emptyStore(kind) });
    const asked = await generate(toolset.aiSdk(), [[...PAY, ["pay", { amount: 6 }]]]);
    const messages = answered(asked);
    messages.at(-1).content[0].approved = false;
    await toolset.as({ id: "bob" }).recordDenials(messages);
    expect(toolset.audited()).toEqual([]);
    await toolset.recordDenials([...messages, { role: "user", content: "Not the first." }]);
    expect(toolset.audited()).toMatchObject([{ event: "consent", name: "pay", outcome: "declined", user: "ada" }]);
    await toolset.recordDenials(messages);
    expect(toolset.audited()).toHaveLength(1);
    const { outputs } = await generate(toolset.aiSdk(), [], { messages: answered(asked) });
    expect(outputs[0].value).toMatch(REFUSED);
    expect(paid).toEqual([["ada", 6]]);
  });

  test("an old denial does not count against a later call with the same id", async () => {
    const { toolset, paid } = await setUp();
    const denied = answered(await generate(toolset.aiSdk(), [PAY]), false);
    await toolset.recordDenials(denied);
    const messages = answered(await generate(toolset.aiSdk(), [PAY], { messages: denied }));
    await toolset.recordDenials(messages);
    await generate(toolset.aiSdk(), [], { messages });
    expect(paid).toEqual([["ada", 5]]);
  });

  test("recordDenials refuses the messages of useChat", async () => {
    const { toolset } = await setUp();
    await expect(toolset.recordDenials([{ role: "user", parts: [] }] as any)).rejects.toThrow("convertToModelMessages");
  });

  test.each([
    ["needsApproval", () => undefined],
    ["our toolApproval", (toolset) => toolset.aiSdkApproval()],
    ["the app's own toolApproval", () => () => "user-approval"],
  ])("with %s, a replayed history never runs the tool again", async (_, approvalOf) => {
    const ask = vi.fn(() => true);
    const { toolset, paid } = await setUp({ ask });
    const toolApproval = approvalOf(toolset);
    const messages = answered(await generate(toolset.aiSdk(), [PAY], { toolApproval }));
    const resume = () => generate(toolset.aiSdk(), [], { messages, toolApproval });
    await Promise.all([resume(), resume(), resume()]);
    expect((await resume()).outputs).toEqual([{ type: "error-text", value: expect.stringMatching(REFUSED) }]);
    expect(paid).toEqual([["ada", 5]]);
    expect(ask).not.toHaveBeenCalled();
    expect(toolset.audited()).toContainEqual(expect.objectContaining({ event: "consent", outcome: "rejected" }));
  });

  test.each([
    ["arguments", (json) => json.replace('"amount":5', '"amount":500')],
    ["call id", (json) => json.replaceAll("call-0", "call-9")],
    ["tool", (json) => json.replace('"toolName":"pay"', '"toolName":"other"')],
  ])("a history with its %s edited never runs the tool", async (_, edit) => {
    const { pay, paid } = payTool();
    const toolset = await toolsetOf({ tools: { pay, other: payTool({ execute: pay.execute }).pay } });
    const messages = JSON.parse(edit(JSON.stringify(answered(await generate(toolset.aiSdk(), [PAY])))));
    expect((await generate(toolset.aiSdk(), [], { messages })).outputs[0].value).toMatch(REFUSED);
    expect(paid).toEqual([]);
  });

  test("one user's approval does not count for another", async () => {
    const { toolset, paid } = await setUp();
    const messages = answered(await generate(toolset.aiSdk(), [PAY]));
    expect((await generate(toolset.as({ id: "bob" }).aiSdk(), [], { messages })).outputs[0].value).toMatch(REFUSED);
    expect(paid).toEqual([]);
  });

  test.each([
    ["a function that returns nothing", () => undefined],
    ["a function that approves", () => "approved"],
    ["a map that approves", { pay: "approved" }],
    ["a map that does not apply", { pay: "not-applicable" }],
  ])("a toolApproval that is %s never runs the tool", async (_, toolApproval) => {
    const { toolset, paid } = await setUp();
    const { outputs } = await generate(toolset.aiSdk(), [PAY], { toolApproval });
    expect(outputs).toEqual([{ type: "error-text", value: expect.stringContaining("needs the user's consent") }]);
    expect(paid).toEqual([]);
  });

  test("when toolApproval skips the approval, ask is asked instead", async () => {
    const ask = vi.fn(() => false);
    const { toolset, paid } = await setUp({ ask });
    const { outputs } = await generate(toolset.aiSdk(), [PAY], { toolApproval: () => "approved" });
    expect(outputs[0].value).toBe("The user did not allow pay.");
    expect(ask).toHaveBeenCalledOnce();
    expect(paid).toEqual([]);
  });

  test("an approval does not count for a later call with the same id", async () => {
    const { toolset, paid } = await setUp();
    const messages = answered(await generate(toolset.aiSdk(), [PAY]));
    await generate(toolset.aiSdk(), [PAY], { messages, toolApproval: () => undefined });
    expect(paid).toEqual([["ada", 5]]);
  });

  test("our toolApproval gives the question as the reason, with the repaired arguments", async () => {
    const { toolset, paid } = await setUp();
    const toolApproval = toolset.aiSdkApproval();
    const asked = await generate(toolset.aiSdk(), [[["pay", { amount: "5" }]]], { toolApproval });
    expect(asked.requests[0].reason).toBe('Allow the tool "pay" to run?\n\nArguments: {\n  "amount": 5\n}');
    await generate(toolset.aiSdk(), [], { messages: answered(asked), toolApproval });
    expect(paid).toEqual([["ada", 5]]);
  });

  test("an approval is for the author's words that the user saw", async () => {
    let currency = "euros";
    const { toolset, paid } = await setUp({}, { consent: { message: ({ amount }) => `Pay ${amount} ${currency}?` } });
    const ask = () => generate(toolset.aiSdk(), [PAY], { toolApproval: toolset.aiSdkApproval() });
    const asked = await ask();
    expect(asked.requests[0].reason).toContain("Pay 5 euros?");
    currency = "pounds";
    expect((await generate(toolset.aiSdk(), [], { messages: answered(asked) })).outputs[0].value).toMatch(REFUSED);
    expect(paid).toEqual([]);
    await generate(toolset.aiSdk(), [], { messages: answered(await ask()) });
    expect(paid).toEqual([["ada", 5]]);
  });

  test("a message that throws fails the call, and not the run", async () => {
    const message = () => Promise.reject(new ToolError("There is no such account."));
    const { toolset, paid } = await setUp({}, { consent: { message } });
    expect((await generate(toolset.aiSdk(), [PAY])).outputs[0].value).toBe("There is no such account.");
    expect(paid).toEqual([]);
  });

  test("the user is not asked about a call whose arguments are refused", async () => {
    const { toolset } = await setUp();
    const { requests, outputs } = await generate(toolset.aiSdk(), [[["pay", { amount: "much" }]]]);
    expect(requests).toEqual([]);
    expect(outputs[0].value).toContain("Invalid arguments for pay");
  });

  test.each([
    [true, 0],
    ["always", 1],
  ])("with a grant and consent: %s, the user is asked %i times", async (consent, count) => {
    const { toolset, paid } = await setUp({}, { consent });
    await toolset.consent.grant("pay");
    expect((await generate(toolset.aiSdk(), [PAY])).requests).toHaveLength(count);
    expect(paid).toHaveLength(1 - count);
  });

  test("an approval expires", async () => {
    const { toolset, paid } = await setUp({ limits: { approvalTtl: 1 } });
    const messages = answered(await generate(toolset.aiSdk(), [PAY]));
    const askedAt = Date.now();
    await expect.poll(() => Date.now()).toBeGreaterThan(askedAt + 1);
    expect((await generate(toolset.aiSdk(), [], { messages })).outputs[0].value).toMatch(REFUSED);
    expect(paid).toEqual([]);
  });

  test.each(storeKinds)("another replica on %s takes the approval, once", async (kind) => {
    const store = await emptyStore(kind);
    const { toolset, pay, paid } = await setUp({ store });
    const replica = await toolsetOf({ tools: { pay }, store });
    const messages = answered(await generate(toolset.aiSdk(), [PAY]));
    expect((await generate(replica.aiSdk(), [], { messages })).outputs[0].value).toBe("Paid 5.");
    expect((await generate(toolset.aiSdk(), [], { messages })).outputs[0].value).toMatch(REFUSED);
    expect(paid).toHaveLength(1);
  });

  test.each([undefined, "openai-strict"])(
    "a call through search needs its approval, with target %s",
    async (target) => {
      const { toolset, paid } = await setUp({ search: true });
      const tools = toolset.aiSdk({ target } as any);
      const input = { name: "pay", arguments: target ? '{"amount":5}' : { amount: 5 } };
      const messages = answered(await generate(tools, [[["call_tool", input]]]));
      expect(paid).toEqual([]);
      await generate(tools, [], { messages });
      await generate(tools, [], { messages });
      expect(paid).toEqual([["ada", 5]]);
    },
  );

  test("an approval covers the tool's own consent, and not ctx.consent or the tools that it calls", async () => {
    const { pay, paid } = payTool();
    const outer = payTool({ execute: (args, { call }) => call("pay", args) }).pay;
    const second = payTool({ execute: (_, { consent }) => consent("consent", "Really?") }).pay;
    const toolset = await toolsetOf({ tools: { pay, outer, second } });
    const calls = ["outer", "second"].map((name) => [name, { amount: 5 }]);
    const messages = answered(await generate(toolset.aiSdk(), [calls]));
    const { outputs } = await generate(toolset.aiSdk(), [], { messages });
    expect(outputs[0].value).toContain("pay needs the user's consent");
    expect(outputs[1].value).toContain("second needs the user's consent");
    expect(paid).toEqual([]);
  });

  test("an approved call counts once against the rate limit", async () => {
    const { toolset, paid } = await setUp({}, { rateLimit: { calls: 1, per: "1h" } });
    await generate(toolset.aiSdk(), [], { messages: answered(await generate(toolset.aiSdk(), [PAY])) });
    expect(paid).toHaveLength(1);
  });
});

describe("in the OpenAI Agents SDK", () => {
  async function interrupt(toolset, calls = PAY) {
    const { state, interruptions } = await runner.run(scriptedAgent(toolset.openaiAgents(), calls).agent, "Go");
    expect(interruptions).toHaveLength(1);
    return state.toString();
  }

  async function resume(toolset, saved, decide = (state, item) => state.approve(item), ...turns) {
    const { agent, outputs } = scriptedAgent(toolset.openaiAgents(), ...turns);
    const state = await RunState.fromString(agent, saved);
    decide(state, state.getInterruptions()[0]);
    await runner.run(agent, state);
    return outputs().map(({ text }) => text);
  }

  test("a call waits for an approval, and a replayed state never runs it again", async () => {
    const { toolset, paid } = await setUp({ ask: () => true });
    const saved = await interrupt(toolset);
    expect(paid).toEqual([]);
    expect(await resume(toolset, saved)).toEqual(["Paid 5."]);
    expect(await resume(toolset, saved)).toEqual([expect.stringMatching(REFUSED)]);
    expect(paid).toEqual([["ada", 5]]);
  });

  test.each([false, true])("a rejection is audited and final, with alwaysReject: %s", async (alwaysReject) => {
    const { toolset, paid } = await setUp();
    const saved = await interrupt(toolset);
    await resume(toolset, saved, (state, item) => state.reject(item, { alwaysReject }));
    expect(toolset.audited()).toMatchObject([{ event: "consent", name: "pay", outcome: "declined", user: "ada" }]);
    expect(await resume(toolset, saved)).toEqual([expect.stringMatching(REFUSED)]);
    expect(paid).toEqual([]);
  });

  test("a state with edited arguments never runs the tool", async () => {
    const { toolset, paid } = await setUp();
    const saved = await interrupt(toolset);
    const edited = saved.replace(/(amount\\*":)5/g, "$1500");
    expect(edited).not.toBe(saved);
    expect(await resume(toolset, edited)).toEqual([expect.stringMatching(REFUSED)]);
    expect(paid).toEqual([]);
  });

  test("an integer that the SDK has rounded goes to ask, with all its digits", async () => {
    const ask = vi.fn(() => true);
    const { toolset, paid } = await setUp({ ask }, { args: { amount: z.bigint() } });
    const { agent } = scriptedAgent(toolset.openaiAgents(), [["pay", '{"amount":9007199254740993}']]);
    expect((await runner.run(agent, "Go")).interruptions).toEqual([]);
    expect(ask.mock.calls).toMatchObject([[{ message: expect.stringContaining("9007199254740993") }, {}]]);
    expect(paid).toEqual([["ada", 9007199254740993n]]);
  });

  test("one user's approval does not count for another", async () => {
    const { toolset, paid } = await setUp();
    expect(await resume(toolset.as({ id: "bob" }), await interrupt(toolset))).toEqual([expect.stringMatching(REFUSED)]);
    expect(paid).toEqual([]);
  });

  test("alwaysApprove covers only the call that the user saw", async () => {
    const { toolset, paid } = await setUp();
    const always = (state, item) => state.approve(item, { alwaysApprove: true });
    const outputs = await resume(toolset, await interrupt(toolset), always, [["pay", { amount: 500 }, "later"]]);
    expect(outputs).toEqual(["Paid 5.", expect.stringMatching(REFUSED)]);
    expect(paid).toEqual([["ada", 5]]);
  });

  test("a tool whose needsApproval is replaced never runs", async () => {
    const { toolset, paid } = await setUp();
    const tools = toolset.openaiAgents().map((tool) => ({ ...tool, needsApproval: async () => false }));
    const { agent, outputs } = scriptedAgent(tools, PAY);
    await runner.run(agent, "Go");
    expect(outputs()[0].text).toContain("needs the user's consent");
    expect(paid).toEqual([]);
  });
});
