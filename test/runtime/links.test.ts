import { describe, expect, onTestFinished, test } from "vitest";
import { tool } from "../../src/index.ts";
import { Dispatcher } from "../../src/mcp/dispatcher.ts";
import { Endpoint } from "../../src/mcp/http/endpoint.ts";
import { runOf } from "../../src/runtime/call/context.ts";
import { awaitInBrowser, finishInBrowser } from "../../src/runtime/call/links.ts";
import { nodeHandler } from "../../src/server/node-http.ts";
import { createRuntime } from "../../src/server/runtime.ts";
import { createHandler } from "../../src/web/index.ts";
import { eventually } from "../support/process.ts";
import { listenFor } from "../support/stores.ts";
import { join, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

const OPENS_LINKS = { elicitation: { url: {} } };

/** A tool that waits for a page, and the state of that page. */
function pageAndTool(fields = {}) {
  const page = { value: undefined, id: undefined, runs: 0 };
  const visit = tool({
    ...fields,
    execute(_, ctx) {
      page.runs++;
      return awaitInBrowser(runOf(ctx), {
        key: "visit",
        message: "Sign the form.",
        check: async () => page.value,
        async link(id) {
          page.id = id;
          return "https://example.com/sign";
        },
      });
    },
  });
  return { page, tools: { visit } };
}

async function serve(version, capabilities, fields = {}, limits = {}) {
  const { page, tools } = pageAndTool(fields);
  const runtime = await createRuntime({ tools, store: ":memory:", log() {}, limits: { linkWait: 50, ...limits } });
  onTestFinished(() => runtime.close());
  await runtime.start();
  const url = await listenFor(nodeHandler(new Endpoint(new Dispatcher(runtime), {})));
  return { page, runtime, wire: await join({ url }, { version, capabilities }) };
}

/** Accepts each link, and finishes on the page when it is asked for the `count`th time. */
function finishOnAsk(wire, count, finish) {
  const asked = [];
  wire.onQuestion = async ({ params }) => {
    asked.push(params);
    if (asked.length === count) await finish();
    return { action: "accept" };
  };
  return asked;
}

describe.each([MODERN, LEGACY])("a link with protocol %s", (version) => {
  test("is asked for again until the store has the result", async () => {
    const { page, wire } = await serve(version, OPENS_LINKS);
    const asked = finishOnAsk(wire, 2, () => (page.value = "signed"));
    expect(textOf(await wire.converse("visit"))).toBe("signed");
    expect(asked).toMatchObject([
      { mode: "url", url: "https://example.com/sign", message: "Sign the form." },
      { message: "This has not been finished yet. Sign the form." },
    ]);
    expect(page.runs).toBe(1);
    const completions = wire.inbox.filter(({ method }) => method === "notifications/elicitation/complete");
    expect(completions.map(({ params }) => params.elicitationId)).toEqual(
      version === LEGACY ? [asked[0].elicitationId] : [],
    );
  });

  test("goes to the model if the person never finishes", async () => {
    const { wire } = await serve(version, OPENS_LINKS);
    const asked = finishOnAsk(wire, 0, () => {});
    expect(textOf(await wire.converse("visit"))).toMatch(/make the same call again:\nhttps:\/\/example.com\/sign$/);
    expect(asked).toHaveLength(3);
  });

  test("goes to the model if the client shows only forms, and has the same id for the same call", async () => {
    const { page, wire } = await serve(version, { elicitation: {} });
    expect(textOf(await wire.converse("visit"))).toContain("https://example.com/sign");
    const first = page.id;
    await wire.converse("visit");
    expect(page.id).toBe(first);
    page.value = "signed";
    expect(textOf(await wire.converse("visit"))).toBe("signed");
  });

  test("can be declined", async () => {
    const { wire } = await serve(version, OPENS_LINKS);
    wire.onQuestion = () => ({ action: "decline" });
    expect(textOf(await wire.converse("visit"))).toBe("The user declined the request to open a link: Sign the form.");
  });

  test("holds a task until its page is finished", async () => {
    const { page, runtime, wire } = await serve(version, OPENS_LINKS, { task: true });
    const asked = finishOnAsk(wire, 0, () => {});
    const reply = wire.converse("visit");
    await eventually(() => expect(asked).toHaveLength(1));
    page.value = "signed";
    await finishInBrowser(runtime, page.id);
    expect(textOf(await reply)).toBe("signed");
    expect(asked).toHaveLength(1);
  });

  test("of a task goes to the model if the client cannot open it", async () => {
    const { page, runtime, wire } = await serve(version, {}, { task: true });
    const waiting = await wire.converse("visit");
    expect(textOf(waiting)).toContain("open in their browser:\nhttps://example.com/sign");
    page.value = "signed";
    await finishInBrowser(runtime, page.id);
    const { taskId } = waiting.result._meta["toolwright/task"];
    await eventually(async () => expect(textOf(await wire.call("task_status", { taskId }))).toBe("signed"));
  });
});

describe("a link on a handler", () => {
  async function connect(fields) {
    const { page, tools } = pageAndTool(fields);
    const { fetch } = createHandler({ tools, log() {}, limits: { linkWait: 50 } });
    const url = await listenFor(async (incoming, outgoing) => {
      const init = { method: "POST", headers: incoming.headers, body: incoming, duplex: "half" };
      const response = await fetch(new Request("http://localhost/mcp", init));
      outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text());
    });
    return { page, wire: new Wire({ url }, MODERN, OPENS_LINKS) };
  }

  test("is asked for as often as on a server", async () => {
    const { page, wire } = await connect({ readOnly: true });
    const asked = finishOnAsk(wire, 5, () => (page.value = "signed"));
    expect(textOf(await wire.converse("visit"))).toContain("https://example.com/sign");
    expect(asked).toHaveLength(3);
    expect(textOf(await wire.converse("visit"))).toBe("signed");
  });

  test("goes to the model if the tool must not run twice", async () => {
    const { page, wire } = await connect({});
    expect(textOf(await wire.converse("visit"))).toContain("https://example.com/sign");
    expect(page.runs).toBe(1);
  });
});
