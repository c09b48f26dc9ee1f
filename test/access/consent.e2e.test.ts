import { join as joinPath } from "node:path";
import { describe, expect, test } from "vitest";
import { tool, z } from "../../src/index.ts";
import { openBank } from "../support/bank.ts";
import { clientOf } from "../support/client.ts";
import { folderWith, run } from "../support/process.ts";
import { accept, connect, everyWire, join, MODERN } from "../support/wire.ts";

const pay = { amount: 5 };
const refusalOf = ({ result, error }) => error?.message ?? (result.isError && result.content[0].text);
const idIn = (reply) => /toolwright consent approve (\w+)/.exec(refusalOf(reply))[1];

/** Answers each question with `answer`, and gives the list that they are noted in. */
function answering(wire, answer) {
  const asked = [];
  wire.onQuestion = ({ params }) => (asked.push(params), answer);
  return asked;
}

describe.each(everyWire)("$version over $transport", (wireOptions) => {
  test('a remembered yes lasts until it is revoked, and never counts for "always"', async () => {
    const { options, cli } = await openBank();
    const wire = await connect({ ...wireOptions, ...options, user: "ada" });
    const asked = answering(wire, accept({ confirm: true, remember: true }));
    for (const name of ["pay", "pay", "close", "close"]) await wire.converse(name, name === "pay" ? pay : {});
    expect(asked).toHaveLength(3);
    expect(JSON.parse((await cli("consent", "list", "--json")).stdout).grants).toMatchObject([{ tool: "pay" }]);
    expect((await cli("consent", "revoke", "pay")).code).toBe(0);
    await wire.converse("pay", pay);
    expect(asked).toHaveLength(4);
  });

  test("a client that cannot ask gets a command, after which that one call goes through once", async () => {
    const { options, done, cli } = await openBank();
    const wire = await connect({ ...wireOptions, ...options, capabilities: {} });
    const refused = await wire.call("pay", pay);
    expect(wireOptions.version === MODERN ? refused.result.isError : refused.error.code).toBe(
      wireOptions.version === MODERN || -32002,
    );
    expect(refusalOf(refused).includes(options.store)).toBe(wireOptions.transport === "stdio");
    expect(idIn(await wire.call("pay", pay))).toBe(idIn(refused));

    expect(await cli("consent", "approve", idIn(refused))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/Tool: +pay[^]*"amount": 5[^]*--yes/),
    });
    expect(refusalOf(await wire.call("pay", pay))).toBeTruthy();
    expect((await cli("consent", "approve", idIn(refused), "--yes")).code).toBe(0);
    expect(refusalOf(await wire.call("pay", { amount: 500 }))).toBeTruthy();
    const replies = await Promise.all([wire.call("pay", pay), wire.call("pay", pay)]);
    expect([replies.filter(refusalOf).length, done()]).toEqual([1, ["paid 5"]]);
  });
});

test("an approval or a grant is for one user, and a request can be denied", async () => {
  const { options, cli } = await openBank();
  const ada = await connect({ transport: "http", version: MODERN, user: "ada", capabilities: {}, ...options });
  const bob = await join(ada.server, { version: MODERN, user: "bob", capabilities: {} });
  const passes = async () => [!refusalOf(await bob.call("pay", pay)), !refusalOf(await ada.call("pay", pay))];
  await cli("consent", "approve", idIn(await ada.call("pay", pay)), "--yes");
  expect(await passes()).toEqual([false, true]);

  const id = idIn(await bob.call("pay", pay));
  expect((await cli("consent", "list")).stdout).toMatch(new RegExp(`${id} +pending +pay +user "bob"`));
  expect([(await cli("consent", "deny", id)).code, (await cli("consent", "approve", id, "--yes")).code]).toEqual([
    0, 1,
  ]);

  await cli("consent", "grant", "pay");
  await cli("consent", "grant", "pay", "--user", "bob", "--ttl", "5m");
  expect(await passes()).toEqual([true, false]);
  await cli("consent", "revoke", "pay", "--user", "bob");
  expect(await passes()).toEqual([false, false]);
});

test("call takes --yes, and a tool that asks twice gets through after two approvals", async () => {
  const { done, cli } = await openBank();
  for (let approvals = 0; approvals < 2; approvals++) {
    const { code, stderr } = await cli("call", "sweep");
    expect(code).toBe(1);
    const shown = await cli("consent", "approve", /approve (\w+)/.exec(stderr)[1], "--yes");
    expect(shown.stderr.match(/Question:/g)).toHaveLength(approvals + 1);
  }
  expect([(await cli("call", "sweep")).stdout, (await cli("call", "sweep")).code]).toEqual(["swept\n", 1]);
  expect((await cli("call", "close", "--yes")).stdout).toBe("closed\n");
  expect(done().filter((entry) => entry !== "counted")).toEqual(["swept", "closed"]);
});

test("a request of a server with no project is found from any folder", async () => {
  const cwd = folderWith({
    "lone.ts": 'import { tool } from "toolwright"; export default tool({ consent: true, execute: () => "ran" });',
  });
  const call = () => run(["call", "lone", "--from", "lone.ts"], { cwd });
  const id = /approve (\w+)/.exec((await call()).stderr)[1];
  expect((await run(["consent", "approve", id, "--yes"], { cwd: folderWith() })).code).toBe(0);
  expect((await call()).stdout).toBe("ran\n");
});

describe("a call that waits in ctx.consent for an approval", () => {
  async function limitedTo(calls) {
    const store = joinPath(folderWith(), "store.db");
    const runs = [];
    const it = tool({
      args: { n: z.int().default(0) },
      rateLimit: { calls, per: "hour" },
      async execute({ n }, { consent }) {
        runs.push(n);
        await consent("go", "Go on?");
        return "ran";
      },
    });
    const client = await clientOf({ tools: { it }, store });
    const approve = ({ text }) => run(["consent", "approve", /approve (\w+)/.exec(text)[1], "--yes", "--store", store]);
    return { client, runs, approve };
  }

  test.each([1, 2])("counts once against a limit of %i", async (calls) => {
    const { client, approve } = await limitedTo(calls);
    for (let n = 0; n < calls; n++) {
      await approve(await client.call("it", { n }));
      expect((await client.call("it", { n })).text).toBe("ran");
    }
    expect((await client.call("it")).text).toContain("The rate limit of it");
  });

  test("lets no other call past a full limit, and is not run again while it waits", async () => {
    const { client, runs, approve } = await limitedTo(1);
    const first = await client.call("it", { n: 1 });
    expect((await client.call("it", { n: 1 })).text).toBe(first.text);
    await approve(first);
    expect((await client.call("it", { n: 2 })).text).toContain("The rate limit of it");
    expect(runs).toEqual([1]);
  });
});
