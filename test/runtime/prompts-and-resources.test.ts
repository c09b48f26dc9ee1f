import { expect, test } from "vitest";
import { defineApp, embed, image, prompt, resource, ToolError, z } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";

test("a prompt reads typed arguments from text, and may return several turns", async () => {
  const review = prompt({
    description: "Review",
    args: { lines: z.int(), strict: z.boolean().default(true) },
    execute: (args) => [JSON.stringify(args), image("AAAA", "image/png"), { role: "assistant", content: "Sure" }],
  });
  const client = await clientOf({ prompts: { review } });
  expect(await client.getPrompt("review", { lines: "5", strict: "" })).toEqual({
    description: "Review",
    messages: [
      { role: "user", content: { type: "text", text: '{"lines":5,"strict":true}' } },
      { role: "user", content: { type: "image", data: "AAAA", mimeType: "image/png" } },
      { role: "assistant", content: { type: "text", text: "Sure" } },
    ],
  });
  await expect(client.getPrompt("review", { lines: "many" })).rejects.toThrow(
    '- lines: got "many". Allowed: an integer.',
  );
});

test("a prompt may return a whole result, as in the official SDK", async () => {
  const messages = [{ role: "user" as const, content: { type: "text" as const, text: "Triage" } }];
  const client = await clientOf({
    prompts: {
      bare: prompt({ description: "Listed", execute: () => ({ messages }) }),
      whole: prompt({ description: "Listed", execute: () => ({ description: "Own", messages, _meta: { a: 1 } }) }),
      broken: prompt({ execute: () => ({ messages: [{ role: "system", content: messages[0]!.content }] }) as any }),
    },
  });
  expect(await client.getPrompt("bare")).toEqual({ description: "Listed", messages });
  expect(await client.getPrompt("whole")).toEqual({ description: "Own", messages, _meta: { a: 1 } });
  await expect(client.getPrompt("broken")).rejects.toThrow("The prompt's result is invalid at messages[0].role");
});

test("arguments complete from an enum, a list or a function", async () => {
  const trip = prompt({
    args: { by: z.enum(["bus", "boat", "train"]), from: z.string(), to: z.string() },
    complete: { from: ["Oslo", "Bern"], to: (typed, { args }) => [`${args.from}-${typed}`] },
    execute: () => "",
  });
  const client = await clientOf({ prompts: { trip } });
  const complete = (...rest: [string, string, any?]) => client.complete({ prompt: "trip" }, ...rest);
  expect(await complete("by", "b")).toEqual(["bus", "boat"]);
  expect(await complete("from", "os")).toEqual(["Oslo"]);
  expect(await complete("to", "x", { from: "Bern" })).toEqual(["Bern-x"]);
  expect(await complete("constructor", "")).toEqual([]);
});

test.each<[unknown, object]>([
  ["words", { mimeType: "text/plain", text: "words" }],
  ["", { mimeType: "text/plain", text: "" }],
  [{ a: 1 }, { mimeType: "application/json", text: '{"a":1}' }],
  [Buffer.from([1, 2, 3]), { mimeType: "application/octet-stream", blob: "AQID" }],
  [image("AAAA", "image/png"), { mimeType: "image/png", blob: "AAAA" }],
  [embed({ uri: "x://other", text: "t" }), { uri: "x://other", text: "t" }],
])("what a resource returns becomes its contents: %#", async (value, contents) => {
  const client = await clientOf({ resources: [resource({ uri: "x://it", execute: () => value })] });
  expect(await client.readResource("x://it")).toEqual({ contents: [{ uri: "x://it", ...contents }] });
});

test.each([{ text: "words" }, { blob: "AQID", mimeType: "image/png" }, [{ text: "words" }]].map((value) => [value]))(
  "%j is data for a JSON resource, and is refused for one of another type",
  async (value) => {
    const resources = [
      resource({ uri: "x://data", mimeType: "application/ld+json", execute: () => value }),
      resource({ uri: "x://plain", mimeType: "text/plain", execute: () => value }),
    ];
    const client = await clientOf({ resources });
    expect((await client.readResource("x://data")).contents).toMatchObject([{ text: JSON.stringify(value) }]);
    await expect(client.readResource("x://plain")).rejects.toThrow("returns its text or bytes");
  },
);

const clientListing = (listed) =>
  clientOf({ resources: [resource({ uri: "x://{id}", list: () => listed, execute: () => "" })] });

test("a template's list may return { resources }, as in the official SDK", async () => {
  const client = await clientListing({ resources: [{ uri: "x://1", name: "One" }] });
  expect(await client.listResources()).toEqual([{ uri: "x://1", name: "One" }]);
});

test.each([
  [undefined, "list() must return a list, not undefined."],
  [[null], "list() must give { uri }, not null."],
])("a template's list that returns %j is told what to return", async (listed, message) => {
  await expect((await clientListing(listed)).listResources()).rejects.toThrow(message);
});

test("progress in MCP's own form is refused, since it has no percent", async () => {
  const result = await callOnce({ execute: (_, { progress }) => progress({ progress: 1, total: 3 }) });
  expect(result.text).toBe("ctx.progress() takes { percent, message }, with a percent from 0 to 100.");
});

test("a fixed URI wins over a template, and the more specific template over the other", async () => {
  const resources = ["f://{+path}", "f://{id}/raw", "f://a/raw"].map((uri) =>
    resource({ uri, execute: (_, ctx) => `${uri} ${ctx.uri}` }),
  );
  const client = await clientOf({ resources });
  const read = async (uri) => ((await client.readResource(uri)).contents[0] as any).text;
  expect(await Promise.all(["f://a/raw", "f://b/raw", "f://b/c"].map(read))).toEqual([
    "f://a/raw f://a/raw",
    "f://{id}/raw f://b/raw",
    "f://{+path} f://b/c",
  ]);
});

test("the app's middleware guards prompts and resources too", async () => {
  const app = defineApp({ use: ({ kind }) => Promise.reject(new ToolError(`No ${kind}s.`)) });
  const client = await clientOf({
    app,
    prompts: { p: prompt({ execute: () => "" }) },
    resources: [resource({ uri: "x://r", execute: () => "" })],
  });
  await expect(client.getPrompt("p")).rejects.toThrow("No prompts.");
  await expect(client.readResource("x://r")).rejects.toThrow("No resources.");
});
