import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { PART_BYTES } from "../../src/features/files/bytes.ts";
import { file, tool } from "../../src/index.ts";
import { anyOf } from "../../src/server/index.ts";
import { sweep } from "../../src/store/store.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually } from "../support/process.ts";
import { emptyStore, storeAt, storeKinds } from "../support/stores.ts";
import { as, authenticate, bytesOf, callerOn, KEYS, linkOf, serveFiles, sha256, urlIn } from "./support.ts";

const bodyOf = async (response) => new Uint8Array(await response.arrayBuffer());
const partsIn = async (store) => (await storeAt(store).query("SELECT part FROM toolwright_file_parts")).length;

function advanceClock(milliseconds) {
  const now = Date.now;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + milliseconds);
  onTestFinished(() => clock.mockRestore());
}

test.each(officialClients)("client %s gets a link that its user can download", async (kind) => {
  const server = await serveFiles();
  const { call } = await connectOfficial(kind, server, {}, { requestInit: as("ada") });
  const result = await call("make", { size: 2000, name: "Zoë's report (1).pdf" });
  const link = linkOf(result);
  expect(link).toMatchObject({ name: "Zoë's report (1).pdf", mimeType: "application/pdf", size: 2000 });
  expect(urlIn(result)).toBe(link.uri);

  const response = await fetch(link.uri, as("ada"));
  expect(response.headers.get("content-type")).toBe("application/pdf");
  expect(response.headers.get("content-disposition")).toContain("filename*=UTF-8''Zo%C3%AB%27s%20report%20%281%29.pdf");
  expect(sha256(await bodyOf(response))).toBe(sha256(bytesOf(2000)));
});

describe("who can download", () => {
  async function linkOfAda(options?) {
    const server = await serveFiles(options);
    return { server, uri: linkOf(await (await callerOn(server, "ada"))("make")).uri };
  }

  test("another user, a wrong key and no key are refused", async () => {
    const { uri } = await linkOfAda();
    expect((await fetch(uri, as("bob"))).status).toBe(403);
    expect((await fetch(uri, { headers: { authorization: "Bearer wrong" } })).status).toBe(401);
    expect((await fetch(uri)).status).toBe(401);
    expect((await fetch(uri, { method: "HEAD" })).status).toBe(401);
  });

  test("a browser is asked for the API key as a password", async () => {
    const { uri } = await linkOfAda();
    const basic = (pair) => ({ headers: { accept: "text/html", authorization: `Basic ${btoa(pair)}` } });
    const asked = await fetch(uri, { headers: { accept: "text/html" } });
    expect(asked.headers.get("www-authenticate")).toMatch(/^Basic /);
    expect((await fetch(uri, basic(`:${KEYS.ada}`))).status).toBe(200);
    expect((await fetch(uri, basic(`ada:${KEYS.bob}`))).status).toBe(403);
  });

  test("a browser is not asked for a key by an app that has none", async () => {
    const own = (request) =>
      request.headers.get("authorization") === `Bearer ${KEYS.ada}` ? { id: "ada" } : undefined;
    const call = await callerOn(await serveFiles({ app: { authenticate: anyOf(own) } }), "ada");
    const refused = await fetch(linkOf(await call("make")).uri, { headers: { accept: "text/html" } });
    expect([refused.status, refused.headers.get("www-authenticate")]).toEqual([401, expect.stringMatching(/^Bearer/)]);
  });

  test("guesses at a password take turns, as they do at the MCP endpoint", async () => {
    const own = ({ headers }) => (headers.get("authorization") === `Bearer ${KEYS.ada}` ? { id: "ada" } : undefined);
    const { uri } = await linkOfAda({ app: { authenticate: own }, limits: { failedSignIns: 1 } });
    const guess = async (password) =>
      (await fetch(uri, { headers: { authorization: `Basic ${btoa(`ada:${password}`)}` } })).status;
    for (const password of ["a", "b"]) expect(await guess(password)).toBe(401);
    // With the clock stopped, no further turn comes, however slow the machine is.
    const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now());
    onTestFinished(() => clock.mockRestore());
    expect(await Promise.all(["c", "d", "e", "f", "g"].map(guess))).toContain(429);
    expect((await fetch(uri, as("ada"))).status).toBe(200);
  });

  test("an app's own login works through its cookie", async () => {
    const own = (request) => ({
      id: (request.headers.get("cookie") ?? request.headers.get("authorization")).slice(7, 10),
    });
    const { uri } = await linkOfAda({ app: { authenticate: own } });
    expect((await fetch(uri, { headers: { cookie: "person=ada" } })).status).toBe(200);
    expect((await fetch(uri, { headers: { cookie: "person=bob" } })).status).toBe(403);
  });

  test("a server that admits anonymous callers keeps a user's file from them", async () => {
    const { uri } = await linkOfAda({ app: { authenticate, auth: false } });
    expect((await fetch(uri)).status).toBe(401);
  });

  test('with fileAccess "link", the link is enough', async () => {
    const { uri } = await linkOfAda({ app: { authenticate, fileAccess: "link" } });
    expect((await fetch(uri)).status).toBe(200);
  });

  test("an anonymous caller's link is its key", async () => {
    const { uri } = linkOf(await (await callerOn(await serveFiles({ app: {} })))("make"));
    expect((await fetch(uri)).status).toBe(200);
    expect((await fetch(uri.replace(/[\da-f]{32}/, "0".repeat(32)))).status).toBe(404);
  });

  test("only its owner reads it as a resource, and only if it is small", async () => {
    const { server, uri } = await linkOfAda({ limits: { contentBytes: 4000 } });
    const [ada, bob] = [await callerOn(server, "ada"), await callerOn(server, "bob")];
    const read = ({ wire }, uri) => wire.request("resources/read", { uri });
    expect((await read(ada, uri)).result.contents[0].blob).toBe(bytesOf(5).toString("base64"));
    expect((await read(bob, uri)).error.message).toContain("There is no resource");
    const large = linkOf(await ada("make", { size: 3001 }));
    expect((await read(ada, large.uri)).error.message).toContain("Open its address instead");
  });
});

