import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gramps } from "../../src/gramps/index.ts";
import { kinds } from "../../src/gramps/model/kinds.ts";
import { resolveSettings } from "../../src/gramps/settings.ts";
import { defineApp } from "../../src/index.ts";
import { estimateTokens } from "../../src/schema/lint/index.ts";
import { clientOf } from "../support/client.ts";
import { connect, startApi } from "./support/tree.ts";

const login = (url, user = "owner") => ({ GRAMPS_API_URL: url, GRAMPS_USERNAME: user, GRAMPS_PASSWORD: `${user}-pw` });

test.each([
  [{ GRAMPS_API_URL: "tree.example.org" }, /starts with https/],
  [{ GRAMPS_API_URL: "https://me:secret@tree.example.org" }, /^(?!.*secret).*cannot hold a login/],
  [{ GRAMPS_READ_ONLY: "maybe" }, /GRAMPS_READ_ONLY is "maybe"/],
  [{ GRAMPS_DATE_ORDER: "uk" }, /DMY, MDY or YMD/],
  [{ GRAMPS_MEDIA_MAX_BYTES: "lots" }, /a size/],
  [{ GRAMPS_PROFILE: "tiny" }, /full, read or compact/],
  [{ MCP_API_KEY: "short" }, /16 or more/],
])("the setting %j is refused", (env, message) => {
  expect(() => gramps({ env })).toThrow(message);
});

test.each<[object, string]>([
  [{ readonly: true }, 'no option "readonly". Did you mean "readOnly"?'],
  [{ media: { maxbytes: 1 } }, 'no option "maxbytes". Did you mean "maxBytes"?'],
  [{ media: { allowPrivate: "false" } }, '"allowPrivate" of gramps() has to be of type boolean'],
  [{ media: { maxBytes: true } }, '"maxBytes" of gramps() has to be of type number or string'],
  [{ media: { maxBytes: "5 floppies" } }, '"maxBytes" of gramps() has to be bytes, or a number and a unit'],
])("a wrong option is refused: %j", (options, message) => {
  expect(() => gramps({ env: {}, ...options })).toThrow(message);
});

describe("profiles", () => {
  const names = (options) => gramps({ env: {}, ...options }).tools.map(({ name }) => name);

  test("the default has four tools for each kind", () => {
    const wanted = kinds.flatMap(({ name }) => ["get", "create", "update", "delete"].map((verb) => `${verb}_${name}`));
    expect([wanted.length, names({})]).toEqual([40, expect.arrayContaining(wanted)]);
  });

  test("each tool has a title, and says whether it only reads and whether it may overwrite", async () => {
    const { tools } = await (await connect()).client.listTools();
    for (const { name, title, annotations } of tools) {
      expect({ name, title, ...annotations }).toMatchObject({
        name,
        title: expect.any(String),
        readOnlyHint: /^(get_|search|list_|find_|parse_|check_)/.test(name),
        destructiveHint: /^(update_|delete_|undo|merge)/.test(name),
      });
    }
  });

  test("the full list costs at most 15,000 tokens, and compact has 15 tools", async () => {
    const { tools } = await (await connect()).client.listTools();
    expect(tools.reduce((sum, tool) => sum + estimateTokens(tool), 0)).toBeLessThanOrEqual(15_000);
    expect(names({ profile: "compact" })).toHaveLength(15);
  });

  test("an item whose parts a tool lists only in words is checked and repaired all the same", async () => {
    const { ok, refused, stored } = await connect();
    const events = [{ event: "E0006", rol: "Witness" }];
    expect(await refused("update_person", { handle: "I0006", add_events: events })).toMatch(/rol/);
    expect(await refused("create_person", { name: "A B", events })).toMatch(/rol/);
    await ok("update_person", { handle: "I0006", add_events: [{ event: "E0006", private: "true" }] });
    expect(stored("I0006").event_ref_list).toMatchObject([{ private: true }]);
  });

  test("read and GRAMPS_READ_ONLY leave out every write", () => {
    const read = names({ profile: "read" });
    expect(read.filter((name) => !/^(get_|search|list_|find_|parse_|check_)/.test(name))).toEqual([]);
    expect(names({ env: { GRAMPS_READ_ONLY: "True\r" } })).toEqual(read);
    expect(names({ env: { GRAMPS_MCP_READ_ONLY_MODE: "true" } })).toEqual(read);
    expect(names({ env: { GRAMPS_READONLY: "1" }, profile: "compact" })).not.toContain("update_object");
    expect(names({ env: { GRAMPS_READ_ONLY: "false", GRAMPS_READ_ONY: "true" } })).toEqual(read);
  });

  test("compact does all that with four tools, and checks their fields as strictly", async () => {
    const { ok, refused, stored } = await connect({ profile: "compact" });
    await ok("create_object", { kind: "person", fields: { gramps_id: "X", name: "A B", gender: "MALE", notes: null } });
    await ok("update_object", { kind: "person", handle: "X", fields: { add_notes: ["N0001"], private: "true" } });
    expect(stored("X")).toMatchObject({ gender: 1, note_list: ["story"], private: true });
    expect(await refused("update_object", { kind: "person", handle: "X", fields: { gendr: "male" } })).toMatch(
      /Did you mean "gender"/,
    );
    expect(await refused("create_object", { kind: "event", fields: {} })).toMatch(/type/);
    const region = { media: [{ media: "O0001", region: [9, 9] }] };
    expect(await refused("update_object", { kind: "person", handle: "X", fields: region })).toMatch(/left, top/);
    expect(await ok("get_object", { kind: "person", handle: "X", extended: true })).toMatch(/Notes in detail/);
    await ok("update_object", { kind: "event", handle: "E0002", fields: { place: "", citations: [] } });
    expect(stored("E0002")).toMatchObject({ place: "", citation_list: [] });
    await ok("delete_object", { kind: "person", handle: "X" });
    expect(stored("X")).toBeUndefined();
  });
});

