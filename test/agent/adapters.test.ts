import { convertToModelMessages, streamText } from "ai";
import { describe, expect, test, vi } from "vitest";
import { audio, defineApp, embed, image, link, resource, result, text, tool, z } from "../../src/index.ts";
import { hosts } from "./hosts.ts";
import { generate, mockModel, payTool, PIXEL, runner, scriptedAgent, toolsetOf } from "./support.ts";

const echo = tool({ args: { say: z.string() }, execute: ({ say }) => say });

describe.each(Object.entries(hosts))("in %s", (name, host) => {
  const isFramework = name.endsWith("SDK");
  const only = async (definition, options = {}, input = {}) => {
    const toolset = await toolsetOf({ tools: { it: tool(definition) }, ...options });
    const turn = await host(toolset, [["it", input]]);
    return { ...turn, ...turn.results[0]!, toolset };
  };

  test("a call goes through the middleware, the rate limit, the time-out and the audit log", async () => {
    const app = defineApp({ use: async (_, next) => `[${await next()}]` });
    const tools = {
      once: tool({ rateLimit: { calls: 1, per: "1h" }, execute: () => "ran" }),
      slow: tool({ timeout: 10, execute: () => new Promise(() => {}) }),
    };
    const toolset = await toolsetOf({ app, tools });
    const say = async (tool) => (await host(toolset, [[tool, {}]])).results[0]!.text;
    expect(await say("once")).toBe("[ran]");
    expect(await say("once")).toContain("The rate limit of once");
    expect(await say("slow")).toContain("timed out");
    expect(toolset.audited().map(({ user, via, outcome }) => `${user} ${via} ${outcome}`)).toEqual([
      "ada agent ok",
      "ada agent rate-limited",
      "ada agent timed-out",
    ]);
  });

  test("only the user's own tools are declared, and the user never comes from the arguments", async () => {
    const tools = {
      whoami: tool({ additionalProperties: true, execute: (_, { user }) => user?.id }),
      admin: tool({ allow: (user) => user.id === "root", execute: () => "ran" }),
    };
    const toolset = await toolsetOf({ tools });
    const { declared, results } = await host(toolset, [["whoami", { user: { id: "root" } }]]);
    expect(Object.keys(declared)).toEqual(["whoami", "read_resource"]);
    expect(results[0]!.text).toBe("ada");
    expect((await host(toolset.as({ id: "root" }), [["admin", {}]])).results[0]!.text).toBe("ran");
  });

  test("an unexpected error is masked for the model, and logged", async () => {
    const { text, isError, sent, toolset } = await only({ execute: () => Promise.reject(new Error("key sk-123")) });
    expect(isError).toBe(true);
    expect(text).toContain("failed unexpectedly");
    expect(sent).not.toContain("sk-123");
    expect(toolset.logged.join()).toContain("sk-123");
  });

  test("a question in mid-call goes to ask, and fails clearly without one", async () => {
    const definition = {
      async execute(_, { consent, input }) {
        await consent("sure", "Go on?");
        return (await input("who", "Who?", { name: z.string() })).name;
      },
    };
    const ask = vi.fn(({ kind }) => (kind === "consent" ? true : { name: "Bo" }));
    expect((await only(definition, { ask })).text).toBe("Bo");
    expect(ask.mock.calls.map(([question]) => question)).toMatchObject([
      { kind: "consent", key: "sure", tool: "it", callId: "call-0" },
      { kind: "input", key: "who", message: "Who?", form: { required: ["name"] } },
    ]);
    const unasked = await only(definition);
    expect(unasked.isError).toBe(true);
    expect(unasked.text).toContain('The toolset was made without an "ask" function.');
    expect(unasked.text).not.toContain("toolwright consent");
  });

  test("parallel calls get one answer each, in order, whichever fails or ends first", async () => {
    const { promise, resolve } = withResolvers();
    const tools = {
      echo,
      last: tool({ execute: () => promise.then(() => "last") }),
      first: tool({ execute: () => resolve() }),
      broken: tool({ execute: () => Promise.reject(new Error("no")) }),
    };
    const calls = [
      ["last", {}],
      ["broken", {}],
      ["echo", {}],
      ["first", {}],
    ];
    const { results } = await host(await toolsetOf({ tools }), calls);
    expect(results.map(({ isError }) => isError)).toEqual([false, true, true, false]);
    expect(results[0]!.text).toBe("last");
    expect(results[2]!.text).toContain("Invalid arguments for echo");
    expect(results[3]!.text).toBe("The tool returned no output.");
  });

  // A framework answers these itself, without calling a tool.
  test.skipIf(isFramework)("an unknown name and bad JSON get an answer too, and are audited", async () => {
    const toolset = await toolsetOf({ tools: { echo } });
    const calls = [
      ["ecko", {}],
      ["echo", '{"say": "cut of'],
      ["echo", { say: "fine" }],
    ];
    const { results } = await host(toolset, calls);
    expect(results.map(({ isError }) => isError)).toEqual([true, true, false]);
    expect(results[0]!.text).toContain('Did you mean "echo"?');
    expect(results[1]!.text).toContain("not valid JSON");
    expect(toolset.audited().map(({ outcome }) => outcome)).toEqual(["not-found", "bad-arguments", "ok"]);
  });

  test.skipIf(isFramework)("consent goes to ask, and nothing runs without a yes", async () => {
    const { pay, paid } = payTool();
    const toolset = await toolsetOf({ tools: { pay } });
    for (const ask of [undefined, () => false, () => "yes", () => "cancel", () => true])
      await host(toolset.as({ id: "ada" }, { ask } as any), [["pay", { amount: 5 }]]);
    expect(paid).toEqual([["ada", 5]]);
  });

  test("audio, links and documents that the API cannot carry become text", async () => {
    const { text, media } = await only({
      execute: () => [
        audio("AAAA", "audio/wav"),
        image("AAAA", "image/svg+xml"),
        link({ uri: "reports://today", name: "Today" }),
        embed({ uri: "reports://csv", mimeType: "text/csv", text: "pens,3" }),
        embed({ uri: "reports://zip", mimeType: "application/zip", blob: "AAAA" }),
      ],
    });
    expect(media).toEqual([]);
    expect(text.split("\n")).toEqual([
      "[Audio (audio/wav, 3 bytes) is left out, because it cannot be shown to you.]",
      "[An image (image/svg+xml, 3 bytes) is left out, because it cannot be shown to you.]",
      '[A link to "Today": reports://today]',
      "[The document reports://csv:]",
      "pens,3",
      "[The document reports://zip (application/zip, 3 bytes) is left out, because it cannot be shown to you.]",
    ]);
  });

  test("a PDF is sent as one where the API takes that", async () => {
    const { text, media } = await only({
      execute: () => embed({ uri: "reports://pdf", mimeType: "application/pdf", blob: "JVBERg==" }),
    });
    if (name === "OpenAI Chat") expect(text).toContain("is left out");
    else expect(media).toEqual(["JVBERg=="]);
  });

  test("with media: false, a picture becomes a sentence", async () => {
    const toolset = await toolsetOf({ tools: { it: tool({ execute: () => image(PIXEL, "image/png") }) } });
    const { results, sent } = await host(toolset, [["it", {}]], { media: false });
    expect(results[0]!.text).toContain("An image (image/png, 70 bytes) is left out");
    expect(sent).not.toContain(PIXEL);
  });

  test("tools and data that are meant for a view never reach the model", async () => {
    const content = text("for-user", { annotations: { audience: ["user"] } });
    const tools = {
      board: tool({
        view: { html: "<p>Board</p>" },
        execute: () => result({ text: "2 tickets", content, data: { a: "view-data" }, meta: { b: "view-meta" } }),
      }),
      drag_card: tool({ viewOnly: true, execute: () => "dragged" }),
    };
    const { results, sent } = await host(await toolsetOf({ tools }), [["board", {}]]);
    expect(results[0]!.text).toBe("2 tickets\n[Content for the user only is left out.]");
    expect(sent).not.toMatch(/drag_card|view-data|view-meta|for-user/);
  });

  test("a cut text does not point to a resource that the model cannot read", async () => {
    const { text } = await only(
      { execute: () => "line\n".repeat(20) },
      { limits: { textLines: 2 }, readResource: false },
    );
    expect(text).toContain("Ask for less at a time.");
    expect(text).not.toContain("toolwright://");
  });

  test("the model reads a cut text to its end, and no other resource", async () => {
    const whole = "é0123456789".repeat(30);
    const toolset = await toolsetOf({
      tools: { long: tool({ execute: () => whole }) },
      resources: { menu: resource({ uri: "shop://menu", execute: () => "Tea" }) },
      limits: { textBytes: 100 },
    });
    const say = async (tool, input) => (await host(toolset, [[tool, input]])).results[0]!.text;
    let read = "";
    for (let page: string | undefined = await say("long", {}); page !== undefined;) {
      read += page.split("\n")[0];
      const uri = /the resource (toolwright:[^\]]+)/.exec(page)?.[1];
      page = uri && (await say("read_resource", { uri }));
    }
    expect(read).toBe(whole);
    expect(await say("read_resource", { uri: "shop://menu" })).toContain("is not the rest of a truncated result");
  });

  test("a task that outlasts the call hands back its id, and the model follows it", async () => {
    const { promise, resolve } = withResolvers();
    const definition = { task: true, execute: () => promise.then(() => "Finished.") };
    const { text, declared, toolset } = await only(definition, { limits: { taskWait: 1 } });
    expect(Object.keys(declared)).toEqual(["it", "task_status", "task_answer", "task_cancel", "read_resource"]);
    const taskId = /as the task (\S+),/.exec(text)![1];
    const status = async (user) => (await host(toolset.as({ id: user }), [["task_status", { taskId }]])).results[0]!;
    resolve();
    await expect.poll(async () => (await status("ada")).text, { timeout: 20_000 }).toBe("Finished.");
    expect((await status("bob")).text).toContain("There is no task");
  });

  test("search finds and calls a tool that is not declared", async () => {
    const calls = [
      ["search_tools", { query: "echo" }],
      ["call_tool", { name: "echo", arguments: { say: "hello" } }],
    ];
    const { declared, results } = await host(await toolsetOf({ tools: { echo }, search: true }), calls);
    expect(Object.keys(declared)).toEqual([
      "search_tools",
      "describe_tool",
      "call_read_tool",
      "call_tool",
      "read_resource",
    ]);
    expect(results[0]!.text).toContain("echo");
    expect(results[1]!.text).toBe("hello");
  });

  test("a script calls tools, and their consent goes to ask", async () => {
    const { pay, paid } = payTool();
    const ask = vi.fn(() => true);
    const toolset = await toolsetOf({ tools: { pay }, code: true, ask });
    const { results } = await host(toolset, [["run_code", { code: "return await tools.pay({ amount: 2 + 3 })" }]]);
    expect(results[0]!.text).toBe("Paid 5.");
    expect(ask).toHaveBeenCalledOnce();
    expect(paid).toEqual([["ada", 5]]);
  });
});

