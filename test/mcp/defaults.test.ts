import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { eventually } from "../support/process.ts";
import { accept, connect, everyWire, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

const MiB = 1024 * 1024;

describe.each(everyWire)("$version over $transport", (options) => {
  const isHttp = options.transport === "http";
  const goesOn = async (wire) => expect(textOf(await wire.call("add", { a: 1, b: 2 }))).toBe("3");
  const logged = (wire, pattern) => eventually(() => expect(wire.server.stderr).toMatch(pattern));

  test("refuses a message that is too large, too deep or malformed, and goes on", async () => {
    const wire = await connect(options);
    const refusal = async (body) => {
      const status = await wire.sendText(body);
      await eventually(() => expect(wire.inbox).toHaveLength(1));
      const { id, error } = wire.inbox.pop();
      return { id, status, ...error };
    };
    const call = (text) =>
      JSON.stringify(wire.message("tools/call", { name: "repeat", arguments: { text, times: 0 } }));

    expect(await refusal(call("x".repeat(5 * MiB)))).toEqual({
      id: isHttp ? undefined : wire.lastId,
      status: isHttp ? 413 : undefined,
      code: -32600,
      message: "The message is too large: the limit is 4194304 bytes.",
    });
    const deep = call("DEEP").replace('"DEEP"', "[".repeat(100_000) + "]".repeat(100_000));
    expect(await refusal(deep)).toMatchObject({
      id: wire.lastId,
      code: -32600,
      message: expect.stringContaining("64 levels"),
    });
    expect(await refusal('{"jsonrpc":')).toMatchObject({ status: isHttp ? 400 : undefined, code: -32700 });
    expect(await refusal(Buffer.from([0x22, 0xff, 0x22]))).toMatchObject({
      code: -32700,
      message: expect.stringContaining("UTF-8"),
    });
    for (const body of [
      "null",
      "{}",
      '{"jsonrpc":"2.0","id":null,"method":"ping"}',
      '{"jsonrpc":"2.0","id":1.5,"method":"ping"}',
    ]) {
      expect(await refusal(body)).toMatchObject({ code: -32600 });
    }
    expect((await wire.call("repeat", { text: "x".repeat(3 * MiB), times: 0 })).result.isError).toBeUndefined();
    await goesOn(wire);
  });

  test("says what is wrong with each argument, and what became of undeclared ones", async () => {
    const wire = await connect(options);
    const bad = await wire.call("add", { a: "two", precision: 12 });
    expect(bad.result.isError).toBe(true);
    expect(textOf(bad).split("\n")).toEqual([
      "Invalid arguments for add:",
      '- a: got "two". Allowed: a number.',
      "- b: missing. Allowed: a number.",
      "- precision: got 12. Allowed: an integer (at least 0, at most 9).",
    ]);
    const misspelt = await wire.call("add", { a: 1, b: 2, precison: 1 });
    expect(misspelt.result.isError).toBe(true);
    expect(textOf(misspelt)).toContain('- precison: got 1. No such argument. Did you mean "precision"?');
    expect(textOf(await wire.call("add", { a: 1, b: 2, colour: "red" }))).toBe(
      '3\nNote: ignored "colour". This tool has no such argument.',
    );
    expect((await wire.call("add", [1, 2])).error.code).toBe(-32602);
  });

  test("logs an unexpected error with its stack, and shows its text only on stdio", async () => {
    const wire = await connect(options);
    const reply = await wire.call("crash");
    await logged(wire, /error id \w+\)\n\s+Error: password is swordfish\n\s+at .*unruly\.ts:14/);
    const id = /error id (\w+)/.exec(wire.server.stderr)[1];
    expect(reply.result.isError).toBe(true);
    expect(textOf(reply)).toBe(
      isHttp ? `Tool "crash" failed unexpectedly. The server's log has error id ${id}.` : "password is swordfish",
    );
    expect(wire.server.stderr + JSON.stringify(wire.inbox)).not.toContain("hidden-token");
    expect(isHttp && JSON.stringify(wire.inbox).includes("swordfish")).toBe(false);
  });

  test("times out a call without progress, but not one that reports it or waits for an answer", async () => {
    const wire = await connect({ ...options, limits: { timeout: 700 } });
    wire.onQuestion = () => sleep(900, accept({ dish: "soup" }));
    const replies = await Promise.all([
      wire.call("hang"),
      wire.call("cook", { steps: 25, pause: 50 }),
      wire.converse("order"),
    ]);
    expect(replies.map(textOf)).toEqual(['Tool "hang" timed out after 0.7 s without progress.', "cooked", "1 soup"]);
    expect(textOf(await wire.call("events"))).toBe("before,TimeoutError,after");
  });

  test("caps the number of open questions", async () => {
    const wire = await connect({ ...options, limits: { openQuestions: 2 } });
    void wire.call("order");
    void wire.call("order");
    let started = "";
    await eventually(async () =>
      expect((started += textOf(await wire.call("events"))).match(/before/g)).toHaveLength(2),
    );
    expect(textOf(await wire.call("order"))).toMatch(/already has 2 questions open/);
  });

  test("fires the signal of a call whose caller leaves", async () => {
    const wire = await connect({ ...options, limits: { shutdownGrace: 100 } });
    void wire.call("hang", { quiet: true });
    await logged(wire, /hanging/);
    if (isHttp) await wire.cancel(wire.lastId);
    else wire.server.pipes.stdin.end();
    await eventually(async () =>
      expect(isHttp ? textOf(await wire.call("events")) : wire.server.stderr).toContain("AbortError"),
    );
  });

  test("cuts long text, and links to the rest", async () => {
    const wire = await connect(options);
    for (const [text, times, headLength] of [
      ["line\n", 3000, 10_000],
      ["é", 40_000, 25_600],
      ["x", 9 * MiB, 51_200],
    ] as const) {
      const [head, notice, link] = (await wire.call("repeat", { text, times })).result.content;
      expect(head.text).toHaveLength(headLength);
      expect(notice.text).toContain(link.uri);
      let whole = head.text;
      for (let uri = link.uri; uri;) {
        const [part, more] = (await wire.request("resources/read", { uri })).result.contents;
        whole += part.text;
        uri = more && /toolwright:[^\]]+/.exec(more.text)[0];
      }
      expect(whole === text.repeat(times)).toBe(true);
    }
    expect((await wire.call("repeat", { text: "line\n", times: 2000 })).result.content).toHaveLength(1);
  });

  test("lets the rest of a long text expire", async () => {
    const wire = await connect({ ...options, limits: { overflowTtl: 50 } });
    const { uri } = (await wire.call("repeat", { text: "x", times: 60_000 })).result.content[2];
    await eventually(async () => expect((await wire.request("resources/read", { uri })).error.data).toEqual({ uri }));
  });

  test("never cuts structured data: past the limit the call fails", async () => {
    const wire = await connect(options);
    const { result } = await wire.call("repeat", { text: "x", times: 100_000, asData: true });
    expect(result.structuredContent.text).toHaveLength(100_000);
    expect(result.content[0].text).toHaveLength(51_200);
    const failed = await wire.call("repeat", { text: "x", times: 5 * MiB, asData: true });
    expect(failed.result).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("limit of 4194304") }],
    });
  });
});

test("another HTTP caller cannot read the rest of a session's long text", async () => {
  const owner = await connect({ transport: "http", version: LEGACY });
  const { uri } = (await owner.call("repeat", { text: "x", times: 60_000 })).result.content[2];
  for (const version of [LEGACY, MODERN]) {
    const stranger = new Wire(owner.server, version);
    await stranger.open();
    expect((await stranger.request("resources/read", { uri })).error.message).toMatch(/no resource/);
  }
  expect((await owner.request("resources/read", { uri })).result.contents[0].text).toHaveLength(8800);
});
