import { describe, expect, test } from "vitest";
import { tool, z } from "../../src/index.ts";
import { apiKeys } from "../../src/server/index.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually } from "../support/process.ts";
import { emptyStore, roundRobin, storeKinds } from "../support/stores.ts";
import { join, LEGACY, MODERN, textOf } from "../support/wire.ts";
import { hosted, hosts } from "./support.ts";

const keyOf = (id) => `${id}-0123456789abcdef`;
const authenticate = apiKeys(["ada", "bob"].map((id) => ({ key: keyOf(id), user: { id } })));
const [ADA, BOB] = [{ user: "ada" }, { user: "bob" }];
const OPENS_LINKS = { elicitation: { url: {} } };
const ORDER = { order: "A1" };
const idIn = (text) => /https:\/\/app\.example\/approve\/(\S+)/.exec(text)[1];

async function shop(host, version, capabilities, options = {}) {
  const ran = [];
  const refund = tool({
    args: { order: z.string() },
    consent: { message: ({ order }) => `Refund ${order}?` },
    rateLimit: { calls: 3, per: "hour" },
    execute: ({ order }) => `Refund ${ran.push(order)}`,
  });
  const twice = async (_, ctx) => {
    await ctx.consent("first", "Start?");
    await ctx.consent("second", "Finish?");
    return "done";
  };
  const tools = {
    refund,
    twice: tool({ idempotent: true, execute: twice }),
    ...(host === "createServer" && { job: tool({ task: true, execute: twice }) }),
  };
  const settings = {
    authenticate,
    approvalUrl: (id) => `https://app.example/approve/${id}`,
    limits: { linkWait: 200 },
  };
  const server = await hosted(host, settings, tools, options);
  const wire = await join(server, { version, capabilities, user: keyOf("ada") });
  const call = async (name = "refund", args: any = ORDER) => textOf(await wire.converse(name, args));
  return { ...server, consent: server.server.consent, wire, call, ran };
}

const everyWay = hosts.flatMap((host) => [MODERN, LEGACY].map((version) => [host, version]));

describe.each(everyWay)("approval on %s with protocol %s", (host, version) => {
  test("is the caller's alone, and lets the call run once", async () => {
    const { call, consent, ran, audited } = await shop(host, version, {});
    const id = idIn(await call());
    expect(idIn(await call())).toBe(id);
    const expected = { id, tool: "refund", user: "ada", questions: ["Refund A1?"], arguments: '{\n  "order": "A1"\n}' };
    expect(await consent.list(ADA)).toEqual([{ ...expected, expiresAt: expect.any(Date) }]);
    expect(await consent.list(BOB)).toEqual([]);
    expect(await consent.show(id, BOB)).toBeUndefined();
    expect(await consent.approve(id, BOB)).toBe(false);
    expect(await consent.deny(id, BOB)).toBe(false);

    expect(await consent.approve(id, ADA)).toBe(true);
    expect(await consent.approve(id, ADA)).toBe(false);
    expect(await consent.deny(id, ADA)).toBe(false);
    expect(await call("refund", { order: "B2" })).toContain("needs the user's consent");
    expect(await call()).toBe("Refund 1");
    expect(idIn(await call())).not.toBe(id);
    expect(ran).toEqual(["A1"]);
    expect(audited()).toContainEqual(expect.objectContaining({ outcome: "approved", user: "ada" }));
  });

  test("that is denied is reported to the model", async () => {
    const { call, consent, ran } = await shop(host, version, {});
    expect(await consent.deny(idIn(await call()), ADA)).toBe(true);
    expect(await consent.list()).toEqual([]);
    expect(await call()).toBe("The user did not allow this: Refund A1?");
    expect(ran).toEqual([]);
  });

  test.each([
    ["approve", "Refund 1"],
    ["deny", "The user did not allow this: Refund A1?"],
  ])("by URL elicitation waits for the person to %s", async (verdict, text) => {
    const { call, consent, wire } = await shop(host, version, OPENS_LINKS);
    const asked = [];
    wire.onQuestion = async ({ params }) => {
      if (asked.push(params) === 2) await consent[verdict](idIn(params.url), ADA);
      return { action: "accept" };
    };
    expect(await call()).toBe(text);
    expect(asked[0]).toMatchObject({ mode: "url", message: expect.stringContaining("Refund A1?") });
    expect(asked.map(({ url }) => url)).toEqual([asked[0].url, asked[0].url]);
  });

  test("is not given by a client's accept", async () => {
    const { call, wire, ran } = await shop(host, version, OPENS_LINKS);
    wire.onQuestion = () => ({ action: "accept", content: { confirm: true } });
    expect(await call()).toContain("Give the user this link");
    expect(ran).toEqual([]);
  });

  test("is withdrawn if the person declines the link", async () => {
    const { call, wire, consent } = await shop(host, version, OPENS_LINKS);
    wire.onQuestion = () => ({ action: "decline" });
    expect(await call()).toContain("The user declined");
    expect(await consent.list()).toEqual([]);
  });

  test("of two questions leaves nothing over for a later call", async () => {
    const { call, wire, consent } = await shop(host, version, OPENS_LINKS);
    wire.onQuestion = async ({ params }) => (await consent.approve(idIn(params.url), ADA)) && { action: "accept" };
    const second = idIn(await call("twice", {}));
    expect((await consent.show(second)).questions).toEqual(["Start?", "Finish?"]);
    await consent.approve(second, ADA);
    expect(await call("twice", {})).toBe("done");
    expect(await consent.revoke("twice")).toBe(0);
  });
});

