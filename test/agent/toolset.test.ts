import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createToolset } from "../../src/agent/index.ts";
import { defineApp, file, resource, tool, z } from "../../src/index.ts";
import { runOf } from "../../src/runtime/call/context.ts";
import { awaitInBrowser } from "../../src/runtime/call/links.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { payTool, toolsetOf } from "./support.ts";

const whoami = tool({ execute: (_, { user }) => user?.id ?? "nobody" });
const echo = tool({ args: { value: z.unknown() }, execute: ({ value }) => ({ value }) });
const wait = tool({ execute: () => new Promise(() => {}) });

describe("the user", () => {
  test("is anonymous by default, and never the app's localUser", async () => {
    const app = defineApp({ localUser: { id: "operator" } });
    const toolset = await toolsetOf({
      app,
      tools: { whoami, own: tool({ auth: true, execute: () => "" }) },
      user: undefined,
    });
    expect((await toolset.call("whoami")).text).toBe("nobody");
    expect((await toolset.list()).map(({ name }) => name)).toEqual(["whoami", "read_resource"]);
    expect((await toolset.call("own")).text).toContain('Unknown tool "own"');
  });

  test.each([{ auth: true }, { authenticate: () => undefined }])(
    "is needed where HTTP needs one: %o",
    async (config) => {
      const toolset = await toolsetOf({ app: defineApp(config), tools: { whoami }, user: null });
      await expect(toolset.call("whoami")).rejects.toThrow("The app needs a user");
      expect(() => toolset.aiSdk()).toThrow("The app needs a user");
      expect((await toolset.as({ id: "bob" }).call("whoami")).text).toBe("bob");
    },
  );

  test("does not get the grants of local callers, or of another user", async () => {
    const { pay, paid } = payTool();
    const store = join(folderWith(), "store.db");
    await (await clientOf({ tools: { pay }, store })).consent.grant("pay");
    const toolset = await toolsetOf({ tools: { pay }, store });
    await toolset.as({ id: "bob" }).consent.grant("pay");
    expect((await toolset.call("pay", { amount: 1 })).isError).toBe(true);
    await toolset.as({ id: "bob" }).call("pay", { amount: 2 });
    expect(paid).toEqual([["bob", 2]]);
  });

  test("is listed only the tools that its scopes cover, and cannot call the others", async () => {
    const tools = { whoami, tickets: tool({ scopes: ["tickets:read"], execute: () => "2 tickets" }) };
    const toolset = await toolsetOf({ tools });
    expect(Object.keys(toolset.aiSdk())).toEqual(["whoami", "read_resource"]);
    expect((await toolset.call("tickets")).text).toContain("needs the scope tickets:read");
    const agent = toolset.as({ id: "bob", scopes: ["tickets"] });
    expect(await agent.list()).toHaveLength(3);
    expect((await agent.call("tickets")).text).toBe("2 tickets");
  });

  test("cannot give standing consent without being one", async () => {
    const toolset = await toolsetOf({ tools: { pay: payTool().pay }, user: null });
    await expect(toolset.consent.grant("pay")).rejects.toThrow("has no user");
    await expect(toolset.consent.revoke("pay")).rejects.toThrow("has no user");
    await toolset.consent.grant("pay", { user: "bob" });
    expect(await toolset.as({ id: "bob" }).consent.check("pay")).toBe(true);
  });

  test("is never asked through another user's ask", async () => {
    const ask = vi.fn(() => true);
    const toolset = await toolsetOf({ tools: { pay: payTool().pay }, ask });
    expect((await toolset.as({ id: "bob" }).call("pay", { amount: 1 })).isError).toBe(true);
    expect(ask).not.toHaveBeenCalled();
  });

  test("must have an id", async () => {
    await expect(createToolset({ tools: { whoami }, user: "ada" as any })).rejects.toThrow("a user with an id");
    const toolset = await toolsetOf({ tools: { whoami } });
    expect(() => toolset.as({ name: "ada" } as any)).toThrow("a user with an id");
  });
});

test("a toolset has the app's instructions", async () => {
  const toolset = await toolsetOf({ app: defineApp({ instructions: "Be brief." }), tools: { whoami } });
  expect(toolset.as({ id: "bob" }).instructions).toBe("Be brief.");
});

