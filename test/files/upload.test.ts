import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { PART_BYTES } from "../../src/features/files/bytes.ts";
import { readFilePart } from "../../src/features/files/multipart.ts";
import { file, tool, ToolError } from "../../src/index.ts";
import { emptyStore, storeAt, storeKinds } from "../support/stores.ts";
import { LEGACY, MODERN } from "../support/wire.ts";
import { as, bytesOf, callerOn, describeUpload, linkOf, post, serveFiles, sha256, urlIn } from "./support.ts";

const OPENS_LINKS = { elicitation: { url: {} } };
const textOf = (result) => result.content[0].text;

test.each([MODERN, LEGACY])("a client of %s that opens links gets the file within its call", async (version) => {
  const call = await callerOn(await serveFiles(), "ada", { version, capabilities: OPENS_LINKS });
  const bytes = bytesOf(2 * PART_BYTES + 7);
  call.wire.onQuestion = async ({ params }) => {
    await post(params.url, bytes, "Zoë's orders.csv", as("ada"));
    return { action: "accept" };
  };
  expect(textOf(await call("take"))).toBe(`Zoë's orders.csv text/csv ${bytes.length} ${sha256(bytes)}`);
});

test("the page has no script, shows the message as text, and is its owner's alone", async () => {
  const url = urlIn(await (await callerOn(await serveFiles(), "ada"))("take", { accept: [".csv"] }));
  const page = await (await fetch(url, as("ada"))).text();
  expect(page).toContain("Which &#60;b&#62;sheet");
  expect(page).not.toMatch(/<script|<b>/);
  expect((await fetch(url)).status).toBe(401);
  expect((await fetch(url, as("bob"))).status).toBe(403);
  expect((await post(url, "a", "a.csv")).status).toBe(401);
  expect((await post(url, "a", "a.csv", as("bob"))).status).toBe(403);
  expect((await post(url, "a", "a.csv", as("ada", { "sec-fetch-site": "cross-site" }))).status).toBe(403);
  expect((await post(url, "a", "a.csv", as("ada", { origin: "https://other.example" }))).status).toBe(403);
});

test("a file that will not do is refused with the reason, and the link still works", async () => {
  const server = await serveFiles();
  const call = await callerOn(server, "ada");
  const args = { accept: [".csv", "image/*"], maxBytes: 1000 };
  const url = urlIn(await call("take", args));
  const refusals = [
    ["a", "a.pdf", 400, "a.pdf is not of a kind that is asked for: .csv, image/*"],
    [bytesOf(1001), "a.csv", 413, "larger than the limit of 1000 bytes"],
    [bytesOf(20_000_000), "a.csv", 413, "larger than the limit of 1000 bytes"],
    ["", "", 400, "No file was chosen"],
  ];
  for (const [content, name, status, reason] of refusals) {
    const response = await post(url, content, name, as("ada"));
    expect(response.status).toBe(status);
    expect(await response.text()).toContain(reason);
  }
  expect((await fetch(url, { method: "POST", body: "a,b", ...as("ada") })).status).toBe(400);
  expect((await post(url, bytesOf(1000), "C:\\Users\\ada\\Scan.PNG", as("ada"))).status).toBe(200);
  expect(textOf(await call("take", args))).toMatch(/^Scan\.PNG image\/png 1000 /);
});

test("a call keeps its first file while it waits for a second, and the next call asks anew", async () => {
  const both = tool({
    async execute(_, ctx) {
      const [left, right] = [await ctx.upload("it", "Left?"), await ctx.upload("it", "Right?")];
      return `${await left.text()} ${await right.text()}`;
    },
  });
  const call = await callerOn(await serveFiles({ more: { both } }), "ada");
  await post(urlIn(await call("both")), "one", "a.txt", as("ada"));
  await post(urlIn(await call("both")), "two", "b.txt", as("ada"));
  expect(textOf(await call("both"))).toBe("one two");
  expect(textOf(await call("both"))).toMatch(/^Left\?/);
});

