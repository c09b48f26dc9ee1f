import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { countCall } from "../../src/store/rates.ts";
import { eventually, folderWith } from "../support/process.ts";
import { emptyStore, storeAt, storeKinds } from "../support/stores.ts";
import { connect, LEGACY, textOf } from "../support/wire.ts";

const later = () => Date.now() + 60_000;
const binding = { owner: "me", tool: "pay", digest: "d" };

describe.each(storeKinds)("on %s", (kind) => {
  const pair = async () => {
    const address = await emptyStore(kind);
    const stores = [storeAt(address), storeAt(address)];
    for (const store of stores) await store.open();
    return stores;
  };

  test("several connections of one process open an empty store at once, and exactly one migrates it", async () => {
    const address = await emptyStore(kind);
    // Each begins a few microtasks after the last, and so meets another at a different point of its migration.
    const opening = Array.from({ length: 8 }, async (_, index) => {
      for (let tick = 0; tick < index * 7; tick++) await Promise.resolve();
      return (await storeAt(address).open()).found;
    });
    expect((await Promise.all(opening)).filter((found) => found === 0)).toHaveLength(1);
  });

  test("a process goes on after a later format has added a column to every table", async () => {
    const [store] = await pair();
    for (const table of ["consent_requests", "grants", "rates", "events"])
      await store.query(`ALTER TABLE toolwright_${table} ADD COLUMN later TEXT`);
    const request = { ...binding, id: "r", state: "pending" as const, details: "", expires_at: later() };
    const grant = { holder: "me", tool: "pay", question: "", expires_at: later() };
    await store.consents.addRequest(request);
    await store.consents.addGrant(grant);
    store.events.publish("t", {});
    await store.events.flush();
    expect([await store.consents.requests(), await store.consents.grants()]).toEqual([[request], [grant]]);
    expect((await countCall(store.query, "b", 1000)).calls).toBe(1);
    expect(await store.query("SELECT id FROM toolwright_events")).toHaveLength(1);
  });

  test("a request is used once, by its own call, and not after it expires", async () => {
    const stores = await pair();
    const { consents } = stores[0];
    const add = (id, state, expires_at = later()) =>
      consents.addRequest({ ...binding, id, state, details: "", expires_at });
    const race = async (take) =>
      (await Promise.all([0, 1, 0, 1].map((i) => take(stores[i].consents)))).filter(Boolean).length;
    await Promise.all([add("asked", "asked"), add("old", "asked", 1), add("pending", "pending")]);
    for (const other of [{ owner: "you" }, { tool: "close" }, { digest: "e" }])
      expect(await consents.takeAsked("asked", { ...binding, ...other })).toBe(false);
    expect([
      await consents.takeAsked("old", binding),
      await consents.takeAsked("pending", binding),
      await consents.approve("asked", later()),
    ]).toEqual([false, false, false]);
    expect(await race((table) => table.takeAsked("asked", binding))).toBe(1);
    expect(await consents.takeVerdict(binding)).toBeUndefined();
    expect(await race((table) => table.approve("pending", later()))).toBe(1);
    expect(await race((table) => table.takeVerdict(binding))).toBe(1);
    await add("refused", "pending");
    expect(await race((table) => table.deny({ id: "refused", state: "pending" }, later()))).toBe(1);
    expect(await consents.approve("refused", later())).toBe(false);
    expect(await consents.takeVerdict(binding)).toBe("denied");
  });

  test("a revocation takes a holder's sessions along, and nobody else's", async () => {
    const [{ consents }] = await pair();
    const holders = ["ü'%", "ü'%\nsession 1", "ü'%2", "üx"];
    for (const holder of [...holders, holders[0]])
      await consents.addGrant({ holder, tool: "pay", question: "", expires_at: later() });
    expect(await consents.revoke("pay", holders[0])).toBe(2);
    expect(
      await Promise.all(
        holders.map((holder) =>
          consents.granted([holder], "pay").then((all) => all.some((question) => ["", "*"].includes(question))),
        ),
      ),
    ).toEqual([false, false, true, true]);
    expect([(await consents.granted(holders, "pay")).includes(":other"), await consents.revoke("pay")]).toEqual([
      false,
      2,
    ]);
  });

  test("no call is lost from a count, and a window ends", async () => {
    const stores = await pair();
    const counts = await Promise.all(Array.from({ length: 20 }, (_, i) => countCall(stores[i % 2].query, "b", 60_000)));
    expect(new Set(counts.map(({ calls }) => calls)).size).toBe(20);
    await countCall(stores[0].query, "short", 20);
    await eventually(async () => expect((await countCall(stores[1].query, "short", 20)).calls).toBe(1));
  });

  test("a window does not grow when the clock is set back", async () => {
    const { query } = storeAt(await emptyStore(kind));
    await countCall(query, "b", 60_000);
    const now = Date.now;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() - 3_600_000);
    onTestFinished(() => clock.mockRestore());
    expect((await countCall(query, "b", 60_000)).expires_at).toBeLessThanOrEqual(Date.now() + 60_000);
    expect((await countCall(query, "b", 60_000)).calls).toBe(2);
  });

  test("sessions are trimmed by age, and no edit of one is lost", async () => {
    const stores = await pair();
    const { sessions } = stores[0];
    for (const [i, id] of ["a", "b", "c"].entries())
      await sessions.add(id, {
        owner: "",
        handshake: "",
        severity: 1,
        subscriptions: "",
        expires_at: later() + i * 1000,
      });
    await sessions.trim(2, later() + 5000);
    await Promise.all(
      Array.from({ length: 8 }, (_, i) => stores[i % 2].sessions.editSubscriptions("c", (text) => `${text}x`)),
    );
    expect([
      await sessions.get("a"),
      (await sessions.get("b")).severity,
      (await sessions.get("c")).subscriptions,
    ]).toEqual([undefined, 1, "xxxxxxxx"]);
  });

  test("events reach the others whole and in order, and not their sender", async () => {
    const stores = await pair();
    const heard = [[], []];
    for (const [i, { events }] of stores.entries()) {
      events.on("t", (data) => heard[i].push(data));
      await events.start();
    }
    const sent = (from) => Array.from({ length: 40 }, (_, n) => ({ from, n, text: "\0é?" }));
    for (const [i, { events }] of stores.entries()) for (const data of sent(i)) events.publish("t", data);
    await eventually(() => expect(heard).toEqual([sent(1), sent(0)]));
  });
});

test("state is opened on first need, in the project, private and ignored by git", async () => {
  const source = folderWith({
    "tools/it.ts": `import { tool } from "toolwright";
      export const plain = tool({ execute: () => "ok" });
      export const limited = tool({ rateLimit: { calls: 1, per: 1000 }, execute: () => "ok" });`,
  });
  const wire = await connect({ transport: "stdio", version: LEGACY, source, store: "" });
  expect([textOf(await wire.call("it_plain")), readdirSync(source)]).toEqual(["ok", ["tools"]]);
  await wire.call("it_limited");
  expect(readFileSync(join(source, ".toolwright/.gitignore"), "utf8")).toBe("*\n");
  const file = join(source, ".toolwright/store.db");
  expect(process.platform === "win32" ? existsSync(file) : (statSync(file).mode & 0o077) === 0).toBe(true);
});