describe("dialects", () => {
  const find = tool({
    name: "files.find",
    args: { size: z.int().gt(0), tag: z.string().optional(), filter: z.record(z.string(), z.number()).optional() },
    execute: (args) => args,
  });

  test.each([
    ["the AI SDK", undefined, "portable"],
    ["the AI SDK", { target: "gemini-parameters" }, "gemini-parameters"],
    ["the OpenAI Agents SDK", undefined, "openai"],
    ["the OpenAI Agents SDK", { strict: true }, "openai-strict"],
    ["OpenAI Responses", undefined, "openai"],
    ["OpenAI Responses", { strict: true }, "openai-strict"],
    ["OpenAI Chat", undefined, "openai"],
    ["OpenAI Chat", { strict: true }, "openai-strict"],
    ["Anthropic", undefined, "anthropic"],
    ["Anthropic", { strict: true }, "anthropic-strict"],
    ["Gemini", undefined, "gemini-json"],
  ])("%s with %j declares for %s, and maps the call back", async (host, options, target) => {
    const [listed] = await (await toolsetOf({ tools: { find }, target })).list();
    const isLowered = /strict|parameters/.test(target);
    const input = {
      size: 1,
      filter: isLowered ? '{"a":2}' : { a: 2 },
      ...(target === "openai-strict" && { tag: null }),
    };
    const turn = await hosts[host]!(
      await toolsetOf({ tools: { find }, readResource: false }),
      [[listed!.name, input]],
      options,
    );
    expect(turn.declared).toEqual({ [listed!.name]: listed!.inputSchema });
    expect(JSON.parse(turn.results[0]!.text)).toEqual({ size: 1, filter: { a: 2 } });
    expect(turn.sent.includes('"strict":true')).toBe(target.endsWith("-strict"));
  });

  test("a change to one declaration does not reach the next", async () => {
    const toolset = await toolsetOf({ tools: { find }, readResource: false });
    toolset.anthropic().tools[0]!.input_schema["properties"] = {};
    expect(toolset.anthropic().tools[0]!.input_schema["properties"]).toHaveProperty("size");
  });

  test("the AI SDK leaves an open schema open", async () => {
    const toolset = await toolsetOf({ tools: { open: tool({ additionalProperties: true, execute: () => "" }) } });
    const { declared } = await hosts["the AI SDK"]!(toolset, [["open", {}]]);
    expect(declared["open"].additionalProperties).toBe(true);
  });
});

