import { describe, expect, onTestFinished, test } from "vitest";
import { digest } from "../../src/core/crypto.ts";
import { defineApp, tool, z } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { emptyStore, listenFor, storeKinds } from "../support/stores.ts";
import { accept, join, MODERN, textOf } from "../support/wire.ts";

const yes = { consent: accept({ confirm: true }) };
const ada = { q: accept({ who: "Ada" }) };

/** Starts a server on `store`. Its tools note in `runs` each time that their code starts. */
async function start(store, runs, { consent = true, limits = {} } = {}) {
  const ask = async (_, { input }) => {
    runs.push("asked");
    return (await input("q", "Who?", { who: z.string() })).who;
  };
  const pay = () => {
    runs.push("paid");
    return "paid";
  };
  const app = defineApp({
    name: "shop",
    auth: false,
    limits: { shutdownGrace: 1, ...limits },
    authenticate: ({ headers }) => (headers.has("authorization") ? { id: headers.get("authorization") } : undefined),
  });
  const tools = {
    order: tool({ execute: ask }),
    look: tool({ readOnly: true, execute: ask }),
    pay: tool({ consent, execute: pay }),
    pay_and_order: tool({ consent, execute: ask }),
  };
  const server = await createServer({ app, tools, store, log() {} });
  onTestFinished(server.close);
  const url = await listenFor(server.handler);
  const as = (user) => join({ url }, { version: MODERN, user });
  return { close: server.close, as, wire: await as("ada") };
}

const stateOf = async (call) => (await call).result.requestState;
const retry = (wire, name, requestState, inputResponses) => wire.call(name, {}, { requestState, inputResponses });

/** The state with other fields, and with a checksum that fits, as anyone can compute it. */
function edited(state, changes) {
  const [payload, signature] = state.split(".");
  const fields = { ...JSON.parse(Buffer.from(payload, "base64url").toString()), ...changes };
  const signed = `${Buffer.from(JSON.stringify(fields)).toString("base64url")}.${signature}`;
  return `${signed}.${digest(signed)}`;
}

describe.each(storeKinds)("on %s", (kind) => {
  test.each([{ unstarted: true }, { unstarted: true, holder: "0" }])(
    "a state that is edited to %j does not run a tool again",
    async (changes) => {
      const runs = [];
      const { wire } = await start(await emptyStore(kind), runs);
      const state = await stateOf(wire.call("order"));
      await retry(wire, "order", state, ada);
      expect(textOf(await retry(wire, "order", edited(state, changes), ada))).toMatch(/not run again/);
      expect(runs).toEqual(["asked"]);
    },
  );

  test("nor does one of a call that has a remembered yes", async () => {
    const runs = [];
    const { wire } = await start(await emptyStore(kind), runs);
    const remember = { consent: accept({ confirm: true, remember: true }) };
    const state = await stateOf(retry(wire, "pay_and_order", await stateOf(wire.call("pay_and_order")), remember));
    const forged = edited(state, { unstarted: true });
    expect(textOf(await retry(wire, "pay_and_order", forged, ada))).toMatch(/not run again/);
    expect(runs).toEqual(["asked"]);
  });

  test.each([
    ["its answer", { consent: accept({ confirm: true, remember: true }) }],
    ["no answer", {}],
  ])("a used state that is sent again with %s runs nothing, though the yes is remembered", async (_, responses) => {
    const runs = [];
    const { wire } = await start(await emptyStore(kind), runs);
    const state = await stateOf(wire.call("pay"));
    await retry(wire, "pay", state, { consent: accept({ confirm: true, remember: true }) });
    expect((await retry(wire, "pay", state, responses)).result.isError).toBe(true);
    expect(runs).toEqual(["paid"]);
  });

  test("a used state runs nothing after a deploy that asks for no consent", async () => {
    const runs = [];
    const store = await emptyStore(kind);
    const { wire } = await start(store, runs);
    const state = await stateOf(wire.call("pay"));
    await retry(wire, "pay", state, yes);
    const next = await start(store, runs, { consent: false });
    expect(textOf(await retry(next.wire, "pay", state, yes))).toMatch(/not run again/);
    expect(runs).toEqual(["paid"]);
  });

  test("a yes is good once after a restart, with no key set up", async () => {
    const runs = [];
    const store = await emptyStore(kind);
    const before = await start(store, runs);
    const state = await stateOf(before.wire.call("pay"));
    await before.close();
    const { wire } = await start(store, runs);
    await Promise.all([1, 2, 3].map(() => retry(wire, "pay", state, yes)));
    expect(runs).toEqual(["paid"]);
  });

  test("replicas that ask for consent at the same time agree on the key", async () => {
    const runs = [];
    const store = await emptyStore(kind);
    const servers = [await start(store, runs), await start(store, runs)];
    const states = await Promise.all(servers.map(({ wire }) => stateOf(wire.call("pay"))));
    expect(textOf(await retry(servers[0].wire, "pay", states[1], yes))).toBe("paid");
    expect(textOf(await retry(servers[1].wire, "pay", states[0], yes))).toBe("paid");
  });
});

test("a change to any part of a state is refused", async () => {
  const { wire } = await start(":memory:", []);
  const state = await stateOf(wire.call("look"));
  for (const at of [0, state.indexOf(".") + 1, state.length - 1]) {
    const damaged = state.slice(0, at) + (state[at] === "A" ? "B" : "A") + state.slice(at + 1);
    expect((await retry(wire, "look", damaged, ada)).error.message).toMatch(/altered/);
  }
});

test.each(["bob", undefined])("a user's state is refused from %s", async (user) => {
  const { wire, as } = await start(":memory:", []);
  const state = await stateOf(wire.call("pay"));
  expect((await retry(await as(user), "pay", state, yes)).error.message).toMatch(/another call/);
});

test("a state expires, and its expiry cannot be moved", async () => {
  const runs = [];
  const { wire } = await start(":memory:", runs, { limits: { questionTtl: 1500 } });
  const state = await stateOf(wire.call("pay"));
  await new Promise((resolve) => setTimeout(resolve, 1600));
  expect(textOf(await retry(wire, "pay", state, yes))).toMatch(/question expired/);
  expect(textOf(await retry(wire, "pay", edited(state, { expires: 1e15 }), yes))).toMatch(/not run again/);
  expect(runs).toEqual([]);
});

test("a server with another store runs only a repeatable call again", async () => {
  const runs = [];
  const [one, other] = [await start(":memory:", []), await start(":memory:", runs)];
  expect(textOf(await retry(other.wire, "pay", await stateOf(one.wire.call("pay")), yes))).toMatch(/not run again/);
  expect(textOf(await retry(other.wire, "look", await stateOf(one.wire.call("look")), ada))).toBe("Ada");
  expect(runs).toEqual(["asked"]);
});
