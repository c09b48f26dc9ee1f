import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { gramps } from "../../src/gramps/index.ts";
import { kinds } from "../../src/gramps/model/kinds.ts";
import { resolveSettings } from "../../src/gramps/settings.ts";
import { defineApp } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { connectOfficial } from "../support/official.ts";
import { cli, eventually, folderWith, run, startNode } from "../support/process.ts";
import { connect, startApi } from "./support/tree.ts";

const login = (url, user = "owner") => ({ GRAMPS_API_URL: url, GRAMPS_USERNAME: user, GRAMPS_PASSWORD: `${user}-pw` });

/** An address at which Gramps Web has stopped. */
async function stoppedUrl() {
  const api = await startApi();
  api.close();
  return api.url;
}

describe("the command", () => {
  test("lists its tools on stdio while Gramps Web is down, and says so when one is called", async () => {
    const env = { ...login(await stoppedUrl()), GRAMPS_TREE_ID: "any" };
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StdioClientTransport({ command: process.execPath, args: [cli, "gramps"], env }));
    onTestFinished(() => client.close());
    expect((await client.listTools()).tools).toHaveLength(61);
    expect(await client.callTool({ name: "get_tree_stats" })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(/Cannot reach Gramps Web at http.*nothing answers/) }],
    });
  });

  test("serves HTTP as the environment says, with an open /health and a key for the rest", async () => {
    const key = "a-key-of-sixteen-or-more";
    const env = {
      ...login(`${(await startApi()).url}/api/`),
      MCP_TRANSPORT: "http",
      MCP_PORT: "0",
      MCP_PATH: "/tree",
      MCP_API_KEY: key,
    };
    const server = startNode([cli, "gramps", "--profile", "compact"], { env });
    const url = await eventually(() => /\(15 tools\) at (\S+\/tree)\n/.exec(server.stderr)[1]);
    expect((await fetch(new URL("/health", url))).status).toBe(200);
    expect((await fetch(url, { method: "POST" })).status).toBe(401);
    const { call } = await connectOfficial(
      "1.32",
      url,
      {},
      { requestInit: { headers: { authorization: `Bearer ${key}` } } },
    );
    expect((await call("get_object", { kind: "person", handle: "I0001" })).content[0].text).toMatch(/Amos Hale/);
  });

  test("--check reports the tree and what the user may do", async () => {
    const { url } = await startApi();
    const env = { ...login(url, "contributor"), GRAMPS_CONFIRMATION: "true" };
    const { code, stdout } = await run(["gramps", "--check"], { env });
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Connected to .* as contributor[^]*6 people[^]*can read and add but not edit/);
    expect(stdout).toMatch(/GRAMPS_CONFIRMATION is not a setting of this server, and is ignored/);
  });

  test("--check with a file of settings, as Notepad saves one, gives a configuration that works", async () => {
    const { url } = await startApi();
    const cwd = folderWith({
      "my tree.txt": `\ufeffGRAMPS_API_URL = ${url}/\r\n\r\n# Me\r\nGRAMPS_USERNAME=owner \r\nGRAMPS_PASSWORD="owner-pw"`,
    });
    const { stdout } = await run(["gramps", "--check", "--settings", "my tree.txt"], { cwd });
    expect(stdout).not.toContain("-pw");
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StdioClientTransport(JSON.parse(stdout.slice(stdout.indexOf("{"))).mcpServers.gramps));
    onTestFinished(() => client.close());
    expect((await client.callTool({ name: "get_tree_stats" })).content[0].text).toMatch(/6 people/);
  });

  test("a failed --check or start is one line with the cause, and no password", { timeout: 240_000 }, async () => {
    const { url } = await startApi();
    const cases: [string[], object, RegExp][] = [
      [["--check"], login(await stoppedUrl()), /nothing answers/],
      [["--check"], { ...login(url), GRAMPS_PASSWORD: "wrong-pw" }, /did not accept the user name "owner"/],
      [["--check"], login(`${url}/wiki`), /is not Gramps Web/],
      [["--check"], { ...login(url), GRAMPS_USERNAME: "" }, /GRAMPS_USERNAME is not set/],
      [["--host", "0.0.0.0"], login(url), /MCP_API_KEY/],
      [
        ["--settings", join(folderWith({ "a.txt": "\nGRAMPS_READ_ONY=true" }), "a.txt")],
        {},
        /Line 2.*"GRAMPS_READ_ONLY"/,
      ],
      [[], { MCP_TRANSPORT: "sse" }, /stdio or http/],
    ];
    for (const [flags, env, cause] of cases) {
      const { code, stderr } = await run(["gramps", ...flags], { env });
      expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/^error: .*\n$/) });
      expect(stderr).toMatch(cause);
      expect(stderr).not.toContain("-pw");
    }
  });

  test.each(["full", "compact"])("has no lint error in the profile %s", async (profile) => {
    const { code, stdout } = await run(["lint", "--json", "--", process.execPath, cli, "gramps", "--profile", profile]);
    expect({ code, errors: JSON.parse(stdout).filter(({ severity }) => severity === "error") }).toEqual({
      code: 0,
      errors: [],
    });
  });
});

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
        readOnlyHint: /^(get_|search|list_|find_|parse_)/.test(name),
        destructiveHint: /^(update_|delete_|undo)/.test(name),
      });
    }
  });

  test("read and GRAMPS_READ_ONLY leave out every write", () => {
    const read = names({ profile: "read" });
    expect(read.filter((name) => !/^(get_|search|list_|find_|parse_)/.test(name))).toEqual([]);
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
