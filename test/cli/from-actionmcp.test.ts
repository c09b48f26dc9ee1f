// What someone who moves from ActionMCP counts on, each in the form that docs/from-actionmcp.md gives for it.
import { describe, expect, test } from "vitest";
import { audio, defineApp, embed, image, tool, ToolError, z } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";
import { eventually, folderWith } from "../support/process.ts";
import { run } from "./support.ts";

describe("arguments", () => {
  test("each property type is listed and arrives, with defaults and optional ones", async () => {
    const args = {
      title: z.string().describe("The title"),
      price: z.number().default(9.5),
      signed: z.boolean().optional(),
      tags: z.array(z.string()),
      shelf: z.object({ row: z.int() }),
    };
    const client = await clientOf({ tools: { stock: tool({ args, execute: (given) => given }) } });
    expect((await client.listTools())[0].inputSchema).toMatchObject({
      properties: {
        title: { type: "string", description: "The title" },
        price: { type: "number", default: 9.5 },
        signed: { type: "boolean" },
        tags: { type: "array" },
        shelf: { type: "object" },
      },
      required: ["title", "tags", "shelf"],
    });
    const given = { title: "Emma", tags: ["old"], shelf: { row: 2 } };
    expect((await client.call("stock", given)).structuredContent).toEqual({ ...given, price: 9.5 });
  });

  test("the flat target carries a nested value as JSON text, and the tool gets it parsed", async () => {
    const tools = { tune: tool({ args: { settings: z.record(z.string(), z.unknown()) }, execute: (given) => given }) };
    const client = await clientOf({ tools, target: "flat" });
    expect((await client.listTools())[0].inputSchema.properties).toMatchObject({ settings: { type: "string" } });
    expect((await client.call("tune", { settings: '{"depth":3,"fast":true}' })).structuredContent).toEqual({
      settings: { depth: 3, fast: true },
    });
  });

  const nested = { type: "object", properties: { wait: { type: "number" } } };
  test.each([
    [true, { key: "k", wait: 5, loud: true }, false],
    [false, { key: "k" }, true],
    [{ type: "string" }, { key: "k" }, false],
    [{ type: "string" }, { key: {} }, true],
    [nested, { proxy: { wait: 5 } }, false],
    [nested, { proxy: { wait: "long" } }, true],
  ])("additionalProperties %j with %j", async (additionalProperties, extra, isError) => {
    const definition = { args: { path: z.string() }, additionalProperties, execute: (_, ctx) => ctx.extra };
    const result = await callOnce(definition, { path: "/", ...extra });
    expect([result.isError, result.structuredContent]).toEqual([isError, isError ? undefined : extra]);
  });

  test("validation runs first, and names each rule that failed", async () => {
    const definition = { args: { mail: z.email(), age: z.number().gt(0).lt(150) }, execute: () => "ran" };
    expect((await callOnce(definition, { mail: "nobody", age: 150 })).text).toMatch(/mail: .*email[^]*age: .*150/);
    expect((await callOnce(definition, { mail: "a@example.com", age: 149 })).text).toBe("ran");
  });
});

describe("results", () => {
  const output = {
    unit: z.enum(["km", "mi"]).default("km"),
    trip: z.looseObject({ full: z.number().min(0).max(100), booked: z.boolean().optional() }),
    legs: z.array(z.object({ leg: z.object({ on: z.iso.date(), at: z.iso.datetime(), map: z.url(), by: z.email() }) })),
  };
  const leg = { on: "2030-01-31", at: "2030-01-31T08:00:00Z", map: "https://example.com/", by: "a@example.com" };
  const trip = { trip: { full: 40, seat: "2a" }, legs: [{ leg }] };

  test("an output schema nests, constrains, fills in defaults and may admit other keys", async () => {
    const client = await clientOf({ tools: { trip: tool({ output, execute: () => trip }) } });
    const formats = {
      on: { format: "date" },
      at: { format: "date-time" },
      map: { type: "string" },
      by: { pattern: expect.stringContaining("@") },
    };
    expect((await client.listTools())[0].outputSchema.properties).toMatchObject({
      unit: { enum: ["km", "mi"], default: "km" },
      trip: { properties: { full: { minimum: 0, maximum: 100 } }, required: ["full"] },
      legs: { items: { properties: { leg: { properties: formats } } } },
    });
    expect((await client.call("trip")).structuredContent).toEqual({ ...trip, unit: "km" });
  });

  test.each([
    [{ legs: [leg] }],
    [{ unit: "ell" }],
    [{ trip: { full: 101 } }],
    [{ legs: [{ leg: { ...leg, on: "soon" } }] }],
  ])("data that does not fit it fails the call: %j", async (change) => {
    const result = await callOnce({ output, execute: () => ({ ...trip, ...change }) });
    expect([result.isError, result.structuredContent]).toEqual([true, undefined]);
  });

  test("each kind of content can be rendered, text shows as progress, and all of it stays before an error", async () => {
    const result = await callOnce({
      execute(_, { render }) {
        render("Drawing");
        render([image("AAAA", "image/png"), audio("AAAA", "audio/mpeg")]);
        render(embed({ uri: "file://plan.json", mimeType: "application/json", text: "{}" }));
        render(embed({ uri: "file://plan.bin", mimeType: "application/octet-stream", blob: "AAAA" }));
        throw new ToolError("Out of ink.");
      },
    });
    expect(result.content.map(({ type }) => type)).toEqual(["text", "image", "audio", "resource", "resource", "text"]);
    expect(result).toMatchObject({ isError: true, text: "Drawing\nOut of ink.", progress: [{ message: "Drawing" }] });
  });
});

