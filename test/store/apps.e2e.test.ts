import { copyFileSync, cpSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openDepot } from "../support/depot.ts";
import { eventually, folderWith, run } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { join as joinServer, MODERN, textOf } from "../support/wire.ts";
import { filesOf, named } from "./support.ts";

const drop = async (server) =>
  textOf(await (await joinServer(server, { version: MODERN, capabilities: {} })).call("drop"));
const json = async (args, options) => JSON.parse((await run([...args, "--json"], options)).stdout);

describe.each(storeKinds)("in one store on %s", (kind) => {
  test("an app's approvals and grants count for no other app, and follow it when it is renamed", async () => {
    const store = await emptyStore(kind);
    const cli = (cwd, ...args) => run(args, { cwd, env: { TOOLWRIGHT_STORE: store } });
    const [shopFolder, blogFolder] = [named("shop"), named("blog")];
    const [shop, blog] = await Promise.all(
      [shopFolder, blogFolder].map((source) => serveInProcess("http", { source, store })),
    );

    const request = /approve (\w+)/.exec(await drop(shop))[1];
    expect((await cli(shopFolder, "consent", "approve", request, "--yes")).code).toBe(0);
    expect(await drop(blog)).toContain("needs the user's consent");
    expect(await drop(shop)).toBe("shop");

    expect((await cli(shopFolder, "consent", "grant", "drop", "--user", "ada")).code).toBe(0);
    const grantsOf = async (cwd) => JSON.parse((await cli(cwd, "consent", "list", "--json")).stdout).grants;
    expect(await grantsOf(blogFolder)).toEqual([]);

    const renamed = named("market");
    expect((await cli(renamed, "migrate", "--rename-from", "shop")).code).toBe(0);
    expect(await grantsOf(renamed)).toMatchObject([{ tool: "drop" }]);
  });
});

test("an app with no name is known by its package's name, and each deployment of it is an app of its own", async () => {
  const env = { TOOLWRIGHT_STORE: await emptyStore("sqlite") };
  const release = () => folderWith({ ...filesOf("dropped"), "package.json": '{ "name": "shop", "type": "module" }' });
  expect((await run(["consent", "grant", "drop"], { cwd: release(), env })).code).toBe(0);
  expect((await run(["call", "drop"], { cwd: release(), env })).stdout).toBe("dropped\n");
  const staging = await run(["call", "drop"], { cwd: release(), env: { ...env, TOOLWRIGHT_DEPLOYMENT: "staging" } });
  expect(staging.code).toBe(1);
  expect(staging.stdout + staging.stderr).toContain("consent");
});

test("the state of a format 1 store is left for the app that has its tools", async () => {
  const store = await emptyStore("sqlite");
  copyFileSync(join(import.meta.dirname, "fixtures/format-1/store.db"), store);
  expect((await run(["call", "sync", "--store", store], { cwd: named("blog") })).stdout).toBe("blog\n");
  const shop = await openDepot("sqlite", { source: join(import.meta.dirname, "fixtures/project"), store });
  const ada = await joinServer(await shop.serverInProcess(), { version: MODERN, capabilities: {}, user: "ada" });
  expect(textOf(await ada.call("shop_refund", { order: "any" }))).toBe("Refunded any.");
  await eventually(() => expect(shop.trail()).toContain("send queued"));
});

describe("the default store", () => {
  test("of a project inside node_modules is moved to the user's state folder, and outlasts an update", async () => {
    const env = { XDG_STATE_HOME: folderWith() };
    const outside = named("shop");
    expect((await run(["consent", "grant", "drop"], { cwd: outside, env })).code).toBe(0);
    const cwd = join(folderWith(), "node_modules/shop");
    mkdirSync(cwd, { recursive: true });
    cpSync(outside, cwd, { recursive: true });
    expect((await run(["call", "drop"], { cwd, env })).stdout).toBe("shop\n");
    expect(existsSync(join(cwd, ".toolwright/store.db"))).toBe(false);

    rmSync(cwd, { recursive: true });
    cpSync(named("shop", "updated"), cwd, { recursive: true });
    expect((await run(["call", "drop"], { cwd, env })).stdout).toBe("updated\n");
    expect(readdirSync(cwd)).not.toContain(".toolwright");
  });

  // A file in the folder's place blocks it for root too.
  const blocked = () => folderWith({ ...filesOf("synced"), ".toolwright": "" });

  test("is in the user's state folder if the project's cannot be made", async () => {
    const options = { cwd: blocked(), env: { XDG_STATE_HOME: folderWith() } };
    expect((await run(["call", "sync"], options)).stdout).toBe("synced\n");
    expect(await json(["tasks", "list"], options)).toMatchObject([{ tool: "sync", status: "completed" }]);
  });

  test("accepts no task if it cannot be written anywhere", async () => {
    const cwd = blocked();
    const { code, stdout, stderr } = await run(["call", "sync"], {
      cwd,
      env: { XDG_STATE_HOME: join(cwd, ".toolwright") },
    });
    expect(code).toBe(1);
    expect(stdout + stderr).toContain("No task can be stored");
  });
});