test("a file that the tool has refused is not given to it again", async () => {
  const picky = tool({
    async execute(_, ctx) {
      throw new ToolError(`${(await ctx.upload("it", "Which?")).name} has no header.`);
    },
  });
  const call = await callerOn(await serveFiles({ more: { picky } }), "ada");
  await post(urlIn(await call("picky")), "1,2", "a.csv", as("ada"));
  expect(textOf(await call("picky"))).toBe("a.csv has no header.");
  expect(textOf(await call("picky"))).toMatch(/^Which\?/);
});

test("an upload can be returned as a file", async () => {
  const echo = tool({ execute: async (_, ctx) => file(await ctx.upload("it", "Which?"), { name: "copy" }) });
  const call = await callerOn(await serveFiles({ more: { echo } }), "ada");
  await post(urlIn(await call("echo")), "a,b", "a.csv", as("ada"));
  const link = linkOf(await call("echo"));
  expect(link.mimeType).toBe("text/csv");
  expect(await (await fetch(link.uri, as("ada"))).text()).toBe("a,b");
});

test("on a public server, a stranger who makes the same call is not handed an anonymous caller's file", async () => {
  const url = "https://mcp.example.com/mcp";
  const server = await serveFiles({ app: { url, auth: false } });
  const [first, stranger] = await Promise.all(
    [0, 1].map(() => callerOn(server, undefined, { capabilities: OPENS_LINKS })),
  );
  stranger.wire.onQuestion = () => ({ action: "decline" });
  first.wire.onQuestion = async ({ params }) => {
    await post(params.url.replace(url, server.url), "secret", "a.txt");
    expect(textOf(await stranger("take"))).toContain("The user declined");
    return { action: "accept" };
  };
  expect(textOf(await first("take"))).toMatch(/^a\.txt /);
  expect(textOf(await (await callerOn(server))("take"))).toContain("needs a client that opens links");
});

test("the pages that wait for one user are bounded", async () => {
  const server = await serveFiles({ limits: { openQuestions: 4 } });
  const ada = await callerOn(server, "ada");
  for (const maxBytes of [1, 2, 2]) expect(textOf(await ada("take", { maxBytes }))).toContain("/uploads/");
  expect(textOf(await ada("take", { maxBytes: 3 }))).toContain("Too many calls wait for an upload");
  expect(textOf(await (await callerOn(server, "bob"))("take"))).toContain("/uploads/");
});

test("a cancelled task's page takes no file, and does not count against the limit", async () => {
  const load = tool({ task: true, execute: async (_, ctx) => (await ctx.upload("sheet", "Which?")).name });
  const call = await callerOn(await serveFiles({ more: { load }, limits: { openQuestions: 4 } }), "ada");
  const urls = [];
  for (let count = 0; count < 3; count++) {
    const waiting = await call("load");
    urls.push(urlIn(waiting));
    await call("task_cancel", { taskId: waiting._meta["toolwright/task"].taskId });
  }
  expect((await post(urls[2], "a", "a.txt", as("ada"))).status).toBe(404);
});

/** Begins a post whose file the test then writes by hand. */
function beginPost(url) {
  const headers = { ...as("ada").headers, "content-type": "multipart/form-data; boundary=b" };
  const posting = request(url, { method: "POST", headers }).on("error", () => {});
  posting.write('--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n');
  return posting;
}

test("an upload may take longer than transferTimeout while it moves, and is dropped if it stalls", async () => {
  const call = await callerOn(await serveFiles({ limits: { transferTimeout: "1500ms" } }), "ada");
  const url = urlIn(await call("take"));
  const stalled = new Promise((resolve) => beginPost(url).on("close", resolve).on("response", resolve));
  const slow = beginPost(url);
  for (let piece = 0; piece < 25; piece++) await sleep(100).then(() => slow.write("a"));
  const [response] = await once(slow.end("\r\n--b--\r\n"), "response");
  expect(response.statusCode).toBe(200);
  await stalled;
  expect(textOf(await call("take"))).toMatch(/^a\.txt text\/plain 25 /);
});

