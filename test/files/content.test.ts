import { createReadStream, existsSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Readable } from "node:stream";
import { fileURLToPath, pathToFileURL } from "node:url";
import fc from "fast-check";
import { expect, test } from "vitest";
import { PART_BYTES } from "../../src/features/files/bytes.ts";
import { toFileName } from "../../src/features/files/names.ts";
import { file, prompt, resource, result, tool, ToolError, z } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";
import { eventually, folderWith } from "../support/process.ts";
import { connect, MODERN } from "../support/wire.ts";
import { linkOf, tools } from "./support.ts";

const pathOf = (outcome) => fileURLToPath(linkOf(outcome).uri);
const contentOf = (outcome) => readFileSync(pathOf(outcome), "utf8");
const encode = (text) => new TextEncoder().encode(text);
const note = () => file("héllo", { name: "note.txt" });

const sources = {
  text: () => "héllo",
  bytes: () => encode("--héllo--").subarray(2, -2),
  "an ArrayBuffer": () => encode("héllo").buffer,
  "a Blob": () => new Blob(["hé", "llo"]),
  "a web stream": () => new Response("héllo").body,
  "a Node stream": () => Readable.from([Buffer.from("hé"), Buffer.from("llo")]),
  "a list": () => ["hé", encode("llo")],
  async *"a generator"() {
    yield* "héllo";
  },
};

test.each(Object.keys(sources))("a file can be made from %s", async (kind) => {
  const outcome = await callOnce({ execute: () => file(sources[kind](), { name: "note.txt" }) });
  expect(linkOf(outcome)).toMatchObject({ name: "note.txt", mimeType: "text/plain", size: 6 });
  expect(outcome.text).toBe(`The file note.txt (6 bytes) is saved at ${pathOf(outcome)}`);
  expect(contentOf(outcome)).toBe("héllo");
});

test("a character is not damaged where text is split", async () => {
  const text = `${"a".repeat(PART_BYTES - 1)}🙂`;
  const outcome = await callOnce({ execute: () => file([text, "\ud83d", "\ude42"], { name: "a.txt" }) });
  expect(contentOf(outcome)).toBe(`${text}🙂`);
});

const places = {
  "a list": () => ["Here it is.", note()],
  "result()": () => result({ content: note(), data: { rows: 1 } }),
  "the official SDK's form": () => ({ content: [note()] }),
  "ctx.render": (_, ctx) => ctx.render(note()),
  "another tool's result": (_, ctx) => ctx.call("inner"),
};

test.each(Object.keys(places))("a file is saved from %s", async (place) => {
  const client = await clientOf({ tools: { it: tool({ execute: places[place] }), inner: tool({ execute: note }) } });
  expect(contentOf(await client.call("it"))).toBe("héllo");
});

test("middleware can log a result that holds a file", async () => {
  const use = (_, next) => next().then((returned) => (JSON.stringify(returned) ? returned : undefined));
  expect(contentOf(await callOnce({ use, execute: note }))).toBe("héllo");
});

test("a file anywhere else is refused", async () => {
  const client = await clientOf({
    tools: {
      data: tool({ execute: () => ({ report: note() }) }),
      step: tool({ task: { retries: 0 }, execute: (_, ctx) => ctx.step("make", note as never) }),
    },
    prompts: { it: prompt({ execute: note }) },
    resources: { it: resource({ uri: "notes://it", execute: note }) },
  });
  expect((await client.call("data")).text).toContain("returned a file() at report");
  expect((await client.call("step")).text).toContain('"make" returned a file()');
  await expect(client.getPrompt("it")).rejects.toThrow("file() is for tools");
  await expect(client.readResource("notes://it")).rejects.toThrow("cannot return link() or file()");
});

test.each([
  [() => file({ rows: 1 } as never, { name: "a.json" }), "file() takes text, bytes, a Blob or a stream"],
  [() => file("a", {} as never), 'file() needs "name"'],
  [() => file("a", { name: "a", mimeType: "text/csv\r\nx: y" }), '"mimeType" must be a MIME type'],
  [() => file([{ row: 1 }] as never, { name: "a" }), "may give only text and bytes"],
  [() => file(createReadStream(join(folderWith(), "missing")), { name: "a" }), "ENOENT"],
])("a mistake is named: %#", async (execute, message) => {
  const outcome = await callOnce({ execute });
  expect(outcome.isError).toBe(true);
  expect(outcome.text).toContain(message);
});

test("a call that fails says that it has left out a rendered file", async () => {
  const execute = (_, ctx) => {
    ctx.render(note());
    throw new ToolError("No more.");
  };
  expect((await callOnce({ execute })).text).toBe("[A file was left out, because the call failed.]\nNo more.");
});