test("a tool knows its user and their organisation, or that there is none", async () => {
  const app = defineApp({});
  const who = app.tool({ execute: (_, { user }: any) => (user ? `${user.id} of ${user.organisation}` : "nobody") });
  const client = await clientOf({ app, tools: { who } });
  expect((await client.call("who")).text).toBe("nobody");
  expect((await client.as({ id: "ada", organisation: "Acme" }).call("who")).text).toBe("ada of Acme");
});

test("a test finds a tool, sees that it needs consent, grants, checks and revokes that", async () => {
  const client = await clientOf({ tools: { wipe: tool({ consent: true, execute: () => "Wiped." }) } });
  expect(await client.listTools()).toMatchObject([{ name: "wipe" }]);
  const refused = { isError: true, error: { reason: "unsupported" }, text: expect.stringContaining("consent") };
  expect(await client.call("wipe")).toMatchObject(refused);
  await client.consent.grant("wipe");
  expect([await client.consent.check("wipe"), (await client.call("wipe")).text]).toEqual([true, "Wiped."]);
  await client.consent.revoke("wipe");
  expect(await client.call("wipe")).toMatchObject(refused);
});

test("a task's steps have labels, get three tries, and are not repeated after a crash or a question", async () => {
  const runs = [];
  const publish = tool({
    task: true,
    async execute(_, { step, progress, input }) {
      await step("check", () => void runs.push("check"), { label: "Checking" });
      progress({ percent: 50, message: "Checked" });
      const { when } = await input("plan", "When?", { when: z.string() }, { context: { pages: 3 } });
      await step("send", ({ attempt }) => {
        runs.push(`send ${attempt}`);
        throw new Error(`Not ${when}`);
      });
    },
  });
  const task = await (await clientOf({ tools: { publish } })).start("publish", {}, { crashAfter: "check" });
  expect(await task.settled()).toMatchObject({
    status: "input_required",
    questions: [{ key: "plan", message: expect.stringMatching(/When\?[^]*"pages": 3/) }],
    steps: [{ name: "check", label: "Checking" }, { name: "plan" }],
  });
  await task.answer("plan", { when: "today" });
  await eventually(async () => expect((await task.settled()).status).toBe("completed"));
  expect((await task.settled()).result.progress).toEqual([
    { message: "Checking" },
    expect.objectContaining({ percent: 50, message: "Checked" }),
  ]);
  expect(runs).toEqual(["check", "send 1", "send 2", "send 3"]);
});

test.each([
  ["jwt", "", true],
  ["none", "", false],
  ["jwt", "authenticate: () => undefined", false],
])("authentication: [%s] in config/mcp.yml, in an app with {%s}, is warned of: %s", async (login, fields, isWarned) => {
  const cwd = folderWith({
    "config/mcp.yml": `shared:\n  authentication: [${login}]\n`,
    "toolwright.config.ts": `import { defineApp } from "toolwright"; export default defineApp({ ${fields} });`,
  });
  expect((await run(["list"], { cwd })).stderr.includes("demands a login")).toBe(isWarned);
});

test("a project whose config/mcp.yml demands a login does not listen without an authenticate", async () => {
  const cwd = folderWith({ "config/mcp.yml": "shared:\n  authentication: [jwt]\n", "tools/_none.ts": "" });
  const { code, stderr } = await run(["serve", "--port", "0"], { cwd });
  expect(code).toBe(1);
  expect(stderr).toMatch(/mcp\.yml:2: "authentication" demands a login, but nothing checks one/);
});