describe("call()", () => {
  test("gives the result with its text and repairs, and nothing of what was thrown", async () => {
    const tools = {
      double: tool({ args: { n: z.number() }, execute: ({ n }) => ({ twice: 2 * n }) }),
      broken: tool({ execute: () => Promise.reject(Object.assign(new Error("sk-1"), { token: "sk-2" })) }),
    };
    const toolset = await toolsetOf({ tools });
    expect(await toolset.call("double", { n: "2" })).toMatchObject({
      structuredContent: { twice: 4 },
      text: '{"twice":4}',
      isError: false,
      repairs: [{ path: "/n" }],
    });
    expect(JSON.stringify(await toolset.call("broken"))).not.toContain("sk-");
  });

  test.each([
    ["[1]", "must be a JSON object"],
    ["null", "must be a JSON object"],
    ['{"value":1,"value":2}', "same key twice"],
    [`{"value":${"[".repeat(5000)}${"]".repeat(5000)}}`, "nest deeper than 64"],
    [`{"value":"${"x".repeat(20_000)}"}`, "larger than the limit"],
    [{ value: "x".repeat(20_000) }, "larger than the limit"],
    [{ value: () => {} }, "JSON cannot carry"],
  ])("refuses bad arguments, case %#", async (args, problem) => {
    const toolset = await toolsetOf({ tools: { echo }, limits: { messageBytes: 15_000 } });
    expect(await toolset.call("echo", args)).toMatchObject({ isError: true, text: expect.stringContaining(problem) });
  });

  test("takes an empty text for no arguments", async () => {
    expect((await (await toolsetOf({ tools: { whoami } })).call("whoami", "")).text).toBe("ada");
  });

  test("keeps a large integer's digits, and refuses one that has been rounded", async () => {
    const toolset = await toolsetOf({
      tools: { get: tool({ args: { id: z.bigint() }, execute: ({ id }) => `${id}` }) },
    });
    expect((await toolset.call("get", '{"id":9007199254740993}')).text).toBe("9007199254740993");
    expect((await toolset.call("get", { id: 9007199254740993n })).text).toBe("9007199254740993");
    expect((await toolset.call("get", JSON.parse('{"id":9007199254740993}'))).isError).toBe(true);
  });

  test("gives a tool the same arguments from an object and from its text", async () => {
    const toolset = await toolsetOf({ tools: { echo }, audit: false });
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.oneof(fc.string({ unit: "grapheme" }), fc.integer(), fc.boolean(), fc.constant(null)),
        fc.array(tie("value")),
        fc.dictionary(fc.string(), tie("value"), { noNullPrototype: true }),
      ),
    }));
    const property = fc.asyncProperty(value, async (given) => {
      const text = JSON.stringify({ value: [given] });
      expect((await toolset.call("echo", text)).text).toBe(text);
      expect((await toolset.call("echo", { value: [given] })).text).toBe(text);
      expect((await toolset.call("echo", text.slice(0, -1))).text).toContain("not valid JSON");
    });
    await fc.assert(property, { seed: 1, numRuns: 100 });
  });

  test("passes meta on, and refuses an option that it does not have", async () => {
    const toolset = await toolsetOf({ tools: { meta: tool({ execute: (_, { meta }) => meta }) } });
    expect((await toolset.call("meta", {}, { meta: { a: 1 } })).structuredContent).toEqual({ a: 1 });
    await expect(toolset.call("meta", {}, { consent: true } as any)).rejects.toThrow('no field "consent"');
  });

  test("treats a tool for views alone as unknown", async () => {
    const execute = vi.fn();
    const toolset = await toolsetOf({ tools: { whoami, drag: tool({ viewOnly: true, execute }) } });
    expect((await toolset.list()).map(({ name }) => name)).toEqual(["whoami", "read_resource"]);
    expect((await toolset.call("drag")).text).toContain('Unknown tool "drag"');
    expect(execute).not.toHaveBeenCalled();
  });

  test("sleeps for real in a task, and audits the task as the agent's", async () => {
    const nap = tool({ task: true, execute: (_, { sleep }) => sleep("nap", 300) });
    const toolset = await toolsetOf({ tools: { nap } });
    const start = Date.now();
    expect((await toolset.call("nap")).isError).toBe(false);
    expect(Date.now() - start).toBeGreaterThanOrEqual(299);
    expect(toolset.audited().map(({ via, outcome }) => `${via} ${outcome}`)).toEqual(["agent started", "agent ok"]);
  });
});

