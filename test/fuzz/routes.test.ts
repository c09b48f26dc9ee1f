import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bytesOf, linkOf, post, sha256, urlIn } from "../files/support.ts";
import { CALLBACK } from "../sign-in/support/client.ts";
import { fieldEdits, formTokenIn, startSignedInSite, text } from "./site.ts";
import { mutations, runs } from "./support.ts";

const textOf = (result) => result.content[0].text;
const withQuery = (address: URL, edit) => `${address.origin}${address.pathname}?${edit(address.search)}`;
const isCallback = ({ pathname }) => pathname.endsWith("/callback");

describe("sign-in", () => {
  test("any registration is accepted or refused", async () => {
    const { url, send, statuses } = await startSignedInSite();
    const metadata = {
      client_name: "Notes",
      redirect_uris: [CALLBACK],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
      scope: "read",
    };
    const headers = { "content-type": "application/json" };
    const property = fc.asyncProperty(mutations(), async (mutate) => {
      await send(`${url}/oauth/register`, { method: "POST", headers, body: JSON.stringify(mutate(metadata)) });
    });
    await fc.assert(property, runs(60));
    expect([...statuses]).toEqual(expect.arrayContaining([201, 400]));
  });

  test("a damaged authorization request redirects to no address but the client's", async () => {
    const { client, send, statuses } = await startSignedInSite();
    const property = fc.asyncProperty(fieldEdits, async (edit) => {
      const { headers } = await send(withQuery(new URL(client.authorizeUrl({ scope: "read" })), edit));
      expect((headers.get("location") ?? CALLBACK).split("?")[0]).toBe(CALLBACK);
    });
    await fc.assert(property, runs(80));
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
  });

  test("a damaged return from the provider gives no code without the right state", async () => {
    const { client, browser, send, statuses } = await startSignedInSite();
    const property = fc.asyncProperty(fieldEdits, async (edit) => {
      const { next } = await browser.decide(await client.ask(), "allow", { until: isCallback });
      const { headers } = await send(withQuery(next, edit));
      if (/[?&]code=/.test(headers.get("location") ?? ""))
        expect(edit(next.search).getAll("state")).toContain(next.searchParams.get("state"));
    });
    await fc.assert(property, runs(15));
    expect([...statuses]).toContain(400);
  });

  test("a damaged token request gives no token without the code and its verifier", async () => {
    const { url, client, send, statuses } = await startSignedInSite();
    const property = fc.asyncProperty(fieldEdits, async (edit) => {
      const proof = { code: (await client.authorize()).code, code_verifier: client.verifier };
      const others = { grant_type: "authorization_code", client_id: client.id, redirect_uri: CALLBACK, resource: url };
      const body = edit({ ...proof, ...others });
      if ((await send(`${url}/oauth/token`, { method: "POST", body })).status !== 200) return;
      for (const [name, value] of Object.entries(proof)) expect(body.getAll(name)).toContain(value);
    });
    await fc.assert(property, runs(25));
    expect([...statuses]).toContain(400);
  });

  test("a changed access token is refused, while the real one is remembered", async () => {
    const { client, tokens } = await startSignedInSite();
    const real = tokens.access_token;
    const property = fc.asyncProperty(
      fc.noBias(fc.nat(real.length)),
      fc.constantFrom(..."a Z 0 : _ - %".split(" ")),
      async (at, mark) => {
        const access_token = real.slice(0, at) + mark + real.slice(at + 1);
        expect((await client.call(tokens)).status).toBe(200);
        expect((await client.call({ access_token })).status).toBe(access_token === real ? 200 : 401);
      },
    );
    await fc.assert(property, runs(40));
  });
});

test("a damaged approval form approves nothing without its token and verdict", async () => {
  const { browser, call, send, statuses } = await startSignedInSite();
  const property = fc.asyncProperty(fieldEdits, async (edit) => {
    const page = await browser.open(/http\S+\/approve\/[\w.-]*\w/.exec(textOf(await call("refund")))[0]);
    const fields = { token: formTokenIn(page), verdict: "approve" };
    const body = edit(fields);
    await send(page.url, { method: "POST", body });
    if (textOf(await call("refund")) !== "Refunded.") return;
    for (const [name, value] of Object.entries(fields)) expect(body.getAll(name)).toContain(value);
  });
  await fc.assert(property, runs(30));
  expect([...statuses]).toContain(403);
});

