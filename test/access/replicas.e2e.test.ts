import { describe, expect, test } from "vitest";
import { openBank } from "../support/bank.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually, serve } from "../support/process.ts";
import { roundRobin, storeKinds } from "../support/stores.ts";
import { accept, connectToProcess, join, LEGACY, MODERN, textOf } from "../support/wire.ts";

describe.each(storeKinds)("two processes on one %s store, behind a round-robin proxy", (storeKind) => {
  async function replicas() {
    const bank = await openBank(storeKind);
    const servers = await Promise.all([serve("http", bank.options), serve("http", bank.options)]);
    return { ...bank, servers, url: await roundRobin(servers.map(({ url }) => url)) };
  }

  test.each(officialClients)("serve the official client %s: consent, grants, limits and cancellation", async (kind) => {
    const { url, done } = await replicas();
    let asked = 0;
    const handlers = { "elicitation/create": () => (asked++, accept({ confirm: true, remember: true })) };
    const { call } = await connectOfficial(kind, url, handlers, {
      requestInit: { headers: { authorization: "Bearer ada" } },
    });
    const text = async (name, args?) => (await call(name, args)).content[0].text;

    expect([await text("close"), await text("sweep"), asked]).toEqual(["closed", "swept", 3]);
    for (const amount of [1, 2, 3]) await text("pay", { amount });
    expect([done(), asked]).toEqual([["closed", "counted", "swept", "paid 1", "paid 2", "paid 3"], 4]);
    expect([await text("quote"), await text("quote"), await text("quote")]).toEqual([
      "1.5",
      "1.5",
      expect.stringContaining("rate limit"),
    ]);

    const controller = new AbortController();
    await call("wait", {}, { signal: controller.signal, onprogress: () => controller.abort() }).catch(() => {});
    await eventually(() => expect(done()).toContain("aborted"));
  });

  test("share a session's questions, log level, subscriptions and end", async () => {
    const { url, servers } = await replicas();
    const [one, other] = servers;
    const wire = await join({ url }, { version: LEGACY });
    wire.onQuestion = () => accept({ name: "Ada" });
    expect(textOf(await wire.call("greet"))).toBe("Hello, Ada");

    wire.server = one;
    await wire.openStream();
    await wire.request("logging/setLevel", { level: "debug" });
    wire.server = other;
    await wire.request("resources/subscribe", { uri: "rates://today" });
    void wire.call("wait");
    await Promise.all([wire.seen("notifications/message"), wire.seen("notifications/resources/updated")]);
    await fetch(one.url, { method: "DELETE", headers: { "mcp-session-id": wire.session } });
    expect((await wire.request("ping")).status).toBe(404);
  });

  test("let one approval through once, wherever it is sent, also after its process has died", async () => {
    const { servers, done } = await replicas();
    const wires = await Promise.all(servers.map((server) => join(server, { version: MODERN, user: "ada" })));
    const approve = (wire, { result }) =>
      wire.call(
        "close",
        {},
        { requestState: result.requestState, inputResponses: { consent: accept({ confirm: true }) } },
      );
    const first = await wires[0].call("close");
    await Promise.all([1, 0, 1, 0].map((index) => approve(wires[index], first)));
    expect(done()).toEqual(["closed"]);

    const second = await wires[0].call("close");
    servers[0].child.kill("SIGKILL");
    await servers[0].exited;
    expect(textOf(await approve(wires[1], second))).toBe("closed");
    expect(textOf(await approve(wires[1], second))).toMatch(/used already/);
  });
});

test.each(["1.32", "2.6 on 2025-11-25"])(
  "the official client %s keeps working, and is asked, after a restart",
  async (kind) => {
    const { options } = await openBank();
    const { server } = await connectToProcess({ transport: "http", version: LEGACY, ...options });
    const { call } = await connectOfficial(kind, server.url, { "elicitation/create": () => accept({ confirm: true }) });
    server.child.kill("SIGKILL");
    await server.exited;
    await serve("http", { ...options, args: ["--port", new URL(server.url).port] });
    expect((await call("close")).content[0].text).toBe("closed");
  },
);
