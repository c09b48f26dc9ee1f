import { expect, onTestFinished, test } from "vitest";
import { asOutage, StoreOutage } from "../../src/store/database.ts";
import { connectSqlite } from "../../src/store/drivers/sqlite.ts";
import { folderWith } from "../support/process.ts";
import { storeAt } from "../support/stores.ts";

const isFull = { name: "StoreOutage", summary: expect.stringContaining("its disk is full") };

test("a transaction that finds no room reports that, leaves nothing, and the next one works", () => {
  const connection = connectSqlite(":memory:");
  onTestFinished(() => connection.close());
  connection.exec("CREATE TABLE t (a); PRAGMA max_page_count = 10");
  const insert = (...sizes) =>
    connection.atomically(() =>
      sizes.map((size) => connection.prepare("INSERT INTO t VALUES (zeroblob(?))").run(size)),
    );
  expect(() => insert(1, 500_000)).toThrow(expect.objectContaining(isFull));
  insert(2);
  expect(connection.prepare("SELECT length(a) AS size FROM t").all()).toEqual([{ size: 2 }]);
});

test("a database that is down is an outage whose summary names no host, and a wrong statement is none", async () => {
  const host = encodeURIComponent(folderWith());
  await expect(storeAt(`postgres://${host}/db`).query("SELECT 1")).rejects.toMatchObject({
    message: expect.stringContaining(host),
    summary: "The server's store is unavailable: it cannot be reached. Try again later.",
  });
  await expect(storeAt(":memory:").query("SELECT 'database is locked' FROM nowhere")).rejects.not.toBeInstanceOf(
    StoreOutage,
  );
});

test.each([
  ["53100", "its disk is full"],
  ["53300", "it is too busy"],
  ["57P01", "it cannot be reached"],
  ["CONNECTION_CLOSED", "it cannot be reached"],
  ["23505", undefined],
])("PostgreSQL's code %s means: %s", (code, reason) => {
  const { summary } = asOutage(Object.assign(new Error("…"), { code })) as StoreOutage;
  expect(summary).toEqual(reason && expect.stringContaining(reason));
});

test("messages for other processes that cannot be stored are logged once, and later ones go out", async () => {
  const lines = [];
  const store = storeAt(":memory:", (_level, message) => lines.push(message));
  await store.query("PRAGMA max_page_count = 1");
  for (let count = 0; count < 5; count++) store.events.publish("t", { text: "x".repeat(50_000) });
  await store.events.flush();
  expect(lines).toEqual([expect.stringContaining("disk is full")]);
  await store.query("PRAGMA max_page_count = 1000");
  store.events.publish("t", { text: "x".repeat(50_000) });
  await store.events.flush();
  expect(await store.query("SELECT id FROM toolwright_events")).toHaveLength(1);
});
