import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { oidc, signIn } from "../../src/features/sign-in/index.ts";
import { defineApp, tool } from "../../src/index.ts";
import { OAuthClient } from "../sign-in/support/client.ts";
import { startProvider } from "../sign-in/support/provider.ts";
import { credentials, whoami } from "../sign-in/support/site.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { folderWith } from "../support/process.ts";
import { listenFor } from "../support/stores.ts";
import { d1, instances } from "../web/support.ts";
import { run } from "./support.ts";

const ACCOUNT = "0123456789abcdef0123456789abcdef";
const DATABASE = "01234567-89ab-cdef-0123-456789abcdef";
const STORE = `d1://${ACCOUNT}/${DATABASE}`;
const TOKEN = "invented-token";

/** Serves a D1 binding as Cloudflare's API does, and returns a function that runs a command against it. */
async function operate(binding, cwd = folderWith({})) {
  const origin = await listenFor(async (request, response) => {
    const body: any = await json(request);
    const refuse = (status, message) =>
      response.writeHead(status).end(JSON.stringify({ success: false, errors: [{ message }] }));
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return refuse(401, "Authentication error");
    if (request.url !== `/accounts/${ACCOUNT}/d1/database/${DATABASE}/query`) return refuse(404, "Not found");
    const result = [];
    for (const { sql, params } of body.batch ?? [body]) {
      if (params.some((value) => typeof value !== "string")) return refuse(400, "Expected a string");
      result.push(
        await binding
          .prepare(sql)
          .bind(...params)
          .all(),
      );
    }
    response.end(JSON.stringify({ success: true, errors: [], result }));
  });
  return (args, env = {}) =>
    run(args, {
      cwd,
      env: { CLOUDFLARE_API_BASE_URL: origin, CLOUDFLARE_API_TOKEN: TOKEN, TOOLWRIGHT_STORE: STORE, ...env },
    });
}

test("an operator lists and revokes the sign-in grants of a Worker", async () => {
  const store = d1();
  const provider = await startProvider();
  const origin = await listenFor(async (request, response) => {
    const init = { method: request.method, headers: request.headers, duplex: "half" };
    const answer = await serve(origin + request.url, { ...init, body: request.method === "POST" ? request : null });
    response.writeHead(answer.status, [...answer.headers].flat()).end(await answer.text());
  });
  const authenticate = signIn({ provider: oidc({ issuer: provider.issuer, ...credentials }), allow: () => true });
  const serve = instances({ app: defineApp({ url: `${origin}/mcp`, authenticate }), tools: { whoami }, store });
  const client = await new OAuthClient(`${origin}/mcp`, provider.origin).register();
  const tokens = await client.signIn();
  expect((await client.call(tokens)).status).toBe(200);

  // The project has no name, and its folder's is not the Worker's.
  const config = 'import { defineApp } from "toolwright"; export default defineApp({});';
  const cli = await operate(store, folderWith({ "toolwright.config.ts": config }));
  expect((await cli(["sign-in", "list", "--store", STORE])).stdout).toMatch(/ada@example.com +Notes/);
  expect((await cli(["sign-in", "revoke", "ada@example.com"])).stdout).toContain("Revoked 1 grant");
  expect((await client.call(tokens)).status).toBe(401);
  expect((await client.refresh(tokens)).error).toBe("invalid_grant");
  expect((await cli(["sign-in", "list"])).stderr).toBe(`No grants in ${STORE}.\n`);
});

test("an operator approves a call that waits on a Worker", async () => {
  const store = d1();
  const fetch = instances({ tools: { pay: tool({ consent: true, execute: () => "paid" }) }, store });
  const { call } = await connectOfficial(officialClients[0], "http://localhost/mcp", {}, { fetch });
  const [, id] = /toolwright consent approve (\S+)/.exec((await call("pay")).content[0].text);

  const cli = await operate(store);
  expect((await cli(["consent", "list"])).stdout).toContain(id);
  expect((await cli(["consent", "approve", id, "--yes"])).code).toBe(0);
  expect((await call("pay")).content[0].text).toBe("paid");
  expect((await call("pay")).isError).toBe(true);
});

test("migrate makes the tables of a new database, which has no tasks", async () => {
  const cli = await operate(d1());
  expect((await cli(["migrate", "--check"])).code).toBe(1);
  expect((await cli(["migrate"])).stdout).toContain(`Migrated ${STORE} from format 0`);
  expect((await cli(["migrate", "--check"])).code).toBe(0);
  expect((await cli(["tasks", "list"])).stderr).toBe(`No tasks in ${STORE}.\n`);
});

test.each([
  [{ CLOUDFLARE_API_TOKEN: "" }, "set CLOUDFLARE_API_TOKEN"],
  [{ CLOUDFLARE_API_TOKEN: "wrong-token" }, "answered 401: Authentication error"],
  [{ CLOUDFLARE_API_TOKEN: "wrong-token\nmore" }, "cannot be reached"],
  [{ TOOLWRIGHT_STORE: "d1://parcels" }, "d1://ACCOUNT_ID/DATABASE_ID"],
])("with %j, the error names the cause and shows no token", async (env, cause) => {
  const { code, stderr } = await (await operate(d1()))(["sign-in", "list"], env);
  expect(code).not.toBe(0);
  expect(stderr).toContain(cause);
  expect(stderr).not.toContain("-token");
});
