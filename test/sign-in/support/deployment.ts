import { generateKeyPairSync } from "node:crypto";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { serve } from "../../support/process.ts";
import { listenFor } from "../../support/stores.ts";

/** A public address that exists before its servers do, and sends each request to the next of `targets`. */
export async function startFront() {
  const targets: (string | URL)[] = [];
  let requests = 0;
  const origin = await listenFor((incoming, outgoing) => {
    const { method, headers, url: path } = incoming;
    const onward = request(targets[requests++ % targets.length], { method, headers, path }, (response) => {
      outgoing.writeHead(response.statusCode, response.headers).flushHeaders();
      response.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
    outgoing.on("close", () => outgoing.writableFinished || onward.destroy());
  });
  return { origin, url: `${origin}/mcp`, targets };
}

/** Starts the built command on the project in ../project, as one of the front's replicas. */
export async function addReplica(front, issuer, { env = {}, ...options }: any = {}) {
  const source = join(import.meta.dirname, "../project");
  const server = await serve("http", { source, env: { PUBLIC_URL: front.url, ISSUER: issuer, ...env }, ...options });
  front.targets.push(server.url);
  return server;
}

/**
 * Starts oidc-provider with registration off and one client, `mcp`. Its page has a field "Name" and a button "Sign in",
 * and a bare name gets @example.com. It is on localhost, so it is another site than a server on 127.0.0.1.
 */
export async function startOidcProvider(...redirect_uris: string[]) {
  const { default: Provider } = await import("oidc-provider");
  const origin = await listenFor(async (incoming, outgoing) => {
    if (!incoming.url.startsWith("/interaction/")) return provider.callback()(incoming, outgoing);
    const { params } = await provider.interactionDetails(incoming, outgoing);
    if (incoming.method === "GET") {
      const form = '<form method="post"><input name="name" aria-label="Name"><button>Sign in</button></form>';
      return outgoing.writeHead(200, { "content-type": "text/html" }).end(form);
    }
    const accountId = new URLSearchParams(await text(incoming)).get("name");
    const grant = new provider.Grant({ accountId, clientId: "mcp" });
    grant.addOIDCScope(params.scope);
    await provider.interactionFinished(incoming, outgoing, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  });
  const issuer = origin.replace("127.0.0.1", "localhost");
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: "mcp",
        client_secret: "secret",
        redirect_uris,
        grant_types: ["authorization_code", "refresh_token"],
      },
    ],
    // Its own pages load a font from the internet.
    features: { devInteractions: { enabled: false }, registration: { enabled: false } },
    renderError: (context, out) => void (context.body = JSON.stringify(out)),
    claims: { email: ["email", "email_verified"], profile: ["name"] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, name: sub, email: sub.includes("@") ? sub : `${sub}@example.com`, email_verified: true }),
    }),
    rotateRefreshToken: true,
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["only for tests"] },
  });
  return issuer;
}

/** What an official client keeps of its sign-in. `visit` takes the user through the pages. */
export function authProviderFor(redirectUrl, visit) {
  const kept: any = {};
  return {
    kept,
    redirectUrl,
    clientMetadata: { client_name: "Notes for Mac", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: visit,
  };
}
