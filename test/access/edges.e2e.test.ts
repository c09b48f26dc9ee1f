import { readdirSync } from "node:fs";
import { join as joinPath } from "node:path";
import { expect, test } from "vitest";
import { tool, z } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { eventually, folderWith, run, serve } from "../support/process.ts";
import { accept, join, MODERN, textOf } from "../support/wire.ts";

const idIn = (text) => /consent approve (\w+)/.exec(text)[1];
const project = (fields) =>
  folderWith({ "tools/it.ts": `import { tool, z } from "toolwright"; export default tool({ ${fields} });` });

async function approveAfterCall(cwd, env = {}) {
  const id = idIn((await run(["call", "it"], { cwd, env })).stderr);
  await run(["consent", "approve", id, "--yes"], { cwd });
  return id;
}

test("an approval is for what was shown, also where a default has changed since", async () => {
  const cwd = project(
    "args: { to: z.string().default(() => process.env.TO!) }, consent: true, execute: ({ to }) => to",
  );
  await approveAfterCall(cwd, { TO: "staging" });
  expect((await run(["call", "it"], { cwd, env: { TO: "prod" } })).code).toBe(1);
  expect((await run(["call", "it"], { cwd, env: { TO: "staging" } })).stdout).toBe("staging\n");

  const ids = z.array(z.int()).transform((list) => new Set(list));
  const client = await clientOf({ tools: { it: tool({ args: { ids }, consent: true, execute() {} }) } });
  expect((await client.call("it", { ids: [41] }, { consent: false })).questions[0].message).toContain("41");
});

test("a call that waits for approval does not use up its rate limit", async () => {
  const cwd = project('rateLimit: { calls: 1, per: "day" }, consent: true, execute: () => "ran"');
  await approveAfterCall(cwd);
  expect((await run(["call", "it"], { cwd })).stdout).toBe("ran\n");
  expect((await run(["call", "it", "--yes"], { cwd })).stderr).toContain("rate limit");
});

test("denying an approval takes back those that came with it", async () => {
  const cwd = project('consent: "always", execute: (_, { consent }) => consent("more", "More?")');
  await approveAfterCall(cwd);
  await run(["consent", "deny", await approveAfterCall(cwd)], { cwd });
  expect(JSON.parse((await run(["consent", "list", "--json"], { cwd })).stdout).requests).toEqual([]);
});

test("outside a project, a grant needs to be told its store", async () => {
  expect(await run(["consent", "grant", "it"], { cwd: folderWith() })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--store"),
  });
});

test.skipIf(process.platform === "win32")(
  "a holder that was only frozen does not go on with a call that was given up",
  async () => {
    const source = project(`async execute(_, { consent, signal }) {
    signal.onabort = () => console.error("stopped");
    await consent("go", "Go?");
    console.error("went on");
  }`);
    const options = { source, store: joinPath(folderWith(), "store.db") };
    const [holder, other] = await Promise.all(
      [0, 1].map(async () => join(await serve("http", options), { version: MODERN })),
    );
    const { requestState } = (await holder.call("it")).result;
    holder.server.child.kill("SIGSTOP");
    expect(
      textOf(await other.call("it", {}, { requestState, inputResponses: { go: accept({ confirm: true }) } })),
    ).toMatch(/not run again/);
    holder.server.child.kill("SIGCONT");
    await eventually(() => expect(holder.server.stderr).toContain("stopped"));
    await holder.request("server/discover");
    expect(holder.server.stderr).not.toContain("went on");
  },
);

test("a grant that could not work is refused, and looking creates no store", async () => {
  const { consent } = await clientOf({ tools: { it: tool({ consent: true, execute: () => "" }) } });
  await expect(consent.grant("It")).rejects.toThrow('Did you mean "it"?');
  await expect(consent.grant("orders_*")).rejects.toThrow("no glob");
  await expect(consent.grant("it", { ttl: "soon" as any })).rejects.toThrow("milliseconds");
  await consent.grant("it", { ttl: "8h" });
  expect(await consent.check("it")).toBe(true);
  const cwd = folderWith();
  expect([
    (await run(["consent", "list", "--store", "typo.db"], { cwd })).code,
    (await run(["migrate", "--store", "sqlite:a.db"], { cwd })).code,
  ]).toEqual([0, 1]);
  expect(readdirSync(cwd)).toEqual([]);
});