describe("callbacks", () => {
  const greet = tool({ execute: async (_, { input }) => (await input("who", "Who?", { name: z.string() })).name });

  test("what ask throws is masked", async () => {
    const toolset = await toolsetOf({ tools: { greet }, ask: () => Promise.reject(new Error("socket sk-123")) });
    const { text } = await toolset.call("greet");
    expect(text).toContain("failed unexpectedly");
    expect(text).not.toContain("sk-123");
    expect(toolset.logged.join()).toContain("sk-123");
  });

  test("an answer of the wrong kind fails the call, and the log says what is wanted", async () => {
    const toolset = await toolsetOf({ tools: { greet }, ask: () => true });
    expect((await toolset.call("greet")).isError).toBe(true);
    expect(toolset.logged.join()).toContain(`The answer to "who" must be the form's values`);
  });

  test("ask's signal fires when the call is cancelled", async () => {
    const controller = new AbortController();
    const ask = vi.fn((_question, _options) => new Promise(() => controller.abort()));
    await (await toolsetOf({ tools: { greet }, ask })).call("greet", {}, { signal: controller.signal });
    expect(ask.mock.calls[0]![1].signal.aborted).toBe(true);
  });

  test('"remember" holds for the same user in a later request', async () => {
    const { pay, paid } = payTool();
    const toolset = await toolsetOf({ tools: { pay }, ask: () => "remember" });
    await toolset.call("pay", { amount: 1 });
    await toolset.as({ id: "ada" }).call("pay", { amount: 2 });
    await toolset.as({ id: "bob" }).call("pay", { amount: 3 });
    expect(paid.map(([, amount]: any) => amount)).toEqual([1, 2]);
  });

  test("a task's question goes to ask, or else to the model", async () => {
    const toolset = await toolsetOf({ tools: { greet: tool({ task: true, execute: greet.execute }) } });
    expect((await toolset.as({ id: "ada" }, { ask: () => ({ name: "Bo" }) }).call("greet")).text).toBe("Bo");
    const { text, _meta } = await toolset.call("greet");
    expect(text).toContain("It has a question for the user: Who?");
    const { taskId } = _meta!["toolwright/task"] as any;
    expect((await toolset.call("task_answer", { taskId, input: { name: "Cy" } })).text).toBe("Cy");
  });

  test("a task's consent waits for a toolset that can ask", async () => {
    const send = tool({ task: true, execute: (_, { consent }) => consent("sure", "Send it?").then(() => "Sent.") });
    const toolset = await toolsetOf({ tools: { send } });
    const { text, _meta } = await toolset.call("send");
    expect(text).toContain("It needs the user's consent: Send it?");
    expect(text).not.toContain("toolwright consent");
    const { taskId } = _meta!["toolwright/task"] as any;
    expect((await toolset.as({ id: "ada" }, { ask: () => true }).call("task_status", { taskId })).text).toBe("Sent.");
  });

  test("a link goes to ask, or else to the model", async () => {
    let isDone = false;
    const action = {
      key: "connect",
      message: "Connect your account.",
      check: async () => (isDone ? "Connected." : undefined),
      link: async () => "https://example.com/connect",
    };
    const toolset = await toolsetOf({
      tools: { it: tool({ execute: (_, ctx) => awaitInBrowser(runOf(ctx), action) }) },
    });
    expect((await toolset.call("it")).text).toMatch(/make the same call again:\nhttps:\/\/example.com\/connect$/);
    expect((await toolset.as(null, { ask: () => false }).call("it")).text).toContain("The user declined");
    const ask = vi.fn(() => (isDone = true));
    expect((await toolset.as(null, { ask }).call("it")).text).toBe("Connected.");
    expect(ask.mock.calls).toMatchObject([[{ kind: "link", url: "https://example.com/connect" }, {}]]);
  });

  test("without ask, a consent goes to the app's approval page if it has one", async () => {
    const { pay, paid } = payTool();
    const app = defineApp({ approvalUrl: (id) => `https://shop.example.com/approve/${id}` });
    const { text } = await (await toolsetOf({ app, tools: { pay } })).call("pay", { amount: 5 });
    expect(text).toMatch(/make the same call again:\nhttps:\/\/shop.example.com\/approve\/\w+$/);
    expect(paid).toEqual([]);
  });

  test("ctx.account gives each user their own token from accounts, and the result never has it", async () => {
    const seen: string[] = [];
    const repos = tool({
      async execute(_, { account }) {
        seen.push(await account("github"));
        return `Used ${seen.at(-1)}`;
      },
    });
    const toolset = await toolsetOf({ tools: { repos }, accounts: { github: (user) => `token-of-${user.id}-123456` } });
    expect((await toolset.call("repos")).text).not.toContain("token-of-ada");
    await toolset.as({ id: "bob" }).call("repos");
    expect(seen).toEqual(["token-of-ada-123456", "token-of-bob-123456"]);
  });

  test("sample answers ctx.sample, which fails without it", async () => {
    const sum = tool({ execute: async (_, { sample }) => (await sample("Sum up")).text });
    const toolset = await toolsetOf({ tools: { sum }, sample: ({ messages }) => `${messages[0].content.text}: ok` });
    expect((await toolset.call("sum")).text).toBe("Sum up: ok");
    expect((await toolset.as({ id: "ada" }).call("sum")).text).toContain("does not offer sampling");
  });

  test("a fault in onProgress is logged, and does not fail the call", async () => {
    const work = tool({ execute: (_, { progress }) => progress({ percent: 1 }) });
    const toolset = await toolsetOf({ tools: { work }, onProgress: () => Promise.reject(new Error("gone")) });
    expect((await toolset.call("work")).isError).toBe(false);
    expect(toolset.logged.join()).toContain("onProgress failed: gone");
  });
});