test("damaged account forms and returns leave the account possible to connect", async () => {
  const { url, browser, call, send, statuses } = await startSignedInSite();
  const page = await browser.open(urlIn(await call("read")));
  const fields = { token: formTokenIn(page), action: "connect" };
  const connect = (until?) =>
    browser.open(`${url}/accounts/docs`, { method: "POST", body: new URLSearchParams(fields) }, until);
  const property = fc.asyncProperty(fieldEdits, async (edit) => {
    await send(`${url}/accounts/docs`, { method: "POST", body: edit(fields) });
    await send(withQuery((await connect(isCallback)).next, edit));
  });
  await fc.assert(property, runs(25));
  expect([...statuses]).toEqual(expect.arrayContaining([400, 403]));
  await connect();
  expect(textOf(await call("read"))).toBe("Read.");
});

test("any verb, path and headers on the pages and links get an answer or a refusal", async () => {
  const { url, call, send, statuses, tokens, client } = await startSignedInSite();
  const paths = ["oauth/authorize", "oauth/callback", "oauth/token", "oauth/register", "approve/a", "accounts/docs"];
  const addresses = [
    ...[...paths, "accounts/callback"].map((path) => `${url}/${path}`),
    linkOf(await call("make")).uri,
    urlIn(await call("take")),
  ];
  const names = "cookie authorization origin content-type accept range if-range sec-fetch-site".split(" ");
  const request = fc.record({
    address: fc.constantFrom(...addresses),
    suffix: fc.oneof(fc.constant(""), text),
    method: fc.constantFrom("GET", "GET", "POST", "POST", "HEAD", "OPTIONS", "PUT", "DELETE"),
    headers: fc.dictionary(fc.constantFrom(...names), text, { maxKeys: 2 }),
    body: text,
  });
  const property = fc.asyncProperty(request, async ({ address, suffix, method, headers, body }) => {
    await send(address + suffix, { method, headers, ...(method === "POST" && { body }) });
  });
  await fc.assert(property, runs(200));
  expect([...statuses]).toEqual(expect.arrayContaining([400, 404, 405]));
  expect((await client.call(tokens)).status).toBe(200);
});

describe("files", () => {
  test("a file of any name and type is refused by its tool, or downloads whole as an attachment", async () => {
    const { call, send, tokens, statuses } = await startSignedInSite();
    const headers = { authorization: `Bearer ${tokens.access_token}` };
    const name = fc.oneof(text, fc.string({ unit: "binary" }), fc.constantFrom("..", "\ud800", "a\r\nb: c"));
    const type = fc.option(
      text.map((rest) => `text/plain${rest}`),
      { nil: undefined, freq: 2 },
    );
    const property = fc.asyncProperty(name, type, async (given, mimeType) => {
      const result = await call("make", { size: 50, name: given, mimeType });
      if (result.isError) return;
      const response = await send(linkOf(result).uri, { headers });
      expect(response.body).toEqual(bytesOf(50));
      expect(response.headers.get("content-disposition")).toMatch(/^attachment; filename="[^"]+"; filename\*=\S+$/);
    });
    await fc.assert(property, runs(60));
    expect([...statuses]).toEqual([200]);
  });

  test("an upload with bytes changed, and cut off anywhere, is taken or leaves its link working", async () => {
    const { call, send, tokens, statuses } = await startSignedInSite();
    const authorization = `Bearer ${tokens.access_token}`;
    const headers = { authorization, "content-type": "multipart/form-data; boundary=edge" };
    const head = 'Content-Disposition: form-data; name="file"; filename="a.csv"\r\nContent-Type: text/csv';
    const place = fc.noBias(fc.nat(299));
    const edits = fc.array(fc.tuple(place, fc.nat(255)), { maxLength: 3 });
    const property = fc.asyncProperty(edits, place, async (changes, end) => {
      const link = urlIn(await call("take"));
      const bytes = Buffer.from(`--edge\r\n${head}\r\n\r\na,b\r\n--edge--\r\n`);
      for (const [index, byte] of changes) bytes[index % bytes.length] = byte;
      const { status } = await send(link, { method: "POST", headers, body: bytes.subarray(0, end) });
      if (status !== 200) await post(link, "whole", "b.csv", { headers: { authorization } });
      expect(textOf(await call("take"))).toMatch(status === 200 ? / 3 \w{64}$/ : sha256("whole"));
    });
    await fc.assert(property, runs(40));
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
  });
});
