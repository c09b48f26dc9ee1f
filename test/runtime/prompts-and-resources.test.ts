import { expect, test } from "vitest";
import { defineApp, embed, image, prompt, resource, ToolError, z } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";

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