describe("files", () => {
  const report = tool({ execute: () => file("<h1>Sales</h1>", { name: "sales.html" }) });
  const load = tool({ execute: async (_, { upload }) => (await upload("sheet", "Which sheet?")).text() });

  test("a file reaches the app through onResult, and only its user can download it", async () => {
    const onResult = vi.fn();
    const toolset = await toolsetOf({ tools: { report }, onResult });
    const answers = await toolset.gemini().answer([{ id: "1", name: "report" }]);
    expect(JSON.stringify(answers)).not.toContain("Sales");
    const [result] = onResult.mock.lastCall!;
    expect(result).toMatchObject({ tool: "report", callId: "1", isError: false });
    const { uri } = result.content.at(-1);
    const response = await toolset.as({ id: "ada" }).download(uri);
    expect(await response.text()).toBe("<h1>Sales</h1>");
    expect(response.headers.get("content-type")).toBe("application/octet-stream");
    expect(response.headers.get("content-disposition")).toContain('attachment; filename="sales.html"');
    expect((await toolset.as({ id: "bob" }).download(uri)).status).toBe(404);
    expect((await toolset.as(null).download(uri)).status).toBe(404);
    expect((await toolset.download("nonsense")).status).toBe(404);
  });

  test("an upload is a link to the app's address, and fails clearly without one", async () => {
    const app = defineApp({ url: "https://shop.example.com/mcp" });
    const linked = await toolsetOf({ app, tools: { load } });
    expect((await linked.call("load")).text).toContain("https://shop.example.com/mcp/uploads/");
    const ask = vi.fn();
    expect((await (await toolsetOf({ tools: { load }, ask })).call("load")).text).toContain('set "url" on the app');
    expect(ask).not.toHaveBeenCalled();
  });

  test("the user is never asked for a path on the server, even by a task that they started on stdio", async () => {
    const shared = {
      tools: { load: tool({ task: true, execute: load.execute }) },
      store: join(folderWith(), "store.db"),
    };
    const task = await (await clientOf({ ...shared, user: { id: "ada" } })).start("load");
    await task.settled();
    const ask = vi.fn();
    const { text } = await (await toolsetOf({ ...shared, ask })).call("task_status", { taskId: task.id });
    expect(text).toContain("Only the user can choose the file");
    expect(ask).not.toHaveBeenCalled();
  });
});

