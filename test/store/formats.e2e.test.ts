import { copyFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import postgres from "postgres";
import { describe, expect, test } from "vitest";
import { connectSqlite } from "../../src/store/drivers/sqlite.ts";
import { latestVersion } from "../../src/store/migrations.ts";
import { openDepot, tasksClient } from "../support/depot.ts";
import { eventually, folderWith, run } from "../support/process.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { accept, join as joinServer, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

// Each format's fixture is a store that the code of its day filled. Today's code has to carry on with all of it.

const source = join(import.meta.dirname, "fixtures/project");
const formats = Array.from({ length: latestVersion }, (_, index) => index + 1);
const fileOf = (format, name) => join(import.meta.dirname, `fixtures/format-${format}`, name);
const HOW = "To change the store, append a migration in src/store/migrations.ts, and run test/store/fixtures/make.js";

async function copyOf(format, kind) {
  const store = await emptyStore(kind);
  if (kind === "sqlite") copyFileSync(fileOf(format, "store.db"), store);
  else await onPostgres(store, readFileSync(fileOf(format, "store.sql"), "utf8"));
  return store;
}

function onPostgres(url, statements) {
  const sql = postgres(url, { max: 1 });
  return sql.unsafe(statements).finally(() => sql.end());
}

/** Its tables, indexes and constraints, the engine's too, read without opening it as a store. */
async function layoutOf(store, kind) {
  const isOurs = "IN ('public', 'toolwright_engine')";
  const ofPostgres = `
    SELECT concat_ws(' ', table_schema, table_name, column_name, data_type, is_nullable, is_identity, column_default) AS part
      FROM information_schema.columns WHERE table_schema ${isOurs}
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname ${isOurs}
    UNION ALL SELECT concat_ws(' ', conrelid::regclass, pg_get_constraintdef(oid))
      FROM pg_constraint WHERE connamespace::regnamespace::text ${isOurs}`;
  const tidy = (rows) => rows.map(({ part }) => part.replace(/\s+/g, " ")).toSorted();
  if (kind === "postgres") return tidy(await onPostgres(store, ofPostgres));
  const connection = connectSqlite(store);
  const rows = connection.prepare("SELECT sql AS part FROM sqlite_master WHERE sql IS NOT NULL").all();
  connection.close();
  return tidy(rows);
}

async function migrated(store) {
  expect(await run(["migrate", "--store", store], { cwd: folderWith() })).toMatchObject({ code: 0, stderr: "" });
  return store;
}

test("every format has a fixture", () => {
  const missing = formats.filter((format) => !existsSync(fileOf(format, "ids.json")));
  expect(missing, HOW).toEqual([]);
});

describe.each(storeKinds)("on %s", (kind) => {
  test("a new store is laid out as the latest fixture is, and as each one is once migrated", async () => {
    const layout = await layoutOf(await migrated(await emptyStore(kind)), kind);
    expect(layout.join()).toMatch(/toolwright_grants.*workflow_runs|workflow_runs.*toolwright_grants/);
    expect(layout, HOW).toEqual(await layoutOf(await copyOf(latestVersion, kind), kind));
    for (const format of formats)
      expect(await layoutOf(await migrated(await copyOf(format, kind)), kind), HOW).toEqual(layout);
  });

  describe.each(formats)("in a store of format %i", (format) => {
    const open = async () => {
      const shop = await openDepot(kind, { source, store: await copyOf(format, kind) });
      const ids = JSON.parse(readFileSync(fileOf(format, "ids.json"), "utf8"))[kind];
      return { ...shop, ...ids, server: await shop.serverInProcess() };
    };

    test("a grant, an approval, a request for one and a count of calls still hold", async () => {
      const { server, cli, pending } = await open();
      const [ada, cy] = await Promise.all(
        ["ada", "cy"].map((user) => joinServer(server, { version: MODERN, capabilities: {}, user })),
      );
      const refund = async (wire, order) => textOf(await wire.call("shop_refund", { order }));
      expect(await refund(ada, "any")).toBe("Refunded any.");
      expect(await refund(cy, "any")).toContain("needs the user's consent");

      expect(await refund(cy, "approved")).toBe("Refunded approved.");
      expect(await refund(cy, "approved")).toContain("needs the user's consent");
      expect(await refund(cy, "pending")).toContain(`approve ${pending}`);
      expect((await cli("consent", "approve", pending, "--yes")).code).toBe(0);
      expect(await refund(cy, "pending")).toBe("Refunded pending.");

      expect(textOf(await ada.call("shop_quote"))).toBe("1.5");
      expect((await ada.call("shop_quote")).result.isError).toBe(true);
    });

    test("a session goes on, with its client, log level, subscription and remembered yes", async () => {
      const { server, session } = await open();
      const bob = Object.assign(new Wire(server, LEGACY), { session, headers: { authorization: "Bearer bob" } });
      bob.onQuestion = () => ({ action: "decline" });
      await bob.openStream();
      expect(textOf(await bob.call("shop_restock"))).toBe("Restocked for till.");
      expect((await bob.seen("notifications/message")).params.level).toBe("debug");
      expect((await bob.seen("notifications/resources/updated")).params.uri).toBe("shop://stock");
      expect(textOf(await bob.call("shop_refund", { order: "second" }))).toBe("Refunded second.");
    });

    test("ended tasks can be read, and the others finish without repeating a finished step", async () => {
      const { server, tasks, trail, idempotencyKey } = await open();
      const dee = await tasksClient(server, "dee");
      const resultOf = async (order) => textOf(await dee.until(tasks[order], "completed"));
      const shipped = (order, town = "Bern") => `№ ${order}\0 of dee went to ${town} by post.`;
      const answer = async (order, message, content) => {
        const [[key, { params }]] = Object.entries<any>((await dee.get(tasks[order])).inputRequests);
        expect(params.message).toContain(message);
        await dee.update(tasks[order], { [key]: accept(content) });
      };

      expect([await resultOf("completed"), await resultOf("refused")]).toEqual([shipped("completed"), "Out of stock."]);
      expect((await dee.get(tasks.cancelled)).status).toBe("cancelled");
      // Since format 3, a task whose tool throws is completed, with a failed result.
      const failure = format < 3 ? { status: "failed" } : { status: "completed", result: { isError: true } };
      expect(await dee.get(tasks.failed)).toMatchObject(failure);
      expect(await (await tasksClient(server, "ada")).get(tasks.asking)).toBeUndefined();

      await answer("asking", "Where to?", { town: "Lima" });
      await answer("consenting", "Ship it abroad?", { confirm: true });
      expect(await resultOf("asking")).toBe(shipped("asking", "Lima"));
      expect(await resultOf("answered")).toBe(shipped("answered", "Oslo"));
      for (const order of ["consenting", "interrupted", "queued"]) expect(await resultOf(order)).toBe(shipped(order));
      expect(await dee.get(tasks.sleeping)).toMatchObject({
        status: "working",
        statusMessage: expect.stringContaining("Packed"),
      });

      expect(await resultOf("flaky")).toBe("Try 2.");
      await answer("inventory", "Who signs?", { name: "Dee" });
      await eventually(() => answer("inventory", "Which aisle?", { aisle: 4 }));
      expect(await resultOf("inventory")).toBe("counted\nprepared, ToolError: no scales, quick, top, 4");

      const sent = ["answered", "asking", "consenting", `interrupted ${idempotencyKey}`, "queued"];
      expect(trail().toSorted()).toEqual(["pack queued", ...sent.map((order) => `send ${order}`)]);
    });
  });
});