test.each(["text/html", "image/svg+xml", "application/xhtml+xml", "text/javascript", "TEXT/XML; a=b", "text/css"])(
  "a file of the type %s is never served as a page or a script",
  async (mimeType) => {
    const call = await callerOn(await serveFiles({ app: {} }));
    const { headers } = await fetch(linkOf(await call("make", { mimeType })).uri);
    expect(headers.get("content-type")).toBe("application/octet-stream");
    expect(headers.get("content-disposition")).toMatch(/^attachment;/);
    expect(headers.get("x-content-type-options")).toBe("nosniff");
    expect(headers.get("content-security-policy")).toContain("sandbox");
  },
);

test.each(["health", "ready", "..", "a/oauth/token", 'a"\r\nb?#%.txt'])(
  "the link of a file named %j works",
  async (name) => {
    const call = await callerOn(await serveFiles({ app: {} }));
    expect(await bodyOf(await fetch(linkOf(await call("make", { name })).uri))).toEqual(new Uint8Array(bytesOf(5)));
  },
);

test("links are made from the app's url, and behind a proxy nothing replaces that", async () => {
  const named = await callerOn(await serveFiles({ app: { authenticate, url: "https://mcp.example.com/v1" } }), "ada");
  expect(linkOf(await named("make")).uri).toMatch(/^https:\/\/mcp\.example\.com\/v1\/files\/[\da-f]{32}\/data\.bin$/);

  const proxied = await callerOn(await serveFiles(), "ada");
  proxied.wire.headers["x-forwarded-for"] = "203.0.113.7";
  expect((await proxied("make")).content[0].text).toContain('has to set "url"');
});

