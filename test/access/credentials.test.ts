import { createHash, randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { auth } from "@modelcontextprotocol/client";
import { auth as oldAuth } from "@modelcontextprotocol/sdk/client/auth.js";
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { expect, onTestFinished, test } from "vitest";
import { defineApp } from "../../src/index.ts";
import { apiKeys, AuthError, createServer, oauth } from "../../src/server/index.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { listenFor } from "../support/stores.ts";

/** Serves `whoami` behind the authenticator that `make` builds from the server's own URL. */
async function protectedServer(make, more = {}) {
  const url = `${await listenFor((request, response) => server.handler(request, response))}/mcp`;
  const logged = [];
  const app = defineApp({ authenticate: make(url), ...more });
  const server = await createServer({
    app,
    tools: { whoami: app.tool({ execute: (_, { user }) => user?.id ?? "nobody" }) },
    store: ":memory:",
    log: (_, message) => logged.push(message),
  });
  onTestFinished(() => server.close());
  const knock = async (headers = {}) => {
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: '{"jsonrpc":"2.0","id":1,"method":"initialize"}',
    });
    return { status: response.status, challenge: response.headers.get("www-authenticate") };
  };
  return { url, knock, logged };
}

/** An authorization server with registration, PKCE and resource indicators, at which "ada" is always signed in. */
async function authorizationServer() {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const codes = new Map();
  const state = { isDown: false };
  const sign = (claims, key = privateKey) =>
    new SignJWT({ iss: issuer, sub: "ada", exp: Date.now() / 1000 + 60, ...claims })
      .setProtectedHeader({ alg: "ES256" })
      .sign(key);
  const routes = {
    "/.well-known/oauth-authorization-server": () => ({
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      registration_endpoint: `${issuer}/register`,
      jwks_uri: `${issuer}/keys`,
      response_types_supported: ["code"],
      code_challenge_methods_supported: ["S256"],
    }),
    "/keys": async () => ({ keys: [await exportJWK(publicKey)] }),
    "/register": (body) => ({ ...JSON.parse(body), client_id: randomUUID() }),
    "/authorize"(_, query, response) {
      const code = randomUUID();
      codes.set(code, query);
      response.statusCode = 302;
      response.setHeader("location", `${query.get("redirect_uri")}?code=${code}`);
    },
    async "/token"(body) {
      const form = new URLSearchParams(body);
      const asked = codes.get(form.get("code"));
      expect(createHash("sha256").update(form.get("code_verifier")).digest("base64url")).toBe(
        asked.get("code_challenge"),
      );
      return {
        token_type: "Bearer",
        access_token: await sign({ aud: form.get("resource"), scope: asked.get("scope") }),
      };
    },
  };
  const issuer = await listenFor(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, issuer);
    if (state.isDown || !routes[pathname]) return response.writeHead(state.isDown ? 500 : 404).end();
    const reply = await routes[pathname](await text(request), searchParams, response);
    response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  });
  return { issuer, sign, state };
}

test.each(officialClients)(
  "the official client %s signs in through OAuth, from nothing but the server's URL",
  async (kind) => {
    const { issuer } = await authorizationServer();
    const { url } = await protectedServer((resource) => oauth({ issuer, resource, scopes: ["tools:use"] }));
    const saved: any = {};
    const redirectUrl = "http://127.0.0.1/callback";
    const authProvider: any = {
      redirectUrl,
      clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
      redirectToAuthorization: (target) => void (saved.target = target),
    };
    for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
      authProvider[name] = () => saved[name];
      authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (saved[name] = value);
    }

    await expect(connectOfficial(kind, url, {}, { authProvider })).rejects.toThrow(/unauthorized/i);
    const callback = new URL((await fetch(saved.target, { redirect: "manual" })).headers.get("location"));
    await (kind === "1.32" ? oldAuth : auth)(authProvider, {
      serverUrl: url,
      authorizationCode: callback.searchParams.get("code"),
    });
    const { call } = await connectOfficial(kind, url, {}, { authProvider });
    expect((await call("whoami")).content[0].text).toBe("ada");
  },
);