describe.each([MODERN, LEGACY])("a task's approval with protocol %s", (version) => {
  test("has a link for each question", async () => {
    const { call, consent } = await shop(hosts[0], version, {});
    const first = idIn(await call("job", {}));
    const taskId = first.split(".")[0];
    expect(await consent.approve(first, BOB)).toBe(false);
    expect(await consent.approve(first, ADA)).toBe(true);
    await eventually(async () => expect(await consent.list(ADA)).toMatchObject([{ questions: ["Finish?"] }]));
    expect(await consent.approve(first, ADA)).toBe(false);
    await consent.deny(idIn(await call("task_status", { taskId })), ADA);
    expect(await call("task_status", { taskId })).toBe("The user did not allow this: Finish?");
  });

  test("goes by URL elicitation", async () => {
    const { call, consent, wire } = await shop(hosts[0], version, OPENS_LINKS);
    wire.onQuestion = async ({ params }) => (await consent.approve(idIn(params.url), ADA)) && { action: "accept" };
    expect(await call("job", {})).toBe("done");
  });
});

test("a visitor without an id does not get everyone's requests", async () => {
  const { call, consent } = await shop(hosts[0], MODERN, {});
  const id = idIn(await call());
  await expect(consent.list({ user: undefined })).rejects.toThrow('"user" must be the id');
  await expect(consent.approve(id, {})).rejects.toThrow('"user" must be the id');
  expect(await consent.show(undefined, ADA)).toBeUndefined();
  expect(await consent.show("%", ADA)).toBeUndefined();
});

describe.each(storeKinds)("two replicas on %s", (kind) => {
  test.each(officialClients)("carry the answers to ctx.input from %s, and run the tool once", async (client) => {
    let runs = 0;
    const book = tool({
      async execute(_, { input }) {
        runs++;
        const ask = async (key) => (await input(key, "Who?", { name: z.string() })).name;
        return `${await ask("first")} and ${await ask("second")}`;
      },
    });
    const store = await emptyStore(kind);
    const replicas = [await hosted(hosts[0], {}, { book }, { store }), await hosted(hosts[0], {}, { book }, { store })];
    const answer = () => ({ action: "accept", content: { name: "Ada" } });
    const url = await roundRobin(replicas.map((replica) => replica.url));
    const { call } = await connectOfficial(client, url, { "elicitation/create": answer });
    expect((await call("book")).content[0].text).toBe("Ada and Ada");
    expect(runs).toBe(1);
  });
});