describe.each(storeKinds)("on %s", (kind) => {
  test("the link, the page and the repeated call may each reach another replica", async () => {
    const store = await emptyStore(kind);
    const [first, second] = [await serveFiles({ store }), await serveFiles({ store })];
    const url = urlIn(await (await callerOn(first, "ada"))("take"));
    const onSecond = url.replace(first.url, second.url);
    const statuses = await Promise.all(
      [url, onSecond].map(async (to) => (await post(to, "same", "a.txt", as("ada"))).ok),
    );
    expect(statuses.toSorted((a, b) => Number(a) - Number(b))).toEqual([false, true]);
    await first.close();
    expect(textOf(await (await callerOn(second, "bob"))("take"))).toMatch(/^Which/);
    expect(textOf(await (await callerOn(second, "ada"))("take"))).toBe(`a.txt text/plain 4 ${sha256("same")}`);
    expect((await fetch(onSecond, as("ada"))).status).toBe(404);
  });

  test("a file that is cut short is not kept", async () => {
    const store = await emptyStore(kind);
    const call = await callerOn(await serveFiles({ store }), "ada");
    const [response] = await once(beginPost(urlIn(await call("take"))).end(bytesOf(2 * PART_BYTES)), "response");
    expect(response.statusCode).toBe(400);
    expect(await storeAt(store).query("SELECT part FROM toolwright_file_parts")).toEqual([]);
    expect(textOf(await call("take"))).toMatch(/^Which/);
  });

  test("a task waits for its upload through a restart, and each replay reads the same file", async () => {
    const load = tool({
      task: true,
      async execute(_, ctx) {
        const upload = await ctx.upload("sheet", "Which sheet?");
        await ctx.sleep("pause", 20);
        return describeUpload(upload);
      },
    });
    const store = await emptyStore(kind);
    const first = await serveFiles({ store, more: { load } });
    const waiting = await (await callerOn(first, "ada"))("load");
    await first.close();
    const second = await serveFiles({ store, more: { load } });
    await post(urlIn(waiting).replace(first.url, second.url), "a,b", "a.csv", as("ada"));
    const { taskId } = waiting._meta["toolwright/task"];
    const ended = await (await callerOn(second, "ada"))("task_status", { taskId });
    expect(textOf(ended)).toBe(`a.csv text/csv 3 ${sha256("a,b")}`);
  });
});

describe("the form's parser", () => {
  async function parse(form, sizes = [1_000_000]) {
    const sent = new Response(form);
    const type = sent.headers.get("content-type");
    const bytes = new Uint8Array(await sent.arrayBuffer());
    async function* chunks() {
      for (let at = 0, turn = 0; at < bytes.length; turn++) {
        const size = sizes[turn % sizes.length];
        yield bytes.subarray(at, at + size);
        at += size;
      }
    }
    const { name, content } = await readFilePart(type, chunks());
    const parts = [];
    for await (const part of content) parts.push(part);
    return { name, text: Buffer.concat(parts).toString() };
  }

  test("gives the file's exact bytes, however the body is split", async () => {
    const texts = fc.array(fc.constantFrom("\r", "\n", "\r\n--", "--", "----formdata-undici-0", "é", "a"));
    const splits = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 });
    await fc.assert(
      fc.asyncProperty(texts, splits, async (pieces, sizes) => {
        const form = new FormData();
        form.append("before", "1");
        form.append("file", new Blob(pieces), 'Zoë "1"; 50%.txt');
        form.append("after", "2");
        expect(await parse(form, sizes)).toEqual({ name: 'Zoë "1"; 50%.txt', text: pieces.join("") });
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test("refuses a second file, and fields without end", async () => {
    const two = new FormData();
    for (const name of ["a.txt", "b.txt"]) two.append("file", new Blob(["a"]), name);
    await expect(parse(two)).rejects.toThrow("Only one file");
    const padded = new FormData();
    padded.append("note", "a".repeat(20_000));
    await expect(parse(padded)).rejects.toThrow("too much in it");
  });
});