test("a stream that hangs times the call out, and is cancelled", async () => {
  let isCancelled = false;
  const stream = new ReadableStream({ cancel: () => void (isCancelled = true) });
  const outcome = await callOnce({ timeout: 500, execute: () => file(stream, { name: "a" }) });
  expect(outcome.text).toContain("timed out");
  await eventually(() => expect(isCancelled).toBe(true));
});

test("any name becomes one visible segment of a path", () => {
  const parts = fc.constantFrom(
    "..",
    "/",
    "\\",
    " ",
    ".",
    "\0",
    "\u202e",
    "CON",
    "é".repeat(150),
    "\ud83d",
    ".pdf",
    ":",
  );
  fc.assert(
    fc.property(fc.array(fc.oneof(parts, fc.string())), (pieces) => {
      const name = toFileName(pieces.join(""));
      expect(name).toMatch(/^[^\s.][^/\\:\p{Cc}\u202e]*(?<![\s.])$/u);
      expect(name).not.toMatch(/^con(\.|$)/i);
      expect(Buffer.byteLength(name)).toBeLessThanOrEqual(200);
      expect(toFileName(name)).toBe(name);
    }),
    { seed: 1, numRuns: 500 },
  );
  expect(toFileName(`${"é".repeat(300)}.pdf`)).toMatch(/é\.pdf$/);
});

test("the test client reads its user's file as a resource, and removes it when it closes", async () => {
  const client = await clientOf({ tools: { note: tool({ execute: note }) }, user: { id: "ada" } });
  const outcome = await client.call("note");
  const { uri } = linkOf(outcome);
  expect((await client.readResource(uri)).contents[0]).toMatchObject({ blob: Buffer.from("héllo").toString("base64") });
  await expect(client.as({ id: "bob" }).readResource(uri)).rejects.toThrow("There is no resource");
  const beside = join(dirname(pathOf(outcome)), "other.txt");
  writeFileSync(beside, "not the tool's");
  await expect(client.readResource(pathToFileURL(beside).href)).rejects.toThrow("There is no resource");
  await client.close();
  expect(existsSync(pathOf(outcome))).toBe(false);
});

test("on stdio, a file is saved in the state folder, which git ignores", async () => {
  const source = folderWith({
    "tools/note.ts": `import { file, tool } from "toolwright";
      export default tool({ execute: () => file("hi", { name: "../../note.txt" }) });`,
  });
  const wire = await connect({ transport: "stdio", version: MODERN, source });
  const path = pathOf((await wire.call("note")).result);
  expect(dirname(dirname(path))).toBe(join(source, ".toolwright/files"));
  expect(readFileSync(join(source, ".toolwright/.gitignore"), "utf8")).toBe("*\n");
});

test("local files expire, but not one that the user has changed", async () => {
  const client = await clientOf({ tools, limits: { fileTtl: 1 } });
  const changed = pathOf(await client.call("make"));
  writeFileSync(changed, "the user's edit");
  utimesSync(changed, new Date(), new Date(Date.now() + 5000));
  const untouched = pathOf(await client.call("make"));
  await eventually(async () => {
    await client.call("make");
    expect(existsSync(dirname(untouched))).toBe(false);
  });
  expect(readFileSync(changed, "utf8")).toBe("the user's edit");
});

test("local files are bounded, and a refused one leaves nothing", async () => {
  const make = tool({ args: { size: z.int() }, execute: ({ size }) => file("a".repeat(size), { name: "a.txt" }) });
  const client = await clientOf({ tools: { make }, limits: { fileBytes: 600_000, userFileBytes: "1MB" } });
  const folder = dirname(pathOf(await client.call("make", { size: 600_000 })));
  expect((await client.call("make", { size: 600_001 })).text).toContain("larger than the limit");
  expect((await client.call("make", { size: 500_000 })).text).toContain(`can delete files in ${dirname(folder)}`);
  expect(readdirSync(dirname(folder)).toSorted()).toEqual([basename(folder), `${basename(folder)}.json`]);
});

test("a call that has an account's token can render and return files, and their names hide the token", async () => {
  const execute = async (_, ctx) => {
    const token = await ctx.account("bank");
    ctx.render(note());
    return file("a", { name: `${token}.txt` });
  };
  const client = await clientOf({ tools: { it: tool({ execute }) }, accounts: { bank: "token-0123456789" } });
  const links = (await client.call("it")).content.filter((block) => block.type === "resource_link");
  expect(links.map(({ name }) => name)).toEqual(["note.txt", "[secret].txt"]);
  expect(readFileSync(new URL(links[1].uri), "utf8")).toBe("a");
});