describe.each(storeKinds)("on %s", (kind) => {
  test.each([0, 1, PART_BYTES, 2 * PART_BYTES + 1])("another replica serves a file of %i bytes", async (size) => {
    const store = await emptyStore(kind);
    const [first, second] = [await serveFiles({ store }), await serveFiles({ store })];
    const { uri } = linkOf(await (await callerOn(first, "ada"))("make", { size }));
    await first.close();
    const response = await fetch(uri.replace(first.url, second.url), as("ada"));
    expect(response.headers.get("content-length")).toBe(String(size));
    expect(sha256(await bodyOf(response))).toBe(sha256(bytesOf(size)));
  });

  test("a download can be resumed at any byte", async () => {
    const size = 2 * PART_BYTES + 10;
    const call = await callerOn(await serveFiles({ app: {}, store: await emptyStore(kind) }));
    const { uri } = linkOf(await call("make", { size }));
    const ranges = { "5-9": [5, 10], [`${PART_BYTES - 1}-`]: [PART_BYTES - 1], "-3": [-3], "1-99999999": [1] };
    for (const [range, bounds] of Object.entries(ranges)) {
      const response = await fetch(uri, { headers: { range: `bytes=${range}` } });
      expect(response.status).toBe(206);
      expect(sha256(await bodyOf(response))).toBe(sha256(bytesOf(size).subarray(...bounds)));
    }
    expect((await fetch(uri, { headers: { range: `bytes=${size}-` } })).status).toBe(416);
    const stale = await fetch(uri, { headers: { range: "bytes=5-", "if-range": '"other"' } });
    expect(await bodyOf(stale)).toHaveLength(size);
  });

  test("a link expires, and its bytes are deleted", async () => {
    const store = await emptyStore(kind);
    const { uri } = linkOf(await (await callerOn(await serveFiles({ store }), "ada"))("make"));
    advanceClock(24 * 3_600_000 + 1000);
    expect((await fetch(uri, as("ada"))).status).toBe(404);
    await sweep((await storeAt(store).open()).database);
    expect(await partsIn(store)).toBe(0);
  });

  test("a file that is too large, or whose stream fails, fails the call and leaves nothing", async () => {
    const store = await emptyStore(kind);
    async function* failing() {
      yield bytesOf(2 * PART_BYTES);
      throw new Error("the database went away");
    }
    const more = { broken: tool({ execute: () => file(failing(), { name: "a.bin" }) }) };
    const call = await callerOn(await serveFiles({ store, more, limits: { fileBytes: "1MB" } }), "ada");
    expect(linkOf(await call("broken"))).toBeUndefined();
    const large = await call("make", { size: 1024 * 1024 + 1 });
    expect(large.content[0].text).toBe("The file data.bin is larger than the limit of 1 MB.");
    expect(await partsIn(store)).toBe(0);
    expect(linkOf(await call("make", { size: 1024 * 1024 })).size).toBe(1024 * 1024);
  });

  test("a user's room is bounded, and only a downloaded file makes way for a new one", async () => {
    const server = await serveFiles({ store: await emptyStore(kind), limits: { userFileBytes: "1MB" } });
    const [ada, bob] = [await callerOn(server, "ada"), await callerOn(server, "bob")];
    const size = 500_000;
    const [first, second] = [linkOf(await ada("make", { size })), linkOf(await ada("make", { size }))];
    expect((await ada("make", { size })).content[0].text).toContain("one user's files may take 1 MB in all");
    expect(linkOf(await bob("make", { size })).size).toBe(size);

    await bodyOf(await fetch(second.uri, as("ada")));
    expect(linkOf(await ada("make", { size })).size).toBe(size);
    expect((await fetch(second.uri, as("ada"))).status).toBe(404);
    expect(await bodyOf(await fetch(first.uri, as("ada")))).toHaveLength(size);
  });

  test("calls that race cannot pass the server's limit together, even with empty files", async () => {
    const call = await callerOn(
      await serveFiles({ store: await emptyStore(kind), limits: { allFileBytes: "1MB" } }),
      "ada",
    );
    const racing = await Promise.all(Array.from({ length: 8 }, () => call("make", { size: 0 })));
    let saved = racing.filter(linkOf).length;
    while (saved < 9 && linkOf(await call("make", { size: 0 }))) saved++;
    expect(saved).toBe(4);
  });

  test("a task's files are saved once, and last as long as the task", async () => {
    let runs = 0;
    const report = tool({
      task: true,
      async execute(_, ctx) {
        await ctx.step("first", () => ctx.render(file(`run ${++runs}`, { name: "first.txt" })));
        await ctx.sleep("pause", 20);
        return file("second", { name: "second.txt" });
      },
    });
    const store = await emptyStore(kind);
    const result = await (await callerOn(await serveFiles({ store, more: { report } }), "ada"))("report");
    const links = result.content.filter(({ type }) => type === "resource_link");
    const texts = () => Promise.all(links.map(async ({ uri }) => (await fetch(uri, as("ada"))).text()));
    advanceClock(3 * 24 * 3_600_000);
    expect(await texts()).toEqual(["run 1", "second"]);
    expect(await partsIn(store)).toBe(2);

    await storeAt(store).query("DELETE FROM toolwright_tasks");
    expect((await fetch(links[0].uri, as("ada"))).status).toBe(404);
  });
});

test("a client that stops reading holds its place only until the transfer times out", async () => {
  const call = await callerOn(await serveFiles({ app: {}, limits: { fileTransfers: 1, transferTimeout: "2s" } }));
  const [large, small] = [linkOf(await call("make", { size: 30_000_000 })), linkOf(await call("make"))];
  const stalled = request(large.uri).on("error", () => {});
  onTestFinished(() => void stalled.destroy());
  await once(stalled.end(), "response");
  expect((await fetch(small.uri)).status).toBe(503);
  await eventually(async () => expect((await fetch(small.uri)).status).toBe(200));
});
