import { describe, expect, onTestFinished, test } from "vitest";
import { defineApp, tool, z } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { eventually } from "../support/process.ts";
import { emptyStore, storeAt } from "../support/stores.ts";

/** Answers the task's question, in a call that then waits for the task. Returns a function that leaves that call. */
function answerAndWait(client, taskId) {
  const controller = new AbortController();
  const waiting = client.call("task_answer", { taskId, input: { ok: true } }, { signal: controller.signal });
  const leave = async () => {
    controller.abort();
    await waiting;
  };
  onTestFinished(leave);
  return leave;
}

/** Starts a task under one definition of its tool, and lets it go on under another. */
async function redeploy(before, sent, after, editStore = async (_: string) => {}) {
  const store = await emptyStore("sqlite");
  const ran = [];
  const execute = async (args, { input }) => {
    await input("go", "Go?", { ok: z.boolean() });
    ran.push(args);
    return "done";
  };
  const app = defineApp({ name: "shop" });
  const deploy = (fields) => clientOf({ store, app, tools: { it: tool({ task: true, execute, ...fields }) } });
  const first = await deploy(before);
  const started = await first.start("it", sent);
  await started.settled();
  await first.close();
  await editStore(store);
  const second = await deploy(after);
  const leave = answerAndWait(second, started.id);
  const status = async () => (await second.call("task_status", { taskId: started.id, wait: 0 })).text;
  const replaceWith = async (fields) => {
    await leave();
    await second.close();
    return (await (await deploy(fields)).task(started.id)).settled();
  };
  return { ran, status, replaceWith };
}

const flag = z.boolean().optional();

describe("a waiting task is deferred, and never run", () => {
  test.each([
    ["an argument is renamed", { dry_run: flag }, { dry_run: true }, { preview: flag }, '"dry_run" would be dropped'],
    ["an argument with a default is removed", { dry_run: z.boolean().default(true) }, {}, {}, '"dry_run" would be'],
    [
      "a nested key is removed",
      { options: z.object({ dry_run: flag, all: flag }) },
      { options: { dry_run: true } },
      { options: z.object({ all: flag }) },
      '"options.dry_run" would be dropped',
    ],
    ["a null is no longer taken", { owner: z.string().nullable() }, { owner: null }, { owner: flag }, '"owner" would'],
    ["a text becomes a list", { ids: z.string() }, { ids: "1,2" }, { ids: z.array(z.string()) }, '"ids"'],
    ["a text becomes a boolean", { force: z.string() }, { force: "maybe" }, { force: z.boolean() }, '"force"'],
    [
      "a default changes its type",
      { force: z.string().default("no") },
      {},
      { force: z.boolean().default(false) },
      '"force" has another type now',
    ],
    [
      "a choice is removed",
      { how: z.enum(["soft", "hard"]) },
      { how: "soft" },
      { how: z.enum(["bin", "hard"]) },
      '"how"',
    ],
  ])("if %s", async (_, before, sent, after, reason) => {
    const { ran, status } = await redeploy({ destructive: true, args: before }, sent, {
      destructive: true,
      args: after,
    });
    await eventually(async () => expect(await status()).toContain(`no longer fit the tool's schema: ${reason}`));
    expect(ran).toEqual([]);
  });

  test.each([{ readOnly: true }, { additionalProperties: true }])(
    "if a tool with %j loses an argument",
    async (fields) => {
      const { ran, status } = await redeploy(
        { ...fields, args: { mine: flag } },
        { mine: true },
        { ...fields, args: {} },
      );
      await eventually(async () => expect(await status()).toContain('"mine" would be dropped'));
      expect(ran).toEqual([]);
    },
  );
});

test("a deferred task goes on once a schema fits it again", async () => {
  const { ran, status, replaceWith } = await redeploy({ args: { dry_run: flag } }, { dry_run: true }, { args: {} });
  await eventually(async () => expect(await status()).toContain("would be dropped"));
  await replaceWith({ args: { dry_run: flag } });
  await eventually(() => expect(ran).toEqual([{ dry_run: true }]));
});

test("a task goes on under a stricter schema, with its new defaults, or else waits for one that it fits", async () => {
  const name = z.string();
  const { ran, status, replaceWith } = await redeploy(
    { args: { name } },
    { name: "ab" },
    { args: { name, carrier: name } },
  );
  await eventually(async () => expect(await status()).toContain("Its arguments no longer fit"));
  await replaceWith({ args: { name: name.min(3), carrier: name.default("post") } });
  await eventually(() => expect(ran).toEqual([{ name: "ab", carrier: "post" }]));
});

const reader = { readOnly: true, args: { name: z.string(), note: z.string().optional() } };
const transformed = { args: z.object({ name: z.string() }).transform(({ name }) => ({ upper: name.toUpperCase() })) };

test.each([
  ["what was dropped when it was accepted", reader, { name: "a", note: null, colour: 1 }, reader, { name: "a" }],
  ["keys that a transform adds", transformed, { name: "a" }, transformed, { upper: "A" }],
  ["a repair that loses nothing", { args: { n: z.string() } }, { n: "5" }, { args: { n: z.number() } }, { n: 5 }],
  ["a new optional argument", { args: {} }, {}, { args: { all: z.boolean().default(false) } }, { all: false }],
])("a waiting task goes on despite %s", async (_, before, sent, after, args) => {
  const { ran } = await redeploy(before, sent, after);
  await eventually(() => expect(ran).toEqual([args]));
});

describe("a task of store format 1", () => {
  const parsed = z.string().transform((text) => JSON.parse(text));
  // That release gave the tool this value for the pipe below, and noted nothing.
  const before = { style: parsed.transform(({ colour }) => ({ colour })) };
  const after = { style: parsed.pipe(z.object({ colour: z.string(), size: z.number().optional() })) };
  async function toFormat1(address) {
    const field = String.raw`\"unused\":[],`;
    const sql = "UPDATE workflow_runs SET input = replace(input, ?, '') WHERE instr(input, ?) RETURNING id";
    expect(await storeAt(address).query(sql, field, field)).toHaveLength(1);
  }

  test.each([
    ["weight", false],
    ["weight", true],
    ["sizes", false],
  ])("goes on although a pipe removes its key %s, with readOnly: %s", async (key, readOnly) => {
    const sent = { style: JSON.stringify({ colour: "red", [key]: 1 }) };
    const { ran } = await redeploy({ args: before }, sent, { args: after, readOnly }, toFormat1);
    await eventually(() => expect(ran).toEqual([{ style: { colour: "red" } }]));
  });

  test("is deferred if its tool has lost an argument", async () => {
    const { status } = await redeploy({ args: { dry_run: flag } }, { dry_run: true }, { args: {} }, toFormat1);
    await eventually(async () => expect(await status()).toContain('"dry_run" would be dropped'));
  });
});
