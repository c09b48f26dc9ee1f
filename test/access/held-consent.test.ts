// A call that has its consent can still fail with a link, such as that of an upload page, and is then made again.
import { describe, expect, test } from "vitest";
import { tool, z } from "../../src/index.ts";
import { files } from "../../src/web/index.ts";
import { as, authenticate, callerOn, post, urlIn } from "../files/support.ts";
import { emptyStore, storeKinds } from "../support/stores.ts";
import { accept, LEGACY, MODERN } from "../support/wire.ts";
import { hosted, hosts } from "./support.ts";

const read = async (_, ctx) => (await ctx.upload("sheet", "Which?")).text();
const tools = {
  load: tool({ args: { table: z.string().optional() }, consent: "always", idempotent: true, execute: read }),
  read: tool({ execute: read }),
  append: tool({ consent: "always", execute: read }),
  outer: tool({ consent: "always", idempotent: true, execute: (_, ctx) => ctx.call("read") }),
  optional: tool({
    consent: "always",
    idempotent: true,
    execute: (args, ctx) => read(args, ctx).catch((error) => error.message),
  }),
};

/** Ada's client shows forms, but opens no links. It gives the next of `answers` to each form, and then says no. */
async function start(answers, { host = hosts[0], version = MODERN, options = {} } = {}) {
  const site = await hosted(host, { authenticate }, tools, { ...(host === "createHandler" && { files }), ...options });
  const call = await callerOn(site, "ada", { version, capabilities: { elicitation: {} } });
  call.wire.onQuestion = () => accept({ confirm: answers.shift() ?? false });
  const upload = (result) => post(urlIn(result), "a,b", "a.csv", as("ada"));
  const text = async (name, args?) => (await call(name, args)).content[0].text;
  return { call, upload, text, consent: site.server.consent };
}

describe.each(hosts)("on %s", (host) => {
  test.each([MODERN, LEGACY])("the consent counts once more after the upload, with protocol %s", async (version) => {
    const { call, upload, text } = await start([true], { host, version });
    await upload(await call("load"));
    expect(await text("load", { table: "other" })).toBe("The user did not allow load.");
    expect(await text("load")).toBe("a,b");
    expect(await text("load")).toBe("The user did not allow load.");
  });
});

describe.each(storeKinds)("on %s", (kind) => {
  const startOn = async (answers) => start(answers, { options: { store: await emptyStore(kind) } });

  test("before the upload the user is asked again, and that refusal stands afterwards", async () => {
    const { call, upload, text } = await startOn([true]);
    const waiting = await call("load");
    expect(await text("load")).toBe("The user did not allow load.");
    await upload(waiting);
    expect(await text("load")).toBe("The user did not allow load.");
  });

  test("two consents that led to the same link leave one", async () => {
    const { call, upload, text } = await startOn([true, true]);
    await call("load");
    await upload(await call("load"));
    expect(await text("load")).toBe("a,b");
    expect(await text("load")).toBe("The user did not allow load.");
  });

  test("the operator can revoke the consent", async () => {
    const { call, upload, text, consent } = await startOn([true]);
    const waiting = await call("load");
    expect(await consent.revoke("load")).toBe(1);
    await upload(waiting);
    expect(await text("load")).toBe("The user did not allow load.");
  });
});

test("the link may come from an inner call", async () => {
  const { call, upload, text } = await start([true]);
  await upload(await call("outer"));
  expect(await text("outer")).toBe("a,b");
});

test("another call's upload does not renew the consent", async () => {
  const { call, upload, text } = await start([true]);
  await call("load");
  await upload(await call("read"));
  expect(await text("load")).toBe("The user did not allow load.");
});

test("a call that went on without the file has used its consent up", async () => {
  const { call, upload, text } = await start([true]);
  await upload(await call("optional"));
  expect(await text("optional")).toBe("The user did not allow optional.");
});

test("a tool that is not safe to repeat asks again", async () => {
  const { call, upload, text } = await start([true]);
  await upload(await call("append"));
  expect(await text("append")).toBe("The user did not allow append.");
});