describe("read_resource", () => {
  test("keeps a resource's rules, masks its errors, and keeps a cut text to its user", async () => {
    const resources = {
      secret: resource({ uri: "shop://secret", allow: (user) => user.id === "root", execute: () => "Secret" }),
      broken: resource({ uri: "shop://broken", execute: () => Promise.reject(new Error("sk-123")) }),
    };
    const tools = { long: tool({ execute: () => "line\n".repeat(9) }) };
    const toolset = await toolsetOf({ tools, resources, readResource: true, limits: { textLines: 2 } });
    const read = async (id, uri) => (await toolset.as({ id }).call("read_resource", { uri })).text;
    expect(await read("root", "shop://secret")).toBe("Secret");
    expect(await read("ada", "shop://secret")).toContain("There is no resource");
    expect(await read("ada", "shop://broken")).not.toContain("sk-123");
    const { uri } = (await toolset.call("long")).content.at(-1) as any;
    expect(await read("ada", uri)).toBe("line\n".repeat(7));
    expect(await read("bob", uri)).toContain("There is no resource");
  });

  test.each(storeKinds)("another replica on %s reads and downloads the rest of a text", async (kind) => {
    const options = { store: await emptyStore(kind), limits: { textLines: 2 } };
    const tools = { long: tool({ execute: () => "line\n".repeat(9) }) };
    const [first, replica] = [await toolsetOf({ tools, ...options }), await toolsetOf({ tools, ...options })];
    const { uri } = (await first.call("long")).content.at(-1) as any;
    expect((await replica.call("read_resource", { uri })).text).toBe("line\n".repeat(7));
    expect(await (await replica.download(uri)).text()).toBe("line\n".repeat(7));
    expect((await replica.as({ id: "bob" }).download(uri)).status).toBe(404);
  });

  test("by default it gives way to a tool that has its name", async () => {
    const tools = { read_resource: tool({ execute: () => "line\n".repeat(9) }) };
    const toolset = await toolsetOf({ tools, limits: { textLines: 2 } });
    expect(await toolset.list()).toHaveLength(1);
    expect((await toolset.call("read_resource")).text).toContain("Ask for less at a time.");
  });

  test("with readResource: true, it refuses to start if a tool has its name", async () => {
    await expect(toolsetOf({ tools: { read_resource: whoami }, readResource: true })).rejects.toThrow(
      "needs that name",
    );
  });
});

describe("sharing and closing", () => {
  function countingApp() {
    const [services, shutdown] = [vi.fn(() => ({})), vi.fn()];
    return { app: defineApp({ services, shutdown }), services, shutdown };
  }

  test("toolsets with the same options load once, and close with the last", async () => {
    const { app, services, shutdown } = countingApp();
    const open = (id) => createToolset({ app, tools: { whoami }, store: ":memory:", user: { id }, ask: () => true });
    const [ada, bob] = await Promise.all([open("ada"), open("bob")]);
    expect(services).toHaveBeenCalledOnce();
    await ada.close();
    await ada.close();
    await expect(ada.call("whoami")).rejects.toThrow("The toolset is closed");
    expect((await bob.call("whoami")).text).toBe("bob");
    expect(shutdown).not.toHaveBeenCalled();
    await bob.close();
    expect(shutdown).toHaveBeenCalledOnce();
  });

  test("a project's files run once for all users", async () => {
    const onLoad = vi.fn();
    vi.stubGlobal("onToolLoad", onLoad);
    const source = folderWith({
      "tools/hi.ts": `import { tool } from "toolwright"; onToolLoad(); export default tool({ execute: () => "hi" });`,
    });
    for (const id of ["ada", "bob", "cy"]) {
      const toolset = await createToolset({ source, store: ":memory:", user: { id } });
      expect((await toolset.call("hi")).text).toBe("hi");
      await toolset.close();
    }
    expect(onLoad).toHaveBeenCalledOnce();
  });

  test("toolsets with other options share nothing, even if one object was changed between them", async () => {
    const options = { tools: { whoami } as any, store: ":memory:" };
    const first = await createToolset(options);
    onTestFinished(first.close);
    options.tools.echo = echo;
    const second = await createToolset(options);
    onTestFinished(second.close);
    expect(await first.list()).toHaveLength(2);
    expect(await second.list()).toHaveLength(3);
  });

  test("a start that failed is tried again", async () => {
    const services = vi.fn().mockRejectedValueOnce(new Error("no database"));
    const options = { app: defineApp({ services }), tools: { whoami }, store: ":memory:" };
    await expect(createToolset(options)).rejects.toThrow("no database");
    await (await createToolset(options)).close();
    expect(services).toHaveBeenCalledTimes(2);
  });

  test("closing a user's toolset cancels only its calls, and closing the first cancels all", async () => {
    const toolset = await toolsetOf({ tools: { wait, whoami } });
    const [bob, cy] = [toolset.as({ id: "bob" }), toolset.as({ id: "cy" })];
    const [bobs, cys] = [bob.call("wait"), cy.call("wait")];
    await bob.close();
    expect((await bobs).text).toContain("was cancelled");
    expect((await cy.call("whoami")).text).toBe("cy");
    await toolset.close();
    expect((await cys).text).toContain("was cancelled");
    await expect(cy.list()).rejects.toThrow("The toolset is closed");
  });
});
