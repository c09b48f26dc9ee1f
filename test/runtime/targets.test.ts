import { expect, test } from "vitest";
import { defineApp, tool, z } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";
import { connect, LEGACY, MODERN, textOf, Wire } from "../support/wire.ts";

const echo = (args) => args;
const plan = tool({
  name: "trip.plan",
  args: { "max-stops": z.int().max(5).optional(), route: z.object({ by: z.enum(["bus", "train"]) }) },
  execute: echo,
});

test.each<[any, object]>([
  [undefined, { "max-stops": 2, route: { by: "bus" } }],
  ["flat", { "max-stops": 2, route: '{"by":"bus"}' }],
  ["gemini-parameters", { max_stops: 2, route: { by: "bus" } }],
])("under the target %s, the tool's code sees its own names and forms", async (target, args) => {
  const client = await clientOf({ app: defineApp({ target }), tools: [plan] });
  const [{ name }] = await client.listTools();
  expect(await client.call(name, args as any)).toMatchObject({
    structuredContent: { "max-stops": 2, route: { by: "bus" } },
    repairs: [],
  });
});

test("the original schema is enforced whatever is listed, and the original name still works", async () => {
  const client = await clientOf({ app: defineApp({ target: "raw" }), target: "anthropic-strict", tools: [plan] });
  const [{ name, inputSchema }]: any = await client.listTools();
  expect([name, inputSchema.properties["max-stops"].maximum]).toEqual(["trip_plan", undefined]);
  expect((await client.call("trip.plan", { "max-stops": 9, route: { by: "bus" } })).text).toMatch(/got 9.*at most 5/);
});

test.each([MODERN, LEGACY])("?target= chooses for one HTTP client of %s, and no other", async (version) => {
  const plain = await connect({ transport: "http", version });
  const strict = new Wire({ url: `${plain.server.url}?target=openai-strict` }, version);
  await strict.open();
  const required = async (wire) =>
    (await wire.request("tools/list")).result.tools.find(({ name }) => name === "add").inputSchema.required;
  expect([await required(strict), await required(plain)]).toEqual([
    ["a", "b", "precision"],
    ["a", "b"],
  ]);
  expect(textOf(await strict.call("add", { a: 1, b: 2, precision: null }))).toBe("3");
  expect(await new Wire({ url: `${plain.server.url}?target=nope` }, version).open()).toMatchObject({
    status: 400,
    error: { message: expect.stringContaining("portable") },
  });
});

const args = {
  n: z.int(),
  on: z.boolean(),
  tags: z.array(z.string()),
  maxRows: z.int().optional(),
  note: z.string().min(1).optional(),
};
const sloppy = { n: "5", on: "false", tags: '["a"]', max_rows: 2, note: null };

test.each([{ args }, { inputSchema: JSON.parse(JSON.stringify(z.toJSONSchema(z.object(args), { io: "input" }))) }])(
  "near misses are repaired whatever the schema library, and logged without their values: %#",
  async (schema) => {
    const logged = [];
    const client = await clientOf({
      tools: { it: tool({ ...schema, execute: echo }) },
      log: (_, message) => logged.push(message),
    });
    const result = await client.call("it", sloppy);
    expect(result.structuredContent).toEqual({ n: 5, on: false, tags: ["a"], maxRows: 2 });
    expect(result.repairs).toHaveLength(5);
    expect(logged).toEqual([expect.stringMatching(/^it: repaired \D*\/n \(text-to-number\)\D*$/)]);
  },
);

test("repair can be switched off for an app or a tool, and on again for a tool", async () => {
  const make = (repair?) => tool({ args: { n: z.int() }, repair, execute: echo });
  const outcomes = async (repair) => {
    const client = await clientOf({
      app: defineApp({ repair }),
      tools: { unset: make(), on: make(true), off: make(false) },
    });
    return Promise.all(["unset", "on", "off"].map(async (name) => !(await client.call(name, { n: "1" })).isError));
  };
  expect([await outcomes(undefined), await outcomes(false)]).toEqual([
    [true, true, false],
    [false, true, false],
  ]);
});

test("an argument that the tool's own validator takes is left alone while another is repaired", async () => {
  const list = z.preprocess((value) => (typeof value === "string" ? value.split(",") : value), z.array(z.string()));
  const result = await callOnce({ args: { list, n: z.int() }, execute: echo }, { list: "a,b", n: "1" });
  expect(result).toMatchObject({ structuredContent: { list: ["a", "b"], n: 1 }, repairs: [{ path: "/n" }] });
});

test("a refusal speaks only of what could not be repaired, and says why", async () => {
  const { text } = await callOnce({ args: { id: z.string(), n: z.int() }, execute: echo }, { id: 2 ** 62, n: "1" });
  expect(text.split("\n").slice(1)).toEqual([expect.stringMatching(/^- id: got 4611686018427388000\..*quot/)]);
});