test("a token is held to its signature, issuer, audience, expiry and scopes", async () => {
  const { issuer, sign, state } = await authorizationServer();
  const { url, knock } = await protectedServer((resource) =>
    oauth({ issuer, resource, scopes: ["a", "b"], user: ({ id }) => (id === "ada" ? { id } : undefined) }),
  );
  const good = { aud: url, scope: "a b c" };
  const present = async (token) => knock({ authorization: `Bearer ${await token}` });
  const metadataUrl = url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp");

  expect(await knock()).toEqual({ status: 401, challenge: `Bearer scope="a b", resource_metadata="${metadataUrl}"` });
  expect(await (await fetch(metadataUrl)).json()).toMatchObject({
    resource: url,
    authorization_servers: [issuer],
    scopes_supported: ["a", "b"],
  });
  state.isDown = true;
  expect(await present(sign(good))).toEqual({ status: 503, challenge: null });
  state.isDown = false;
  expect([(await present(sign(good))).status, (await present(sign({ aud: url, scp: ["a", "b"] }))).status]).toEqual([
    200, 200,
  ]);

  const claims = { ...good, iss: issuer, sub: "ada", exp: Date.now() / 1000 + 60 };
  const changes = [
    { iss: "https://other.example" },
    { aud: "https://other.example" },
    { aud: undefined },
    { exp: 1 },
    { exp: undefined },
    { sub: "eve" },
  ];
  for (const token of [
    ...changes.map((change) => sign({ ...good, ...change })),
    sign(good, (await generateKeyPair("ES256")).privateKey),
    new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(new Uint8Array(32)),
    new UnsecuredJWT(claims).encode(),
    "nonsense",
  ]) {
    expect(await present(token)).toEqual({
      status: 401,
      challenge: expect.stringMatching(/^Bearer error="invalid_token".*resource_metadata=/),
    });
  }
  expect(await present(sign({ ...good, scope: "a" }))).toEqual({
    status: 403,
    challenge: expect.stringMatching(/error="insufficient_scope".* scope="a b"/),
  });
});

test("API keys come in either header, and are needed unless the app says otherwise", async () => {
  const key = "k".repeat(20);
  const keys = () => apiKeys([{ key, user: { id: "ci" } }]);
  const { url, knock } = await protectedServer(keys);
  const statuses = [
    { authorization: `bearer ${key}` },
    { "x-api-key": key },
    {},
    { "x-api-key": "wrong" },
    { authorization: `Basic ${key}` },
  ];
  expect((await Promise.all(statuses.map((headers) => knock(headers)))).map(({ status }) => status)).toEqual([
    200, 200, 401, 401, 401,
  ]);
  for (const kind of officialClients) {
    const { call } = await connectOfficial(kind, url, {}, { requestInit: { headers: { "x-api-key": key } } });
    expect((await call("whoami")).content[0].text).toBe("ci");
  }
  const open = await protectedServer(keys, { auth: false });
  expect([(await open.knock()).status, (await open.knock({ "x-api-key": "wrong" })).status]).toEqual([200, 401]);
});

test.each([{ token_use: "id" }, { typ: "ID" }])("an ID token is refused: %j", async (mark) => {
  const { issuer, sign } = await authorizationServer();
  const { knock } = await protectedServer((resource) => oauth({ issuer, resource, audience: "client" }));
  const present = async (claims) => knock({ authorization: `Bearer ${await sign({ aud: "client", ...claims })}` });
  expect(await present(mark)).toEqual({ status: 401, challenge: expect.stringContaining("ID token") });
  expect((await present({ token_use: "access", typ: "Bearer" })).status).toBe(200);
});

test.each([
  [new Error("The database is down"), 503],
  [new AuthError(401), 401],
  [new AuthError(403), 403],
])("if oauth's user throws %s, the answer is %i", async (error, status) => {
  const { issuer, sign } = await authorizationServer();
  const { url, knock } = await protectedServer((resource) =>
    oauth({ issuer, resource, user: () => Promise.reject(error) }),
  );
  expect((await knock({ authorization: `Bearer ${await sign({ aud: url })}` })).status).toBe(status);
});

test("the log names the audience that a refused token has, and the one that it needs", async () => {
  const { issuer, sign } = await authorizationServer();
  const { url, knock, logged } = await protectedServer((resource) => oauth({ issuer, resource }));
  await knock({ authorization: `Bearer ${await sign({ aud: "api://other" })}` });
  expect(logged).toEqual([expect.stringContaining(`expected "${url}", and found "api://other"`)]);
});