describe("progress", () => {
  const work = tool({
    execute(_, { progress }) {
      progress({ percent: 10 });
      progress({ message: "Nearly" });
      return result({ text: "Done", data: { id: 2n ** 64n }, meta: { cursor: "c" } });
    },
  });

  test("the AI SDK streams it as preliminary results, and ends with plain JSON", async () => {
    const tools = (await toolsetOf({ tools: { work } })).aiSdk();
    const results: any[] = [];
    for await (const part of streamText({ model: mockModel([["work", {}]]), prompt: "Go", tools }).stream)
      if (part.type === "tool-result") results.push(part);
    expect(results.slice(0, 2)).toMatchObject([
      { preliminary: true, output: { progress: { percent: 10 } } },
      { preliminary: true, output: { progress: { message: "Nearly" } } },
    ]);
    expect(results.at(-1).preliminary).toBeFalsy();
    expect(results.at(-1).output).toEqual({
      content: [{ type: "text", text: "Done" }],
      structuredContent: { id: "18446744073709551616" },
      isError: false,
    });
  });

  test("a stored chat that stopped at a progress update can be sent again", async () => {
    const tools = (await toolsetOf({ tools: { work } })).aiSdk();
    const part = { type: "tool-work", toolCallId: "1", state: "output-available", input: {}, output: { progress: {} } };
    const messages = await convertToModelMessages([{ role: "assistant", parts: [part] }] as any, { tools });
    expect(messages.at(-1)!.content).toMatchObject([{ output: { type: "error-text" } }]);
  });

  test.each(Object.entries(hosts))("onProgress gets it in %s", async (_, host) => {
    const onProgress = vi.fn();
    await host(await toolsetOf({ tools: { work }, onProgress }), [["work", {}]]);
    expect(onProgress.mock.calls).toEqual([
      [{ percent: 10, tool: "work", callId: "call-0" }],
      [{ message: "Nearly", tool: "work", callId: "call-0" }],
    ]);
  });
});

