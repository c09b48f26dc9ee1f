import fc from "fast-check";
import { expect, onTestFinished } from "vitest";
import { oidc, signIn } from "../../src/features/sign-in/index.ts";
import { defineApp, tool } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { tools as fileTools } from "../files/support.ts";
import { OAuthClient } from "../sign-in/support/client.ts";
import { startProvider } from "../sign-in/support/provider.ts";
import { credentials, whoami } from "../sign-in/support/site.ts";
import { emptyStore, listenFor } from "../support/stores.ts";
import { join, MODERN } from "../support/wire.ts";
import { stretched } from "./support.ts";

/** The errors that are rightly logged: a provider's answer will not do, or `file()` has refused a name or a type. */
const EXPECTED = /^A sign-in failed\.|Error: file\(\): /;

/** Starts a server with sign-in, approval, an account and files, and signs one user in. */
export async function startSignedInSite() {
  const [login, service] = [await startProvider(), await startProvider()];
  const url = `${await listenFor((request, response) => server.handler(request, response))}/mcp`;
  const errors = [];
  const server = await createServer({
    app: defineApp({
      url,
      authenticate: signIn({ provider: oidc({ issuer: login.issuer, ...credentials }), allow: () => true }),
      accounts: { docs: oidc({ issuer: service.issuer, ...credentials }) },
      // Wrong input is otherwise answered more and more slowly.
      limits: { failedSignIns: 1_000_000 },
    }),
    tools: {
      ...fileTools,
      whoami,
      refund: tool({ consent: true, execute: () => "Refunded." }),
      read: tool({ execute: async (_, ctx) => (await ctx.account("docs")) && "Read." }),
    },
    store: await emptyStore("sqlite"),
    log: (level, message, error) => level === "error" && errors.push(`${message} ${(error as Error)?.stack}`),
  });
  onTestFinished(() => server.close());
  const client = await new OAuthClient(url, login.origin).register();
  const { browser } = client;
  browser.origins.push(service.origin);
  const tokens = await client.signIn();
  const wire = await join({ url }, { version: MODERN, capabilities: {}, user: tokens.access_token });
  const statuses = new Set<number>();
  return {
    url,
    client,
    browser,
    tokens,
    statuses,
    call: async (name, args = {}) => (await wire.converse(name, args)).result,
    /** Sends one request from the user's browser, follows no redirect, and fails on an internal error. */
    send: async (to, init = {}) => {
      const response = await fetch(to, { redirect: "manual", ...withCookies(browser, init) });
      const body = Buffer.from(await response.arrayBuffer());
      statuses.add(response.status);
      expect(errors.filter((error) => !EXPECTED.test(error))).toEqual([]);
      expect(response.status).toBeLessThan(500);
      expect(String(body)).not.toContain("<i>");
      return { status: response.status, headers: response.headers, body };
    },
  };
}

function withCookies({ cookies }, init) {
  const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
  return { ...init, headers: { cookie, ...init.headers } };
}

export const formTokenIn = ({ text }) => /name="token" value="([^"]+)"/.exec(text)?.[1] ?? expect.fail(text);

// No piece is a URL's scheme, since the server would fetch a client id that is a URL.
const pieces = [...'a 0 - . : / ? # % %00 %ff & + , ; = * \\ " \xff <i> __proto__'.split(" "), " "];

/** Text that a header can hold. */
export const text = fc.oneof(
  { weight: 4, arbitrary: fc.string({ unit: fc.constantFrom(...pieces), maxLength: 5 }) },
  stretched(pieces, 3000),
);

/** Functions that give a form's fields or a query, with up to three replaced, extended, repeated or removed. */
export const fieldEdits = fc
  .array(
    fc.record({
      place: fc.noBias(fc.nat(99)),
      kind: fc.constantFrom("replace", "extend", "repeat", "remove"),
      value: fc.oneof({ weight: 4, arbitrary: text }, fc.constantFrom("\0", "a\r\nb", "é😀")),
    }),
    { minLength: 1, maxLength: 3 },
  )
  .map((edits) => (original) => {
    const fields = new URLSearchParams(original);
    const names = [...fields.keys()];
    for (const { place, kind, value } of edits) {
      const name = names[place % names.length];
      if (kind === "remove") fields.delete(name);
      else if (kind === "repeat") fields.append(name, value);
      else fields.set(name, kind === "extend" ? (fields.get(name) ?? "") + value : value);
    }
    return fields;
  });
