// What the console makes of recorded calls, on a runtime in this process.
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createApi } from "../../src/console/api.ts";
import { CallHistory } from "../../src/console/call-history.ts";
import { PageRequest } from "../../src/console/page-request.ts";
import { Connections } from "../../src/features/accounts/connections.ts";
import { github, signIn } from "../../src/features/sign-in/index.ts";
import { defineApp, tool, z } from "../../src/index.ts";
import { createRuntime, startRuntime } from "../../src/server/runtime.ts";
import { eventually, folderWith } from "../support/process.ts";

const ADA = { id: "ada" };

async function start(tools, config = {}) {
  const log = () => {};
  const app = defineApp({ name: "shop", localUser: ADA, ...config });
  const runtime = await createRuntime({ app, tools, log, store: join(folderWith(), "store.db"), allFeatures: true });
  const history = (runtime.observer = new CallHistory(log, () => {}));
  await startRuntime(runtime, { isWorker: true });
  onTestFinished(() => runtime.close());
  const api: any = createApi({ runtime, history, options: { source: [], manifests: {} } } as any);
  const run = async (name) => {
    const call = await api.start({ kind: "tool", name, args: {}, as: {} });
    await eventually(() => expect(api.call({ call }).canRepeat).toBe(true));
    return { ...api.call({ call }), copied: await api.asTest({ call }).catch(({ message }) => message) };
  };
  return { runtime, api, run };
}

const calling = (name, more = {}) => tool({ execute: async (_, ctx) => (await ctx.call(name)).text, ...more });

test("Edit gets a strict target's arguments in the tool's own form, also if they were refused", async () => {
  const args = { copies: z.int(), note: z.string().optional(), prices: z.record(z.string(), z.int()) };
  const { runtime, api } = await start({ order: tool({ args, execute: () => "ok" }) });
  const request = new PageRequest({ target: "openai-strict" });
  for (const [call, copies, outcome] of [
    [1, "many", "bad-arguments"],
    [2, 3, "ok"],
  ]) {
    const sent = { copies, note: null, prices: '{"emma":7}' };
    await runtime.callTool(runtime.findTool("order", request), sent, request);
    const detail = api.call({ call });
    expect(detail).toMatchObject({ outcome, sent });
    expect(detail.editable).toEqual({ copies, prices: { emma: 7 } });
  }
});

test("a call that used a connected account is not copied as a test, wherever it used it", async () => {
  const provider = github({ clientId: "shop", clientSecret: "invented" });
  const use = async (_, { account }) => `${(await account("code")).length} characters`;
  const { runtime, run } = await start(
    {
      direct: tool({ execute: use }),
      inner: calling("direct"),
      task: tool({ task: true, execute: use }),
      step: tool({ task: true, execute: (_, ctx) => ctx.step("read", () => use(_, ctx)) }),
      innerOfTask: calling("inner", { task: true }),
      callsTask: calling("task"),
    },
    {
      url: "https://shop.example/mcp",
      authenticate: signIn({ provider, allow: () => true }),
      accounts: { code: provider },
    },
  );
  const connections = new Connections(runtime);
  await connections.connect(connections.accountOf(ADA, "code")!, { accessToken: "invented-token" } as any);

  for (const name of ["direct", "inner", "task", "step", "innerOfTask", "callsTask"]) {
    const { outcome, copied } = await run(name);
    expect.soft(outcome, name).toBe("ok");
    expect.soft(copied, name).toMatch(/^No test can repeat.*account "code".*"accounts"/);
  }
});

test("the calls that a task made decide whether it can be copied as a test", async () => {
  const { api, run } = await start({
    limited: tool({ rateLimit: { calls: 1, per: "1h" }, execute: () => "ok" }),
    guarded: tool({ consent: true, execute: () => "Done" }),
    hurried: calling("limited", { task: true }),
    granted: calling("guarded", { task: true }),
  });
  expect((await run("hurried")).copied).toContain('toBe("ok")');
  expect.soft((await run("hurried")).copied).toMatch(/^No test can repeat.*rate limit/);
  // The request's id, which is in the text, differs on each run.
  expect((await run("granted")).copied).toContain(`toContain("needs the user's consent");`);
  await api.decide({ request: (await api.stored()).requests[0].id, isApproved: true });
  expect(await run("granted")).toMatchObject({
    outcome: "ok",
    copied: expect.stringMatching(/^No test can repeat.*grant/),
  });
});
