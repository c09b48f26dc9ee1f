import { expect, onTestFinished, test } from "vitest";
import { defineApp } from "../../src/index.ts";
import { EncryptedRecords } from "../../src/store/encryption.ts";
import { createHandler, oidc, signIn } from "../../src/web/index.ts";
import { Databases, RequestStore } from "../../src/web/store.ts";
import { d1 } from "../web/support.ts";

const [OLD_KEY, NEW_KEY] = ["o".repeat(32), "n".repeat(32)];
const provider = oidc({ issuer: "https://login.invalid", clientId: "mcp" });
const app = defineApp({
  name: "shop",
  url: "https://shop.invalid/mcp",
  authenticate: signIn({ provider, allow: () => true }),
  accounts: { docs: provider },
});

function checkHealth(store, env) {
  return createHandler({ app, store, log() {} }).fetch(new Request("https://shop.invalid/health"), env);
}

test.each([
  [{}, "Set TOOLWRIGHT_SECRET"],
  [{ TOOLWRIGHT_SECRET: "short" }, "32 characters or more"],
])("with the env %j, a handler that has accounts fails even its health check", async (env, advice) => {
  const response = await checkHealth(d1(), env);
  expect(response.status).toBe(500);
  expect((await response.json()).error.message).toContain(advice);
});

test("a handler encrypts every connection under the new key, so that the old one can be removed", async () => {
  const binding = d1();
  const recordsUnder = (TOOLWRIGHT_SECRET) => {
    const catalog: any = { name: "shop", isNamed: true, tools: new Map() };
    const log = () => {};
    const store = new RequestStore(new Databases().get(binding as any, log), catalog, log, { TOOLWRIGHT_SECRET });
    onTestFinished(() => store.close());
    return new EncryptedRecords(store, "account");
  };
  await recordsUnder(OLD_KEY).put({ key: "docs:ada", value: "a token", expiresAt: Infinity });
  expect((await checkHealth(binding, { TOOLWRIGHT_SECRET: `${NEW_KEY},${OLD_KEY}` })).status).toBe(200);
  expect((await recordsUnder(NEW_KEY).get("docs:ada"))?.value).toBe("a token");
});
