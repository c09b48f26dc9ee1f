// An OpenID provider on loopback, and the two ways to get an access token for a server that trusts it.
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";

/** The `url` of the benchmark's apps. No request is sent there. */
const PUBLIC_URL = "https://mcp.example.com/mcp";
const CALLBACK = "https://client.invalid/callback";

/** Starts a provider that signs in whoever a browser names, without a page. */
export async function startIssuer() {
  const { publicKey, privateKey } = await generateKeyPair("RS256");
  const keys = [await exportJWK(publicKey)];
  const sign = (claims) =>
    new SignJWT({ sub: "bench", ...claims })
      .setIssuedAt()
      .setExpirationTime("1h")
      .setProtectedHeader({ alg: "RS256" })
      .sign(privateKey);
  async function answer(request, response) {
    const { pathname, searchParams } = new URL(request.url, origin);
    const json = (body) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (pathname === "/keys") return json({ keys });
    if (pathname === "/token") {
      const claims = JSON.parse(new URLSearchParams(await text(request)).get("code"));
      const id_token = await sign({ iss: origin, aud: "mcp", ...claims });
      return json({ token_type: "bearer", access_token: randomUUID(), id_token });
    }
    if (pathname !== "/authorize")
      return json({ issuer: origin, authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token` });
    const code = JSON.stringify({ sub: request.headers["x-person"], nonce: searchParams.get("nonce") ?? undefined });
    const query = new URLSearchParams({ code, state: searchParams.get("state") });
    return response.writeHead(302, { location: `${searchParams.get("redirect_uri")}?${query}` }).end();
  }
  const server = createServer((request, response) => void answer(request, response)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  return {
    origin,
    /** Returns a JWT for the app that uses `oauth()`. */
    issueToken: () => sign({ iss: "https://login.example.com", aud: PUBLIC_URL, scope: "openid email" }),
    /** Returns a token of the app at `url` that uses `signIn()`. */
    signIn: (url) => signIn(browserFor(url, origin, "bench")),
  };
}

/** A person's browser. It keeps cookies and follows redirects, and sends to `url` whatever is not for the issuer. */
export function browserFor(url, issuer, person) {
  const cookies = new Map();
  async function send(address, init) {
    const { origin, pathname, search } = new URL(address, PUBLIC_URL);
    const headers = { cookie: [...cookies.values()].join("; "), "x-person": person, ...init?.headers };
    const target = new URL(pathname + search, origin === issuer ? issuer : url);
    const response = await fetch(target, { ...init, headers, redirect: "manual" });
    if (response.status >= 400) throw new Error(`${pathname} answered ${response.status}: ${await response.text()}`);
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const next = response.headers.get("location");
    return next && !next.startsWith(CALLBACK) ? send(next) : response;
  }
  const post = (address, fields) => send(address, { method: "POST", body: new URLSearchParams(fields) });
  /** Opens a page, and submits its form with `fields`. */
  async function submit(page, fields) {
    const [, token] = /name="token" value="([^"]+)"/.exec(await (await send(page)).text());
    return post(page, { token, ...fields });
  }
  return { send, post, submit };
}

/** Does what a client and its user do: registers, allows the client, and redeems the code. Returns the access token. */
export async function signIn({ send, post, submit }) {
  const registered = await send("/mcp/oauth/register", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ redirect_uris: [CALLBACK], token_endpoint_auth_method: "none" }),
  });
  const client = { client_id: (await registered.json()).client_id, redirect_uri: CALLBACK };
  const verifier = randomUUID() + randomUUID();
  const page = `/mcp/oauth/authorize?${new URLSearchParams({
    ...client,
    response_type: "code",
    code_challenge: createHash("sha256").update(verifier).digest("base64url"),
    code_challenge_method: "S256",
  })}`;
  const allowed = await submit(page, { decision: "allow" });
  const code = new URL(allowed.headers.get("location")).searchParams.get("code");
  const redeemed = await post("/mcp/oauth/token", {
    ...client,
    grant_type: "authorization_code",
    code,
    code_verifier: verifier,
  });
  return (await redeemed.json()).access_token;
}
