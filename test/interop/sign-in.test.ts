import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { convertV4MiniflareOptions, Miniflare, Response as MiniflareResponse } from "miniflare";
import { expect, onTestFinished, test } from "vitest";
import { CALLBACK, OAuthClient } from "../sign-in/support/client.ts";
import { addReplica, startFront } from "../sign-in/support/deployment.ts";
import { startProvider } from "../sign-in/support/provider.ts";
import { eventually, folderWith, repository, startNode } from "../support/process.ts";
import { installed } from "./tools.ts";

/** The suite has to be told its port, so the system picks one that is then given up. */
async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

test("passes both authorization-server scenarios of the conformance suite", async () => {
  const [front, provider, port] = [await startFront(), await startProvider(), await freePort()];
  await addReplica(front, provider.issuer);
  const callback = `http://127.0.0.1:${port}/callback`;
  const client = await new OAuthClient(front.url, provider.origin).register({ redirect_uris: [callback] });
  const args = [
    "authorization",
    "--url",
    front.origin,
    `--client-id=${client.id}`,
    "--resource",
    front.url,
    "-p",
    `${port}`,
  ];
  const suite = startNode([installed("conformance/dist/index.js"), ...args], { cwd: folderWith() });

  // The suite prints this once its own server has the port.
  const link = await eventually(
    () => (/^(http\S+authorize\?\S+)\n\nWaiting/m.exec(suite.stdout) ?? expect.fail(suite.stdout))[1],
  );
  const { next } = await client.browser.decide(await client.browser.open(link));
  expect(next.href).toContain(callback);
  await fetch(next);
  expect(await suite.exited).toBe(0);
  for (const scenario of ["authorization-server-metadata-endpoint", "authorization-code-grant"])
    expect(suite.stdout).toMatch(new RegExp(`^✓ ${scenario}: [1-9]\\d* passed, 0 failed$`, "m"));
  expect(suite.stdout).not.toMatch(/WARNING|SKIPPED/);
});

const DOCUMENT = "https://assistant.invalid/client.json";

/** Two isolates on one D1 database, with no Node.js compatibility. They can reach only the provider and `DOCUMENT`. */
async function onWorkerd(compatibilityFlags) {
  const [front, provider] = [await startFront(), await startProvider()];
  const contents = `import { defineApp, tool } from "toolwright";
    import { createHandler, oidc, signIn } from "toolwright/web";
    const provider = oidc({ issuer: "${provider.issuer}", clientId: "mcp", clientSecret: "secret" });
    const authenticate = signIn({ provider, allow: () => true, limits: { refreshWindow: "6s" } });
    const whoami = tool({ execute: (_, { user }) => JSON.stringify(user) });
    const app = defineApp({ name: "shop", url: "${front.url}", authenticate });
    export default createHandler({ app, tools: { whoami }, store: (env) => env.DB });`;
  const stdin = { contents, resolveDir: join(repository, "examples/edge") };
  const script = buildSync({ stdin, bundle: true, format: "esm", write: false }).outputFiles[0].text;
  expect(script).not.toMatch(/["'](node|cloudflare):/);

  async function outboundService(request) {
    const document = { client_id: DOCUMENT, client_name: "Assistant", redirect_uris: [CALLBACK] };
    if (request.url === DOCUMENT) return MiniflareResponse.json(document);
    expect(new URL(request.url).origin).toBe(provider.origin);
    const body = request.method === "POST" ? await request.text() : undefined;
    const response = await fetch(request.url, { method: request.method, body });
    return MiniflareResponse.json(await response.json(), { status: response.status });
  }
  const common = { modules: true, script, compatibilityDate: "2025-09-01", compatibilityFlags, outboundService };
  const workers = ["one", "two"].map((name) => ({
    ...common,
    name,
    d1Databases: { DB: "shop" },
    unsafeDirectSockets: [{ host: "127.0.0.1", port: 0 }],
  }));
  const miniflare = new Miniflare(convertV4MiniflareOptions({ workers, cf: false, port: 0 }));
  onTestFinished(() => miniflare.dispose());
  for (const { name } of workers) front.targets.push(await miniflare.unsafeGetDirectURL(name));
  const metadata: any = await (await fetch(`${front.origin}/.well-known/oauth-authorization-server`)).json();
  return { metadata, client: new OAuthClient(front.url, provider.origin) };
}

test("on workerd, a registered client signs in, refreshes in parallel, and loses its grant by a later reuse", async () => {
  const { metadata, client } = await onWorkerd([]);
  expect(metadata.client_id_metadata_document_supported).toBe(false);
  const tokens = await (await client.register()).signIn();
  const answers = await Promise.all([1, 2, 3, 4].map(() => client.refresh(tokens)));
  expect(answers.map(({ access_token }) => access_token)).toEqual(Array(4).fill(answers[0].access_token));
  const calls = await Promise.all(answers.map((answer) => client.call(answer)));
  expect(calls.map(({ user }) => user.name)).toEqual(Array(4).fill("Ada"));
  await eventually(async () => expect((await client.refresh(tokens)).error).toBe("invalid_grant"));
  expect([(await client.call(answers[0])).status, (await client.call(answers[0])).status]).toEqual([401, 401]);
});

test("on workerd with a public-only fetch, a client signs in by its metadata document", async () => {
  const { metadata, client } = await onWorkerd(["global_fetch_strictly_public"]);
  expect(metadata.client_id_metadata_document_supported).toBe(true);
  client.id = DOCUMENT;
  expect((await client.call(await client.signIn())).user.name).toBe("Ada");
});