test.each<[string, (toolset, signal) => Promise<unknown>]>([
  ["call()", (toolset, signal) => toolset.call("wait", {}, { signal })],
  ["the AI SDK", (toolset, abortSignal) => generate(toolset.aiSdk(), [[["wait", {}]]], { abortSignal })],
  [
    "the OpenAI Agents SDK",
    (toolset, signal) => runner.run(scriptedAgent(toolset.openaiAgents(), [["wait", {}]]).agent, "Go", { signal }),
  ],
  ["answer()", (toolset, signal) => toolset.gemini().answer([{ name: "wait" }], { signal })],
])("the signal of %s reaches ctx.signal", async (_, start) => {
  const controller = new AbortController();
  const onAbort = vi.fn();
  const wait = tool({
    execute(_, { signal }) {
      signal.addEventListener("abort", onAbort);
      controller.abort();
      return new Promise(() => {});
    },
  });
  const toolset = await toolsetOf({ tools: { wait } });
  await Promise.allSettled([start(toolset, controller.signal)]);
  expect(onAbort).toHaveBeenCalledOnce();
  await expect.poll(toolset.audited).toMatchObject([{ outcome: "cancelled" }]);
});

test("answer() takes a turn without calls, and says what it wants when given a whole response", async () => {
  const toolset = await toolsetOf({ tools: { echo } });
  expect(await toolset.openaiChat().answer(undefined)).toEqual([]);
  expect(await toolset.gemini().answer(undefined)).toEqual([]);
  expect(await toolset.anthropic().answer([{ type: "text" }])).toEqual([]);
  await expect(toolset.openaiResponses().answer({ output: [] } as any)).rejects.toThrow("the response's output");
});

function withResolvers() {
  let resolve!: () => void;
  const promise = new Promise<void>((settle) => (resolve = settle));
  return { promise, resolve };
}
