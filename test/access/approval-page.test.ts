import { describe, expect, test } from "vitest";
import { Browser } from "../sign-in/support/client.ts";
import { join, LEGACY, MODERN, textOf } from "../support/wire.ts";
import { KEY, signedInShop } from "./shop.ts";
import { bearer, hosts } from "./support.ts";

const ORDER = { order: "<b>A1</b>" };

function press(
  browser,
  page,
  verdict,
  { headers = {}, token = /name="token" value="([^"]+)"/.exec(page.text)[1] } = {},
) {
  return browser.open(page.url, { method: "POST", body: new URLSearchParams({ token, verdict }), headers });
}

describe.each(hosts)("the approval page on %s", (host) => {
  test("shows the call as text, and lets it run once", async () => {
    const { call, linkFor, browser, audited } = await signedInShop(host);
    const page = await browser.open(await linkFor(ORDER));
    expect(page.text).toContain("Refund &#60;b&#62;A1&#60;/b&#62;?");
    expect(page.text).not.toContain("<b>");
    expect(await call(ORDER)).toContain("needs the user's consent");

    expect((await press(browser, page, "approve")).text).toContain("Approved");
    expect((await press(browser, page, "deny")).status).toBe(404);
    expect(await call(ORDER)).toBe("Refunded.");
    expect((await press(browser, page, "approve")).status).toBe(404);
    expect(await call(ORDER)).toContain("needs the user's consent");
    expect(audited()).toContainEqual(expect.objectContaining({ outcome: "approved", address: "127.0.0.1" }));
  });

  test("shows each argument apart, whatever its text imitates", async () => {
    const { linkFor, browser } = await signedInShop(host);
    const { text } = await browser.open(await linkFor({ order: 'A",\n  "note": "x\u202e', items: ["a", "b"] }));
    expect([...text.matchAll(/<dt>(.*?)<\/dt>/g)].map(([, name]) => name)).toEqual(["order", "items"]);
    expect(text).toContain("x\\u{202e}</dd>");
  });

  test("tells the model of a denial", async () => {
    const { call, linkFor, browser } = await signedInShop(host);
    await press(browser, await browser.open(await linkFor(ORDER)), "deny");
    expect(await call(ORDER)).toBe("The user did not allow this: Refund <b>A1</b>?");
  });

  test("is closed to another user, to the client's token and to another site", async () => {
    const { linkFor, browser, provider, url, token, server } = await signedInShop(host);
    const link = await linkFor(ORDER);
    const page = await browser.open(link);
    expect((await press(browser, page, "approve", { token: "guess" })).status).toBe(403);
    expect((await press(browser, page, "approve", { headers: { origin: "https://other.example" } })).status).toBe(403);
    expect((await fetch(link, { headers: bearer(token), redirect: "manual" })).status).toBe(303);

    provider.person = { sub: "bob", email: "bob@example.com", email_verified: true };
    const forwarded = await new Browser(url, provider.origin).open(link);
    expect(forwarded.status).toBe(404);
    expect(forwarded.text).toContain("bob@example.com");
    expect(forwarded.text).not.toContain("A1");
    expect(await server.consent.list()).toHaveLength(1);
  });

  test.each([MODERN, LEGACY])("is reached by URL elicitation with protocol %s", async (version) => {
    const { url, token, browser } = await signedInShop(host);
    const wire = await join({ url }, { version, user: token, capabilities: { elicitation: { url: {} } } });
    wire.onQuestion = async ({ params }) => {
      await press(browser, await browser.open(params.url), "approve");
      return { action: "accept" };
    };
    expect(textOf(await wire.converse("refund", ORDER))).toBe("Refunded.");
  });

  test("stands beside keys, and a step-up to a tool's scope", async () => {
    const { post, client, token } = await signedInShop(host);
    expect((await post("export", bearer(KEY))).text).toBe("Exported.");
    const { status, challenge } = await post("export", bearer(token));
    expect(status).toBe(403);
    const { access_token } = await client.signIn({ scope: /scope="([^"]+)"/.exec(challenge)[1] });
    expect((await post("export", bearer(access_token))).text).toBe("Exported.");
  });
});
