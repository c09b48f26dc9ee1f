import { describe, expect, test } from "vitest";
import { tasksClient } from "../support/depot.ts";
import { folderWith } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { textOf } from "../support/wire.ts";
import { filesOf, named } from "./support.ts";

describe.each(storeKinds)("in one store on %s", (kind) => {
  test("an app's task is left alone by another app, and run by the same app in a new folder", async () => {
    const store = await emptyStore(kind);
    const shop = await tasksClient(await serveInProcess("http", { source: named("shop"), store, worker: false }));
    const waiting = await shop.start("sync");

    const blog = await tasksClient(await serveInProcess("http", { source: named("blog"), store }));
    expect(textOf(await blog.until(await blog.start("sync"), "completed"))).toBe("blog");
    expect(await blog.get(waiting)).toBeUndefined();
    expect((await shop.get(waiting)).status).toBe("working");

    await serveInProcess("http", { source: named("shop", "new shop"), store });
    expect(textOf(await shop.until(waiting, "completed"))).toBe("new shop");
  });
});

test("one caller gets half of the queue at most, and anonymous callers count as one", async () => {
  const config = `auth: false, limits: { queuedTasks: 8 },
    authenticate: (request) => request.headers.has("authorization") ? { id: request.headers.get("authorization") } : undefined`;
  const source = folderWith(filesOf("synced", config));
  const server = await serveInProcess("http", { source, store: await emptyStore("sqlite"), worker: false });
  const accepted = async (user, tries) => {
    let count = 0;
    for (let index = 0; index < tries; index++) if (await (await tasksClient(server, user)).start("sync")) count++;
    return count;
  };
  expect(await accepted(undefined, 8)).toBe(4);
  expect(await accepted("ada", 8)).toBe(2);
  expect(await accepted("bob", 1)).toBe(1);
});
