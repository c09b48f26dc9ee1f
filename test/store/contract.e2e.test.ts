import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bank } from "../support/bank.ts";
import { folderWith, repository, run } from "../support/process.ts";
import { emptyStore, storeAt, storeKinds } from "../support/stores.ts";

const migrate = (address, ...flags) => run(["migrate", "--store", address, ...flags], { cwd: folderWith() });

describe.each(storeKinds)("on %s", (kind) => {
  test("several processes migrate an empty store at once, and exactly one does the work", async () => {
    const address = await emptyStore(kind);
    expect(await migrate(address, "--check")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("needs migrating"),
    });
    const results = await Promise.all(Array.from({ length: 5 }, () => migrate(address)));
    expect(results.map(({ code, stderr }) => [code, stderr])).toEqual(results.map(() => [0, ""]));
    expect(results.filter(({ stdout }) => stdout.startsWith("Migrated"))).toHaveLength(1);
    expect((await migrate(address, "--check")).code).toBe(0);
  });

  test.each([
    ["INSERT INTO toolwright_migrations VALUES (99, '')", /a newer Toolwright made it \(format 99/],
    ["DROP TABLE toolwright_grants", /damaged: the table toolwright_grants is missing/],
  ])("after %s it is refused, and left as it was", async (sql, message) => {
    const address = await emptyStore(kind);
    const store = storeAt(address);
    await store.query("INSERT INTO toolwright_rates VALUES ('expired', 1, 0)");
    await store.query(sql);
    for (const { code, stderr } of [
      await migrate(address),
      await run(["serve", bank, "--port", "0", "--store", address]),
    ]) {
      expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringMatching(message)]]);
    }
    // Opening a store sweeps it, so this row would be gone.
    expect(await store.query("SELECT bucket FROM toolwright_rates")).toHaveLength(1);
  });
});

test("a damaged file is refused, and not one byte of it changes", async () => {
  const original = await emptyStore("sqlite");
  await migrate(original);
  const sound = readFileSync(original);
  const hash = (path) => createHash("sha256").update(readFileSync(path)).digest("hex");
  for (const bytes of [
    Buffer.from("These are my notes. ".repeat(50)),
    Buffer.from(sound).fill(0xff, 12_288, 20_000),
    sound.subarray(0, 9000),
  ]) {
    const path = await emptyStore("sqlite");
    writeFileSync(path, bytes);
    const before = hash(path);
    expect(await migrate(path)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^error: Cannot use the store .* damaged[^\n]*\n$/),
    });
    expect(hash(path)).toBe(before);
  }
});

test("a URL's password is never shown", async () => {
  for (const url of [
    `postgres://me:swordfish@${encodeURIComponent(folderWith())}/db`,
    "mysql://me:swordfish@127.0.0.1/db",
    "postgres://localhost:1/swordfish@127.0.0.1/db",
  ]) {
    const { code, stderr } = await migrate(url);
    expect([code, stderr.includes("swordfish"), stderr.trim().split("\n").length]).toEqual([1, false, 1]);
  }
});

test.skipIf(process.platform === "win32")("a write whose commit finds no room throws, however it is run", () => {
  const script = `
    const { connectSqlite } = require("jiti").createJiti(process.cwd(), { fsCache: false })("./src/store/drivers/sqlite.ts");
    const { exec, prepare } = connectSqlite(process.argv[1]);
    exec("PRAGMA journal_mode = WAL; CREATE TABLE t (a)");
    for (const way of ["get", "all", "run"]) {
      try { prepare("INSERT INTO t VALUES (zeroblob(500000)) RETURNING 1")[way](); } catch (error) { console.log(way, error.name); }
    }`;
  const limited = ["-c", 'ulimit -f 200 && exec "$@"', "sh", process.execPath, "-e", script, join(folderWith(), "db")];
  expect(execFileSync("sh", limited, { cwd: repository, encoding: "utf8" })).toBe(
    "get StoreOutage\nall StoreOutage\nrun StoreOutage\n",
  );
});