describe("the login", () => {
  const tokenPaths = (api) => api.requests.map(({ path }) => path).filter((path) => path.startsWith("/token"));

  test("is shared by calls at once, and refreshed before it expires", async () => {
    const { api, ok } = await connect();
    const many = () => Promise.all(Array.from({ length: 5 }, () => ok("get_tag", { handle: "ToDo" })));
    await many();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 14.5 * 60_000 });
    onTestFinished(() => void vi.useRealTimers());
    await many();
    expect(tokenPaths(api)).toEqual(["/token/", "/token/refresh/"]);
  });

  test("is renewed when the server rejects it, even for a write, which is then saved once", async () => {
    const { api, ok } = await connect();
    await ok("get_tree_stats");
    api.now = () => Date.now() / 1000 + 3600;
    await ok("create_note", { text: "Once" });
    expect(api.db.history).toHaveLength(1);

    // As after the server's secret key has changed.
    const stale = new Set(api.requests.map(({ headers }) => headers.authorization));
    api.now = () => Date.now() / 1000 + 3700;
    api.intercept = ({ headers: { authorization } }) =>
      authorization && stale.has(authorization)
        ? { status: 422, body: { message: "Signature verification failed" } }
        : undefined;
    await ok("get_tree_stats");
    expect(tokenPaths(api)).toEqual(["/token/", "/token/refresh/", "/token/refresh/", "/token/"]);
  });

  test("waits out the rate limit, and follows no redirect", async () => {
    const { api, ok, refused } = await connect();
    api.intercept = () => ({ status: 302, headers: { location: `${api.url}/sign-in` }, body: "" });
    expect(await refused("get_tree_stats")).toMatch(/redirects to/);
    api.intercept = () => (api.requests.length === 2 ? { status: 429, body: {} } : undefined);
    await ok("get_tree_stats");
    expect(api.requests.slice(0, 4).map(({ path }) => path)).toEqual(["/token/", "/token/", "/token/", "/metadata/"]);
  });
});

test("the tools can be served beside another app, under its rules", async () => {
  const { tools } = gramps({ env: login((await startApi()).url) });
  const client = await clientOf({ app: defineApp({ policies: { "delete_*": { consent: true } } }), tools });
  expect((await client.call("delete_person", { handle: "I0006" }, { consent: false })).isError).toBe(true);
  expect((await client.call("delete_person", { handle: "I0006" }, { consent: true })).text).toMatch(/Deleted/);
});

test("a tool of one's own can read through the shared login", async () => {
  const served = gramps({ env: login((await startApi()).url) });
  const count = served.app.tool({
    name: "count_tags",
    execute: async (_, { services }) => ((await services.get("/tags/")) as unknown[]).length,
  });
  const client = await clientOf({ ...served, tools: [...served.tools, count] });
  expect((await client.call("count_tags")).text).toBe("1");
});

test.each([
  [{ media: { maxBytes: 50 } }, 50],
  [{ media: { maxBytes: "256MB" } }, 256 * 2 ** 20],
  [{ env: { GRAMPS_MEDIA_MAX_BYTES: "5000000" } }, 5_000_000],
  [{ env: { GRAMPS_MEDIA_MAX_BYTES: "5m" } }, 5 * 2 ** 20],
  [{ env: { GRAMPS_MEDIA_MAX_BYTES: "64 KiB" } }, 64 * 2 ** 10],
  [{ env: { GRAMPS_MEDIA_MAX_BYTES: "1.5GB" } }, 1.5 * 2 ** 30],
])("the largest file of %j is %i bytes", (options: any, bytes) => {
  expect(resolveSettings({ env: {}, ...options }).media.maxBytes).toBe(bytes);
});
