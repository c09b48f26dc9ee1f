import { auth as newAuth } from "@modelcontextprotocol/client";
import { auth as oldAuth } from "@modelcontextprotocol/sdk/client/auth.js";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { executablePath } from "../console/browser/page.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { emptyStore, listenFor, storeKinds } from "../support/stores.ts";
import { addReplica, authProviderFor, startFront, startOidcProvider } from "./support/deployment.ts";

test.skipIf(!executablePath)(
  "each official client signs in through oidc-provider on a phone with no scripts, on two replicas that restart",
  async () => {
    const front = await startFront();
    const issuer = await startOidcProvider(`${front.url}/oauth/callback`);
    const store = await emptyStore(storeKinds.at(-1));
    const start = () => Promise.all([1, 2].map(() => addReplica(front, issuer, { store })));
    const replicas = await start();
    const callback = `${await listenFor((_, response) => response.end("Done."))}/callback`;
    const browser = await chromium.launch({ executablePath });
    onTestFinished(() => browser.close());

    const signedIn = [];
    for (const [index, kind] of officialClients.entries()) {
      const page = await browser.newPage({ viewport: { width: 360, height: 740 }, javaScriptEnabled: false });
      const faults = [];
      page.on(
        "console",
        (message) => message.text().includes("Content Security Policy") && faults.push(message.text()),
      );
      const authProvider = authProviderFor(callback, async (url) => {
        await page.goto(url.href);
        expect(await page.getByRole("heading").textContent()).toBe("Connect Notes for Mac?");
        expect((await page.locator("main").boundingBox()).width).toBeLessThan(360);
        await page.getByRole("button", { name: "Allow" }).click();
        await page.getByLabel("Name").fill(`user${index}`);
        await page.getByRole("button", { name: "Sign in" }).click();
        await page.waitForURL(`${callback}?*`);
      });
      await expect(connectOfficial(kind, front.url, {}, { authProvider })).rejects.toThrow(/unauthorized/i);
      const answer = new URL(page.url()).searchParams;
      const finish: any = kind === "1.32" ? oldAuth : newAuth;
      await finish(authProvider, {
        serverUrl: front.url,
        authorizationCode: answer.get("code"),
        iss: answer.get("iss"),
      });
      expect(faults).toEqual([]);
      signedIn.push({ kind, authProvider, id: `user${index}` });
    }

    for (const { child } of replicas) child.kill("SIGKILL");
    front.targets.length = 0;
    await start();
    for (const { kind, authProvider, id } of signedIn) {
      const { call } = await connectOfficial(kind, front.url, {}, { authProvider });
      const whoami = async () => JSON.parse((await call("whoami")).content[0].text);
      expect(await whoami()).toMatchObject({ id, email: `${id}@example.com`, scopes: ["orders:read"] });

      // A client whose token is refused refreshes it.
      const { refresh_token } = authProvider.kept.tokens;
      authProvider.kept.tokens = { ...authProvider.kept.tokens, access_token: "expired" };
      expect((await whoami()).id).toBe(id);
      expect(authProvider.kept.tokens.refresh_token).not.toBe(refresh_token);
    }
  },
);
