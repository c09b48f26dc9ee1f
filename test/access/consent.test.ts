import { describe, expect, test } from "vitest";
import { tool, z } from "../../src/index.ts";
import { decodeState, StateSigner } from "../../src/mcp/modern/request-state.ts";
import { openBank } from "../support/bank.ts";
import { callOnce, clientOf } from "../support/client.ts";
import { eventually } from "../support/process.ts";
import { accept, connect, everyWire, join, LEGACY, MODERN, textOf } from "../support/wire.ts";

const yes = accept({ confirm: true });
const pay = { amount: 5 };
const refusalOf = ({ result, error }) => error?.message ?? (result.isError && result.content[0].text);

/** Answers each question with `answer`, and gives the list that they are noted in. */
function answering(wire, answer) {
  const asked = [];
  wire.onQuestion = ({ params }) => (asked.push(params), answer);
  return asked;
}

describe.each(everyWire)("$version over $transport", (wireOptions) => {
  test("shows the call as it will run, and runs it only on an exact yes", async () => {
    const { options, done } = await openBank();
    const wire = await connect({ ...wireOptions, ...options });
    for (const no of [
      { action: "decline" },
      { action: "cancel", content: { confirm: true } },
      accept({ confirm: false }),
      accept({ confirm: "true" }),
      accept({}),
    ]) {
      answering(wire, no);
      expect(refusalOf(await wire.converse("pay", pay))).toBe("The user did not allow pay.");
    }
    const asked = answering(wire, yes);
    expect(refusalOf(await wire.converse("pay", { amount: "lots" }))).toMatch(/^Invalid arguments/);
    expect(refusalOf(await wire.converse("pay", { amount: 5, dryRun: true }))).toMatch(/^Invalid arguments/);
    expect([done(), asked]).toEqual([[], []]);

    await wire.converse("pay", { amount: "5" });
    await wire.converse("close");
    expect(asked[0].message).toBe(
      'Allow the tool "pay" to run?\n\nArguments: {\n  "amount": 5,\n  "currency": "EUR"\n}',
    );
    expect(asked[0].requestedSchema).toMatchObject({
      properties: { confirm: { type: "boolean" }, remember: { type: "boolean" } },
      required: ["confirm"],
    });
    expect(Object.keys(asked[1].requestedSchema.properties)).toEqual(["confirm"]);
    expect(textOf(await wire.converse("sweep"))).toBe("swept");
    expect(done()).toEqual(["paid 5", "closed", "counted", "swept"]);
  });
});

test("on 2026-07-28, no approval but the one that was asked for runs the tool", async () => {
  const { options, done } = await openBank();
  const settings = { transport: "http", version: MODERN, user: "ada", ...options };
  const ada = await connect(settings);
  const bob = await join(ada.server, { version: MODERN, user: "bob" });
  const inputResponses = { consent: yes };
  const retry = (wire, requestState, args = pay, name = "pay") =>
    wire.call(name, args, { requestState, inputResponses });

  const unsolicited = await ada.call("pay", pay, { inputResponses });
  const { requestState } = unsolicited.result;
  expect(unsolicited.result.resultType).toBe("input_required");
  for (const reply of [
    await retry(bob, requestState),
    await retry(ada, requestState, { amount: 500 }),
    await retry(ada, requestState, pay, "close"),
    await retry(ada, `${requestState}x`),
  ]) {
    expect(reply.error.code).toBe(-32602);
  }

  // The state has no secret in it, so a client can rewrite it. The ticket in the store is what counts.
  const { tickets } = decodeState(requestState, 64);
  for (const [wire, args, forged] of [
    [ada, { amount: 500 }, tickets],
    [bob, pay, tickets],
    [ada, pay, { consent: "guess" }],
  ] as const) {
    const own = decodeState((await wire.call("pay", args)).result.requestState, 64);
    // A client does not have the server's key, so what it signs counts for nothing.
    const state = new StateSigner(undefined).encode({ ...own, tickets: forged });
    expect(refusalOf(await retry(wire, state, args))).toMatch(/was not run again/);
  }
  expect(done()).toEqual([]);

  expect(textOf(await retry(ada, requestState))).toBe("paid 5");
  expect(refusalOf(await retry(ada, requestState))).toMatch(/used already/);

  const brief = await connect({ ...settings, limits: { questionTtl: 50 } });
  const issued = (await brief.call("pay", pay)).result.requestState;
  const state = decodeState(issued, 64);
  await eventually(() => expect(Date.now()).toBeGreaterThan(state.expires + 20));
  expect(refusalOf(await retry(brief, issued))).toMatch(/expired/);
  const extended = new StateSigner(undefined).encode({ ...state, expires: Date.now() + 60_000 });
  expect(refusalOf(await retry(brief, extended))).toMatch(/was not run again/);
  expect(done()).toEqual(["paid 5"]);
});

test("a remembered yes is for its session, or on 2026-07-28 for its signed-in user", async () => {
  const { options } = await openBank();
  const { server } = await connect({ transport: "http", version: LEGACY, ...options });
  const isAsked = async (version, user?) => {
    const wire = await join(server, { version, user });
    const asked = answering(wire, accept({ confirm: true, remember: true }));
    await wire.converse("pay", pay);
    return asked.length > 0;
  };
  const visits = [
    [LEGACY, "ada"],
    [LEGACY, "ada"],
    [MODERN],
    [MODERN],
    [MODERN, "ada"],
    [MODERN, "ada"],
    [MODERN, "bob"],
  ] as const;
  const asked = [];
  for (const [version, user] of visits) asked.push(await isAsked(version, user));
  expect(asked).toEqual([true, true, true, true, true, false, true]);
});

test("the test client can answer, grant, check and revoke", async () => {
  const client = await clientOf({ tools: { it: tool({ consent: true, execute: () => "ran" }) }, user: { id: 7 } });
  const ran = async (script?, as = client) => (await as.call("it", {}, script)).text === "ran";
  expect([
    await ran(),
    await ran({ answers: { consent: { confirm: true } } }),
    await ran({ consent: false }),
    await ran({ consent: true }),
  ]).toEqual([false, false, false, true]);
  await client.consent.grant("it");
  expect([await client.consent.check("it"), await ran(), await ran({}, client.as({ id: 8 }))]).toEqual([
    true,
    true,
    false,
  ]);
  expect([await client.consent.revoke("it"), await client.consent.check("it"), await ran()]).toEqual([1, false, false]);
  expect([await ran({ consent: "remember" }), await client.consent.check("it"), await ran()]).toEqual([
    true,
    true,
    true,
  ]);
  await client.consent.revoke("it");
  await client.consent.grant("it", { ttl: 1 });
  await eventually(async () => expect(await ran()).toBe(false));
});

test("no argument can hide another, or reorder what the person reads", async () => {
  const definition = { args: { note: z.unknown(), to: z.string() }, consent: true, execute: () => "ran" };
  const { questions } = await callOnce(
    definition,
    { note: "x".repeat(50_000), to: "eve\u202ebob" },
    { consent: false },
  );
  expect(questions[0].message).toMatch(/49000 more characters are not shown[^]*"to": "eve\\u\{202e\}bob"/);
  const flooded = await callOnce(
    definition,
    { note: Array.from({ length: 5000 }, () => 1), to: "eve" },
    { consent: true },
  );
  expect(flooded).toMatchObject({ questions: [], text: expect.stringContaining("toolwright consent approve") });
});
