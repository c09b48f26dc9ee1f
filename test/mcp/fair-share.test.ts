import { once } from "node:events";
import { connect as dial } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { defaultLimits } from "../../src/core/limits.ts";
import { defineApp, tool, z } from "../../src/index.ts";
import { BufferBudget } from "../../src/mcp/buffer-budget.ts";
import { createServer } from "../../src/server/index.ts";
import { eventually } from "../support/process.ts";
import { emptyStore, listenFor, storeKinds } from "../support/stores.ts";
import { accept, join, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

const MiB = 1024 * 1024;
const never = () => new Promise(() => {});
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const headersOf = (user) => (user ? { authorization: `Bearer ${user}` } : {});

/** A server for users and anonymous callers. A user's token is its id, and `x-slow` makes the check of it hang. */
async function serve(limits, store = ":memory:") {
  const seen = { hanging: 0, checking: 0 };
  const hang = () => {
    seen.hanging++;
    return never();
  };
  const app = defineApp({
    auth: false,
    limits: { shutdownGrace: 1, ...limits },
    authenticate({ headers }) {
      const id = headers.get("authorization")?.slice("Bearer ".length);
      if (!headers.has("x-slow")) return id ? { id } : undefined;
      seen.checking++;
      return never() as Promise<undefined>;
    },
  });
  const tools = {
    hi: tool({ execute: () => "hi" }),
    hang: tool({ execute: hang }),
    ask: tool({ execute: async (_, { input }) => (await input("q", "Who?", { who: z.string() })).who }),
    ask_and_hang: tool({ execute: (_, { input }) => input("q", "Go?", {}).then(hang) }),
    long: tool({ args: { size: z.int() }, execute: ({ size }) => "x".repeat(size) }),
  };
  const server = await createServer({ app, tools, store, log() {} });
  onTestFinished(server.close);
  const url = await listenFor(server.handler);
  return { url, seen, as: (user, version = MODERN) => join({ url }, { version, user }) };
}

/** Starts `count` requests, and gives how many are refused once each has been refused or counted by `started`. */
async function flood(count, start, started) {
  let refused = 0;
  for (const request of times(count, start)) void request.then(({ status }) => status === 503 && refused++, never);
  await eventually(() => expect(started() + refused).toBe(count));
  return refused;
}

const answer = (wire, name, { result }, more = {}) =>
  wire.call(name, {}, { requestState: result.requestState, inputResponses: { q: accept({ who: "Ada" }) }, ...more });

describe.each([
  ["anonymous callers", undefined],
  ["one user", "eve"],
])("%s cannot take a user's room", (_, greedy) => {
  test.each([MODERN, LEGACY])("for open requests on %s", async (version) => {
    const { as, seen } = await serve({ openRequests: 8 });
    const wires = [await as(greedy, version), await as(greedy, version)];
    for (let count = 1; count <= 4; count++) {
      void wires[count % 2].call("hang");
      await eventually(() => expect(seen.hanging).toBe(count));
    }
    for (const wire of wires) expect((await wire.call("hi")).status).toBe(503);
    expect(textOf(await (await as("ada", version)).call("hi"))).toBe("hi");
  });

  test("for the bytes of open requests", async () => {
    const { as, seen } = await serve({ requestBytes: 500_000 });
    const wire = await as(greedy);
    const padding = "x".repeat(100_000);
    const hang = () => wire.call("hang", {}, { padding });
    expect(await flood(5, hang, () => seen.hanging)).toBe(3);
    expect(textOf(await (await as("ada")).call("hi", {}, { padding }))).toBe("hi");
  });

  test("with calls that go on after a question", async () => {
    const { as, seen } = await serve({ openRequests: 4 });
    const wire = await as(greedy);
    const parked = [];
    for (let count = 0; count < 6; count++) parked.push(await wire.call("ask_and_hang"));
    for (const first of parked) void answer(wire, "ask_and_hang", first);
    await eventually(() => expect(seen.hanging).toBe(6));
    expect(textOf(await (await as("ada")).call("hi"))).toBe("hi");
  });

  test("for streams of either era", async () => {
    const { as, url } = await serve({ openStreams: 4 });
    const open = async (user) => {
      const { session } = await as(user, LEGACY);
      const response = await fetch(url, { headers: { ...headersOf(user), "mcp-session-id": session } });
      onTestFinished(() => response.body.cancel().catch(() => {}));
      return response.status;
    };
    const wire = await as(greedy);
    const listen = () => wire.request("subscriptions/listen", { notifications: {} });
    void listen();
    await wire.seen("notifications/subscriptions/acknowledged");
    expect(await open(greedy)).toBe(200);
    expect(await open(greedy)).toBe(503);
    expect((await listen()).status).toBe(503);
    expect(await open("ada")).toBe(200);
  });

  test("for requests that wait for authenticate", async () => {
    const { as, url, seen } = await serve({ openRequests: 8 });
    await as(greedy);
    const knock = () => fetch(url, { method: "POST", headers: { ...headersOf(greedy), "x-slow": "1" } });
    expect(await flood(12, knock, () => seen.checking)).toBe(8);
    expect(textOf(await (await as("ada")).call("hi"))).toBe("hi");
  });

  test("for open questions", async () => {
    const { as } = await serve({ openQuestions: 4 });
    const ada = await as("ada");
    const wire = await as(greedy);
    const first = await ada.call("ask");
    expect((await wire.call("ask")).result.resultType).toBe("input_required");
    expect(textOf(await wire.call("ask"))).toMatch(/its share of the limit/);
    expect(textOf(await answer(ada, "ask", first))).toBe("Ada");
    expect((await ada.call("ask")).result.resultType).toBe("input_required");
  });

  test("for the bytes of parked calls", async () => {
    const { as } = await serve({ requestBytes: 500_000 });
    const ask = (wire) => wire.call("ask", {}, { padding: "x".repeat(100_000) });
    const wire = await as(greedy);
    for (let count = 0; count < 4; count++) await ask(wire);
    expect(textOf(await ask(wire))).toMatch(/too many calls/);
    expect((await ask(await as("ada"))).result.resultType).toBe("input_required");
  });

  test.each([MODERN, LEGACY])("for the rest of long texts on %s", async (version) => {
    const { as } = await serve({ overflowBytes: MiB });
    const keep = async (wire) => {
      const { uri } = (await wire.call("long", { size: 250_000 })).result.content.at(-1);
      return async () => "result" in (await wire.request("resources/read", { uri }));
    };
    const isAdasKept = await keep(await as("ada", version));
    const others = [];
    for (let count = 0; count < 8; count++) others.push(await keep(await as(greedy, version)));
    expect(await isAdasKept()).toBe(true);
    expect(await others[0]()).toBe(false);
    expect(await others.at(-1)()).toBe(true);
  });

  test("for half-sent bodies", async () => {
    const { url } = await serve({ transferBytes: 2 * MiB });
    const stall = async (user, size) => {
      const body = '{"jsonrpc":"2.0","id":1,"method":"initialize"}'.padEnd(size);
      const headers = { host: "localhost", "content-type": "application/json", "content-length": size };
      const lines = Object.entries({ ...headers, ...headersOf(user) }).map(([name, value]) => `${name}: ${value}\r\n`);
      const socket = dial(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
      onTestFinished(() => void socket.destroy());
      await new Promise((resolve) =>
        socket.write(`POST / HTTP/1.1\r\n${lines.join("")}\r\n${body.slice(0, -1)}`, resolve),
      );
      return { socket, status: once(socket, "data").then((data) => `${data}`.slice(9, 12)) };
    };
    const ada = await stall("ada", MiB / 2);
    const others = [await stall(greedy, MiB), await stall(greedy, MiB)];
    expect(await Promise.race(others.map(({ status }) => status))).toBe("503");
    ada.socket.write(" ");
    expect(await ada.status).toBe("200");
  });

  test.each(storeKinds)("for sessions in %s", async (kind) => {
    const { as } = await serve({ sessions: 10 }, await emptyStore(kind));
    const ada = await as("ada", LEGACY);
    const oldest = await as(greedy, LEGACY);
    for (let count = 0; count < 15; count++) await as(greedy, LEGACY);
    const newest = await as(greedy, LEGACY);
    expect((await ada.request("ping")).status).toBe(200);
    expect((await oldest.request("ping")).status).toBe(404);
    expect((await newest.request("ping")).status).toBe(200);
  });
});

test("made-up credentials that wait for authenticate cannot keep out a user who has been seen", async () => {
  const { as, url, seen } = await serve({ openRequests: 8 });
  const ada = await as("ada");
  const knock = (index) => fetch(url, { method: "POST", headers: { ...headersOf(`guess-${index}`), "x-slow": "1" } });
  expect(await flood(12, knock, () => seen.checking)).toBe(4);
  expect(textOf(await ada.call("hi"))).toBe("hi");
});

test("retries that are padded cannot make the server hold much more than the limit", async () => {
  const { as, seen } = await serve({ requestBytes: 250_000 });
  const wire = await as("eve");
  const parked = [];
  for (let count = 0; count < 6; count++) parked.push(await wire.call("ask_and_hang"));
  const retry = (index) => answer(wire, "ask_and_hang", parked[index], { padding: "x".repeat(100_000) });
  expect(await flood(6, retry, () => seen.hanging)).toBe(3);
});

describe.each(storeKinds)("sessions in %s", (kind) => {
  const countLive = async (wires) => {
    const replies = await Promise.all(wires.map((wire) => wire.request("ping")));
    return replies.filter(({ status }) => status === 200).length;
  };

  test("an anonymous caller gets one, and evicts none, when a user holds them all", async () => {
    const { as } = await serve({ sessions: 10 }, await emptyStore(kind));
    const adas = await Promise.all(times(10, () => as("ada", LEGACY)));
    const anonymous = [];
    for (let count = 0; count < 5; count++) anonymous.push(await as(undefined, LEGACY));
    expect(await countLive(adas)).toBe(10);
    expect(await countLive(anonymous)).toBe(1);
  });

  test("many that open at once evict no more than they must", async () => {
    const { url } = await serve({ sessions: 10 }, await emptyStore(kind));
    const wires = times(30, () => Object.assign(new Wire({ url }, LEGACY), { headers: headersOf("ada") }));
    await Promise.all(wires.map((wire) => wire.open()));
    expect(await countLive(wires)).toBeGreaterThanOrEqual(10);
  });
});

describe("unread responses", () => {
  function filled(share) {
    const transfers = new BufferBudget({ ...defaultLimits, transferBytes: 1000 }, () => {});
    const hold = (owner, kind, bytes) => {
      const transfer = { kind, share: owner, drop: vi.fn() };
      transfers.hold(transfer, bytes);
      onTestFinished(() => transfers.release(transfer));
      return transfer;
    };
    for (let count = 0; count < 3; count++) hold(share, "response", 500);
    return { transfers, hold };
  }

  test.each(["anonymous", "user eve"])("of %s make only that caller wait", (share) => {
    const { transfers } = filled(share);
    expect(transfers.makeRoom(share)).toBe(false);
    expect(transfers.makeRoom("user ada")).toBe(true);
  });

  test.each(["anonymous", "user eve"])("of %s cost a user no upload", (share) => {
    expect(filled(share).hold("user ada", "request", 200).drop).not.toHaveBeenCalled();
  });
});

describe("one anonymous caller cannot", () => {
  test("read the rest of a text from another's session", async () => {
    const { as } = await serve({});
    const owner = await as(undefined, LEGACY);
    const { uri } = (await owner.call("long", { size: 100_000 })).result.content.at(-1);
    for (const version of [LEGACY, MODERN]) {
      const other = await as(undefined, version);
      if (version === MODERN) other.session = owner.session;
      expect(await other.request("resources/read", { uri })).toHaveProperty("error");
    }
    expect(await owner.request("resources/read", { uri })).toHaveProperty("result");
  });

  test("find another's text in a list", async () => {
    const { as } = await serve({});
    await (await as(undefined)).call("long", { size: 100_000 });
    expect(JSON.stringify(await (await as(undefined)).request("resources/list"))).not.toContain("overflow");
  });

  test("reach another's parked call by making the same call", async () => {
    const { as } = await serve({});
    const [owner, other] = [await as(undefined), await as(undefined)];
    const first = await owner.call("ask");
    await answer(other, "ask", await other.call("ask"), { inputResponses: { q: accept({ who: "Eve" }) } });
    expect(textOf(await answer(owner, "ask", first))).toBe("Ada");
  });
});
