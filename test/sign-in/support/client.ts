import { createHash, randomBytes } from "node:crypto";
import { expect } from "vitest";

export const CALLBACK = "https://client.invalid/callback";

/** Keeps cookies, and follows redirects among the test's own `origins`. It stops at any other address, and never asks it. */
export class Browser {
  readonly cookies = new Map<string, string>();
  readonly origins: string[];

  constructor(...urls: string[]) {
    this.origins = urls.map((url) => new URL(url).origin);
  }

  async send(url, init: any = {}) {
    const cookie = [...this.cookies].map((pair) => pair.join("=")).join("; ");
    const response = await fetch(url, { ...init, headers: { cookie, ...init.headers }, redirect: "manual" });
    for (const header of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(header);
      if (value) this.cookies.set(name, value);
      else this.cookies.delete(name);
    }
    return response;
  }

  /** Gives the last response, with its `text`, and the address that it leads to as `next`. */
  async open(url, init?, until = (_: URL) => false) {
    const response = await this.send(url, init);
    const text = await response.text();
    const next = response.headers.has("location") ? new URL(response.headers.get("location")) : undefined;
    if (next && this.origins.includes(next.origin) && !until(next)) return this.open(next, undefined, until);
    return { url: String(url), status: response.status, headers: response.headers, text, next };
  }

  /** Presses a button of the consent page. */
  decide(page, decision = "allow", { headers = {}, until }: any = {}) {
    const token = /name="token" value="([^"]+)"/.exec(page.text)?.[1] ?? expect.fail(page.text);
    return this.open(page.url, { method: "POST", body: new URLSearchParams({ token, decision }), headers }, until);
  }
}

/** An OAuth client of the server at `url`, whose provider is at `providerOrigin`. */
export class OAuthClient {
  readonly url: string;
  readonly browser: Browser;
  readonly verifier = randomBytes(32).toString("base64url");
  redirectUri = CALLBACK;
  id: string;
  registration: any;

  constructor(url, providerOrigin) {
    this.url = url;
    this.browser = new Browser(url, providerOrigin);
  }

  async register(metadata: object = {}) {
    const body = { client_name: "Notes", redirect_uris: [CALLBACK], token_endpoint_auth_method: "none", ...metadata };
    const headers = { "content-type": "application/json" };
    const response = await fetch(`${this.url}/oauth/register`, { method: "POST", headers, body: JSON.stringify(body) });
    this.registration = await response.json();
    this.id = this.registration.client_id;
    return this;
  }

  authorizeUrl(params: object = {}) {
    const query = formOf({
      response_type: "code",
      client_id: this.id,
      redirect_uri: this.redirectUri,
      state: "the state",
      resource: this.url,
      code_challenge: createHash("sha256").update(this.verifier).digest("base64url"),
      code_challenge_method: "S256",
      ...params,
    });
    return `${this.url}/oauth/authorize?${query}`;
  }

  ask(params?) {
    return this.browser.open(this.authorizeUrl(params));
  }

  /** Allows the client and signs in. Gives the query that the client gets back. */
  async authorize(params?) {
    const { next, text } = await this.browser.decide(await this.ask(params));
    return Object.fromEntries<string>(next?.searchParams ?? expect.fail(text));
  }

  async token(fields, headers = {}): Promise<any> {
    const body = formOf({ client_id: this.id, ...fields });
    const response = await fetch(`${this.url}/oauth/token`, { method: "POST", headers, body });
    return { status: response.status, ...JSON.parse((await response.text()) || "{}") };
  }

  redeem(code, fields = {}, headers = {}) {
    const proof = { code, code_verifier: this.verifier, redirect_uri: this.redirectUri };
    return this.token({ grant_type: "authorization_code", ...proof, ...fields }, headers);
  }

  refresh({ refresh_token }, fields = {}, headers = {}) {
    return this.token({ grant_type: "refresh_token", refresh_token, ...fields }, headers);
  }

  async signIn(params?) {
    const tokens = await this.redeem((await this.authorize(params)).code);
    expect(tokens).toMatchObject({ status: 200 });
    return tokens;
  }

  /** Calls a tool. Gives the response's status and challenge, and the `user` that the tool returned as JSON. */
  async call({ access_token }, name = "whoami") {
    const meta = "io.modelcontextprotocol/";
    const _meta = { [`${meta}protocolVersion`]: "2026-07-28", [`${meta}clientCapabilities`]: {} };
    const response = await fetch(this.url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": name,
        ...(access_token && { authorization: `Bearer ${access_token}` }),
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, _meta } }),
    });
    const { result }: any = await response.json();
    const user = result && !result.isError ? JSON.parse(result.content[0].text) : undefined;
    return { status: response.status, challenge: response.headers.get("www-authenticate"), user };
  }
}

function formOf(fields) {
  return new URLSearchParams(Object.entries<any>(fields).filter(([, value]) => value !== undefined));
}
