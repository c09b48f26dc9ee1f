// Schemas as Rust's schemars writes them, with what guides tell its users to avoid: each has to work as it stands.
import { expect, test } from "vitest";
import { tool } from "../../src/index.ts";
import { lint } from "../../src/schema.ts";
import { clientOf } from "../support/client.ts";
import { expectAccepted } from "./support/checkers.ts";

const inputSchema = {
  $schema: "http://json-schema.org/draft-07/schema#",
  type: "object",
  required: ["by", "to", "boxes"],
  properties: {
    by: { $ref: "#/definitions/Carrier" },
    to: { description: "Where to", allOf: [{ $ref: "#/definitions/Address" }] },
    boxes: { type: "integer", format: "uint32" },
  },
  // A flattened enum.
  oneOf: [
    { required: ["day"], properties: { day: { type: "string" } } },
    { required: ["week"], properties: { week: { type: "integer", format: "int32" } } },
  ],
  definitions: {
    Carrier: {
      oneOf: [
        { const: "rail", description: "Slow." },
        { type: "string", enum: ["air"], description: "Dear." },
      ],
    },
    Address: { type: "object", required: ["town"], properties: { town: { type: "string" } } },
  },
};
const tools = { ship: tool({ inputSchema, execute: (args) => args }) };
const given = { by: "air", to: { town: "Bath" }, boxes: 2, day: "Monday" };
const found = (schema, target) =>
  lint({ name: "t", inputSchema: schema }, target).map(({ rule, path }) => `${rule} ${path}`);

test("lint names each pitfall", () => {
  expect(found(inputSchema, "flat")).toEqual(
    expect.arrayContaining([
      "root-combinator /oneOf",
      "const-union /definitions/Carrier/oneOf",
      "unsigned-format /properties/boxes/format",
      "nesting /properties/by",
      "nesting /properties/to",
    ]),
  );
});

test.each([
  [{ type: ["integer", "null"], format: "int64" }, true],
  [{ type: ["array", "null"], items: { type: "string" } }, true],
  [{ anyOf: [{ type: "boolean" }, { type: "null" }] }, true],
  [{ type: ["string", "integer", "null"] }, false],
  [{ type: ["string", "null"], enum: ["a", null] }, false],
  [{ anyOf: [{ type: "object" }, { type: "null" }] }, false],
  [{ type: "null" }, false],
])("an optional parameter is flat if its value is: %j", (it, isFlat) => {
  expect(found({ type: "object", properties: { it } }, "flat").includes("nesting /properties/it")).toBe(!isFlat);
});

test("by default a documented enum is listed as a plain one, and an unsigned integer as one from 0", async () => {
  const client = await clientOf({ tools });
  const [listed] = await client.listTools();
  expectAccepted(listed, "portable");
  expect(listed.inputSchema.properties).toMatchObject({
    by: { type: "string", enum: ["rail", "air"], description: expect.stringMatching(/Slow[^]*Dear/) },
    boxes: { type: "integer", minimum: 0 },
  });
  expect((await client.call("ship", given)).structuredContent).toEqual(given);
});

test("under flat only plain values are listed, and the tool gets its own, checked", async () => {
  const client = await clientOf({ tools, target: "flat" });
  const [listed] = await client.listTools();
  expectAccepted(listed, "flat");
  const call = (change) => client.call("ship", { ...given, to: '{"town":"Bath"}', ...change });
  expect((await call({})).structuredContent).toEqual(given);
  expect((await call({ by: "sea", boxes: -1 })).text.split("\n").slice(1)).toEqual([
    '- by: got "sea". Allowed: "rail", "air".',
    "- boxes: got -1. Allowed: an integer (at least 0).",
  ]);
});

test("a call that fits no alternative is not told that it needs the keys of all", async () => {
  const { day: _, ...rest } = given;
  expect((await (await clientOf({ tools })).call("ship", rest)).text).toContain(
    "- week: missing. is required by one of the alternatives.",
  );
});
