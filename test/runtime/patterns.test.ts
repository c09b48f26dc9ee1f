import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { tool, z } from "../../src/index.ts";
import { entry, manifestWith, returning } from "../sandbox/support.ts";
import { callOnce, clientOf } from "../support/client.ts";

const object = (properties) => ({ type: "object", properties });
const execute = () => "ok";

// JavaScript's own engine would never finish refusing the sentence.
const words = /^([A-Za-z0-9]+\s?)*$/;
const sentence = "Quarterly report for the northern sales region of the company in 2026.";
const backreference = String.raw`^(?=\w)(\w+\s?)*\1$`;

describe("a pattern that backtracks", () => {
  const asValue = (text) => text;
  const asKey = (text) => ({ [text]: 1 });

  test.each<[string, any, (text: string) => unknown]>([
    ["zod", { it: z.string().regex(words) }, asValue],
    ["a lazy zod union", { it: z.lazy(() => z.union([z.null(), z.string().regex(words)])) }, asValue],
    ["a zod pipe", { it: z.string().trim().pipe(z.string().regex(words)) }, asValue],
    ["a zod format", { it: z.stringFormat("words", words) }, asValue],
    ["a zod record's keys", { it: z.record(z.string().regex(words), z.int()) }, asKey],
    ["Valibot", toStandardJsonSchema(v.object({ it: v.pipe(v.string(), v.regex(words)) })), asValue],
    ["JSON Schema", object({ it: { type: "string", pattern: words.source } }), asValue],
    ["propertyNames", object({ it: { propertyNames: { pattern: words.source } } }), asKey],
    [
      "patternProperties",
      object({ it: { patternProperties: { [words.source]: { default: 1 } }, additionalProperties: false } }),
      asKey,
    ],
  ])("gets its verdict in %s", async (_, args, wrap) => {
    const client = await clientOf({ tools: { it: tool({ args, execute }) } });
    expect((await client.call("it", { it: wrap("Quarterly report") })).text).toBe("ok");
    expect((await client.call("it", { it: wrap(sentence) })).text).toMatch(/^Invalid arguments/);
  });

  test("gets its verdict in output", async () => {
    const output = { title: z.string().regex(words) };
    expect((await callOnce({ output, execute: () => ({ title: sentence }) })).isError).toBe(true);
  });
});

describe("a pattern that cannot be matched in linear time", () => {
  const inputSchema = object({ title: { type: "string", pattern: backreference } });

  test("keeps a manifest's tool from loading", async () => {
    const it = returning("return 1");
    const manifest = manifestWith({ it }, { tools: [entry("it", it, { inputSchema })] });
    await expect(clientOf({ source: { manifest } })).rejects.toThrow(/linear time, because it has a backreference/);
  });
});

test.each(
  `url uri uri-reference uri-template email hostname ipv4 ipv6 uuid date time date-time duration json-pointer
  json-pointer-uri-fragment relative-json-pointer byte`.split(/\s+/),
)("the format %s gets its verdict on a long text", async (format) => {
  const client = await clientOf({ tools: { it: tool({ args: object({ it: { type: "string", format } }), execute }) } });
  for (const text of [`https://a.example/?d=${'{"x":1},'.repeat(20_000)} ~`, `${"a".repeat(100_000)} ~`])
    expect((await client.call("it", { it: text })).text).toMatch(/^Invalid arguments/);
});

test("a flat schema of 2,000 properties is checked and repaired", async () => {
  const properties = Array.from({ length: 2000 }, (_, i) => [`f${i}`, { type: "string", maxLength: 3 }]);
  const it = tool({ args: object(Object.fromEntries(properties)), execute: (args) => args });
  const client = await clientOf({ tools: { it } });
  expect((await client.call("it", { f0: "a", f1999: 12 })).structuredContent).toEqual({ f0: "a", f1999: "12" });
  expect((await client.call("it", { f1999: "long" })).text).toContain("- f1999: ");
});

describe("a listed schema", () => {
  async function listed(field, target = "portable") {
    const client = await clientOf({ tools: { it: tool({ args: { field }, execute }) }, target });
    return { client, schema: (await client.listTools())[0].inputSchema.properties.field };
  }

  test("has a pattern that means what the flags made it mean", async () => {
    const { schema } = await listed(z.string().regex(/^ab$/i));
    expect(["AB", "ab", "ac"].filter((text) => new RegExp(schema.pattern, "u").test(text))).toEqual(["AB", "ab"]);
  });

  test.each([/^(?!-)\w+$/, /^\p{L}+$/u])("describes %s, which providers refuse, and it is enforced", async (regExp) => {
    const { client, schema } = await listed(z.string().regex(regExp));
    expect(schema.pattern).toBeUndefined();
    expect(schema.description).toContain(regExp.source);
    expect((await client.call("it", { field: "-a" })).isError).toBe(true);
    expect((await listed(z.string().regex(regExp), "raw")).schema.pattern).toBe(regExp.source);
  });
});
