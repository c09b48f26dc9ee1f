import { randomBytes } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { readSecrets } from "../../src/store/drivers/key-file.ts";
import { EncryptedRecords, secretsOf } from "../../src/store/encryption.ts";
import { Records, withLock } from "../../src/store/records.ts";
import { folderWith } from "../support/process.ts";
import { emptyStore, storeAt, storeKinds } from "../support/stores.ts";

const soon = () => Date.now() + 60_000;
const newSecret = () => randomBytes(32).toString("base64");

describe.each(storeKinds)("records on %s", (kind) => {
  const open = async () => new Records(storeAt(await emptyStore(kind)), "note");

  test("an expired record is gone, and its key is free", async () => {
    const notes = await open();
    await notes.put({ key: "a", value: "old", expiresAt: Date.now() - 1 });
    expect([await notes.get("a"), await notes.take("a"), await notes.count()]).toEqual([undefined, undefined, 0]);
    expect(await notes.add({ key: "a", value: "new", expiresAt: Infinity })).toBe(true);
    expect(await notes.add({ key: "a", value: "later", expiresAt: Infinity })).toBe(false);
    expect(await notes.get("a")).toEqual({ key: "a", owner: "", value: "new", expiresAt: Number.MAX_SAFE_INTEGER });
    expect(await notes.get("a\0")).toBeUndefined();
  });

  test("of several callers, one takes a record and one replaces it", async () => {
    const notes = await open();
    await notes.put({ key: "a", value: "0", expiresAt: soon() });
    const swaps = ["1", "2", "3"].map((value) => notes.replace({ key: "a", value, expiresAt: soon() }, "0"));
    expect((await Promise.all(swaps)).filter(Boolean)).toHaveLength(1);
    expect((await Promise.all([1, 2, 3].map(() => notes.take("a")))).filter(Boolean)).toHaveLength(1);
  });

  test("records are listed by owner and by prefix, and the owner with the most is trimmed first", async () => {
    const notes = await open();
    const keysOf = async (filter?) => (await notes.list(filter)).map(({ key }) => key);
    for (const [index, key] of ["b:1", "a:1", "a:2", "a:3", "A:4", "a%"].entries())
      await notes.put({ key, owner: key[0], value: "", expiresAt: soon() + index * 1000 });
    expect(await keysOf({ prefix: "a:" })).toEqual(["a:1", "a:2", "a:3"]);
    expect(await keysOf({ owner: "a", after: "a:1", limit: 1 })).toEqual(["a:2"]);
    await notes.trim(4);
    expect(await keysOf()).toEqual(["A:4", "a%", "a:3", "b:1"]);
    await notes.deleteAll({ owner: "a" });
    expect(await keysOf()).toEqual(["A:4", "b:1"]);
  });

  test("a lock keeps the processes of an app apart", async () => {
    const address = await emptyStore(kind);
    const stores = [storeAt(address), storeAt(address)];
    for (const store of stores) await store.open();
    const increment = (store) =>
      withLock(store, "counter", async () => {
        const counts = new Records(store, "count");
        const value = String(Number((await counts.get("n"))?.value ?? 0) + 1);
        await counts.put({ key: "n", value, expiresAt: soon() });
        return value;
      });
    expect((await Promise.all([...stores, ...stores].map(increment))).toSorted()).toEqual(["1", "2", "3", "4"]);
  });

  test("values are encrypted with no set-up, and the key can rotate", async () => {
    vi.stubEnv("XDG_STATE_HOME", folderWith());
    const address = await emptyStore(kind);
    const log = vi.fn();
    const openWith = (secret) => {
      vi.stubEnv("TOOLWRIGHT_SECRET", secret);
      return new EncryptedRecords(storeAt(address), "account", log);
    };
    const first = openWith("");
    await first.put({ key: "ada", value: "a token", expiresAt: soon() });
    expect((await first.stored.get("ada")).value).not.toContain("token");
    expect((await openWith("").get("ada")).value).toBe("a token");

    const [second, third] = [newSecret(), newSecret()];
    await openWith(second).reencrypt();
    expect(await openWith(third).get("ada")).toBeUndefined();
    expect(log).toHaveBeenCalledWith("error", expect.stringContaining("TOOLWRIGHT_SECRET"));
    await openWith(`${third}, ${second}`).reencrypt();
    expect(log).toHaveBeenLastCalledWith("info", expect.stringContaining("under the first key"));
    const last = openWith(third);
    expect((await last.get("ada")).value).toBe("a token");

    await last.stored.put({ ...(await last.stored.get("ada")), key: "bob" });
    expect(await last.get("bob")).toBeUndefined();
  });
});

test("only its owner can read the key file, and the store does not hold the key", async () => {
  vi.stubEnv("TOOLWRIGHT_SECRET", "");
  const address = await emptyStore("sqlite");
  const [secret] = await secretsOf(storeAt(address));
  expect(statSync(`${address}.key`).mode & 0o777).toBe(0o600);
  expect(readFileSync(address, "latin1")).not.toContain(secret);
});

test("a database on another machine needs a key, and a short one is refused", async () => {
  const location = { address: "postgres://db.invalid/app", label: "db", isPostgres: true, isDefault: false };
  const store: any = { location, secrets: async () => readSecrets(location, false) };
  vi.stubEnv("TOOLWRIGHT_SECRET", "");
  await expect(secretsOf(store)).rejects.toThrow("Set TOOLWRIGHT_SECRET to the same random text on every replica");
  vi.stubEnv("TOOLWRIGHT_SECRET", "hunter2");
  await expect(secretsOf(store)).rejects.toThrow("32 characters or more");
});
