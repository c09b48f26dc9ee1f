// Runs examples/hosted as its operator and its customers would: two replicas on PostgreSQL, real OpenID providers, the
// official clients, and a browser.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { auth } from "@modelcontextprotocol/client";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { executablePath } from "./console/browser/page.ts";
import { linkOf, urlIn } from "./files/support.ts";
import { authProviderFor, startFront, startOidcProvider } from "./sign-in/support/deployment.ts";
import { connectOfficial, officialClients } from "./support/official.ts";
import { repository, serve } from "./support/process.ts";
import { emptyStore, listenFor, storeKinds } from "./support/stores.ts";

const [MODERN, , OLD] = officialClients;
const WEBHOOK_KEY = "webhook-0123456789abcdef";
const textOf = (result) => result.content[0].text;

/** Starts a bank, which asks its own provider whose token a payment has. */
async function startBank(redirectUri) {
  const issuer = await startOidcProvider(redirectUri);
  const payments = [];
  const api = await listenFor(async (request, response) => {
    const holder = await fetch(`${issuer}/me`, { headers: { authorization: request.headers.authorization } });
    if (holder.ok) payments.push({ from: ((await holder.json()) as any).sub, ...((await json(request)) as object) });
    response.writeHead(holder.status).end();
  });
  return { issuer, api, payments };
}

async function deploy() {
  const front = await startFront();
  const bank = await startBank(`${front.url}/accounts/callback`);
  const store = await emptyStore("postgres");
  const env = {
    PUBLIC_URL: front.url,
    DATABASE_URL: store,
    TOOLWRIGHT_SECRET: "0123456789abcdef".repeat(4),
    COMPANIES: "example.com,example.org",
    LOGIN_ISSUER: await startOidcProvider(`${front.url}/oauth/callback`),
    LOGIN_CLIENT_ID: "mcp",
    LOGIN_CLIENT_SECRET: "secret",
    BANK_ISSUER: bank.issuer,
    BANK_CLIENT_ID: "mcp",
    BANK_CLIENT_SECRET: "secret",
    BANK_API: bank.api,
    BANK_WEBHOOK_KEY: WEBHOOK_KEY,
  };
  let replicas = [];
  /** Kills the replicas that run, with no chance to finish anything, and starts two new ones. */
  async function restart() {
    for (const { child } of replicas) child.kill("SIGKILL");
    const source = join(repository, "examples/hosted");
    replicas = await Promise.all([1, 2].map(() => serve("http", { source, store, env })));
    front.targets.splice(0, Infinity, ...replicas.map(({ url }) => url));
  }
  await restart();
  return { front, bank, restart };
}

/** Signs a person in from the official client, in a browser of their own that has a phone's width and no scripts. */
async function signIn(browser, url, name) {
  const page = await browser.newPage({ viewport: { width: 360, height: 740 }, javaScriptEnabled: false });
  const press = (label) => page.getByRole("button", { name: label, exact: true }).click();
  const sees = (heading) => page.getByRole("heading", { name: heading }).waitFor();
  const logIn = (as) =>
    page
      .getByLabel("Name")
      .fill(as)
      .then(() => press("Sign in"));
  const callback = `${await listenFor((_, response) => response.end("Done."))}/callback`;
  const authProvider = authProviderFor(callback, async ({ href }) => {
    await page.goto(href);
    await press("Allow");
    await logIn(name);
    await page.waitForURL(`${callback}?*`);
  });
  await expect(connectOfficial(MODERN, url, {}, { authProvider })).rejects.toThrow(/unauthorized/i);
  const answer = new URL(page.url()).searchParams;
  await auth(authProvider, { serverUrl: url, authorizationCode: answer.get("code"), iss: answer.get("iss") });
  return { page, press, sees, logIn, authProvider };
}

test.skipIf(!executablePath || !storeKinds.includes("postgres"))(
  "a customer signs in, approves a call, connects an account, uploads and downloads, across replicas and a restart",
  { timeout: 300_000 },
  async () => {
    const { front, bank, restart } = await deploy();
    const browser = await chromium.launch({ executablePath });
    onTestFinished(() => browser.close());
    const ada = await signIn(browser, front.url, "ada");
    const eve = await signIn(browser, front.url, "eve@example.org");

    // One of Ada's clients opens links. The other shows nothing, so its model passes each link on.
    const opened = [];
    async function openLink({ params: { url } }) {
      opened.push(new URL(url).pathname.split("/")[2]);
      await ada.page.goto(url);
      if (url.includes("/approve/")) {
        expect(await ada.page.locator("main").textContent()).toMatch(/Pay \d+\.\d\d from your bank account\?/);
        await ada.press("Approve");
        await ada.sees("Approved");
      } else {
        await ada.press("Continue to Example Bank");
        await ada.logIn("ada-at-the-bank");
        await ada.sees("Example Bank is connected");
      }
      return { action: "accept" };
    }
    const options = { authProvider: ada.authProvider, elicitation: { url: {} } };
    const { call } = await connectOfficial(MODERN, front.url, { "elicitation/create": openLink }, options);
    const plain = await connectOfficial(OLD, front.url, {}, { authProvider: ada.authProvider });
    const other = await connectOfficial(MODERN, front.url, {}, { authProvider: eve.authProvider });

    const { id } = (await call("add_expense", { purpose: "=Lunch", cents: 1250 })).structuredContent;
    expect(textOf(await call("pay_expense", { id, cents: 1250 }))).toBe("Paid: =Lunch.");
    expect(opened).toEqual(["approve", "accounts"]);
    expect(bank.payments).toEqual([{ from: "ada-at-the-bank", reference: id, cents: 1250 }]);

    // The upload page is opened before the restart, and sent after it.
    const waiting = await plain.call("import_expenses");
    await eve.page.goto(urlIn(waiting));
    await eve.sees("This link is for someone else");
    await ada.page.goto(urlIn(waiting));
    await restart();
    const buffer = Buffer.from("\ufeff8.00 Tram to Zoë's\r\n120.00 Hotel\r\n");
    await ada.page.getByLabel("The file to upload").setInputFiles({ name: "May.txt", mimeType: "text/plain", buffer });
    await ada.press("Upload");
    await ada.sees("File received");
    const { taskId } = waiting._meta["toolwright/task"];
    expect(textOf(await plain.call("task_status", { taskId }))).toBe("Imported 2 expenses from May.txt.");

    // The account is still connected, so the next payment needs only its approval.
    const hotel = (await call("list_expenses")).structuredContent.expenses.find(({ purpose }) => purpose === "Hotel");
    const payHotel = () => plain.call("pay_expense", { id: hotel.id, cents: 12_000 });
    await openLink({ params: { url: urlIn(await payHotel()) } });
    expect(textOf(await payHotel())).toBe("Paid: Hotel.");
    expect(bank.payments).toHaveLength(2);

    const settle = (token) =>
      fetch(`${front.origin}/hooks/settled/${id}`, { method: "POST", headers: { authorization: `Bearer ${token}` } });
    const tokenOf = ({ authProvider }) => authProvider.tokens().access_token;
    expect((await settle(tokenOf(ada))).status).toBe(403);
    expect((await settle(WEBHOOK_KEY)).status).toBe(204);

    const { uri } = linkOf(await call("export_expenses"));
    await ada.page.setContent(`<a href="${uri}">Download</a>`);
    const [download] = await Promise.all([ada.page.waitForEvent("download"), ada.page.getByRole("link").click()]);
    const csv = readFileSync(await download.path(), "utf8");
    expect(download.suggestedFilename()).toBe("expenses.csv");
    expect(csv.trim().split("\r\n").toSorted()).toEqual([
      `"'=Lunch",12.50,settled`,
      '"Hotel",120.00,paid',
      `"Tram to Zoë's",8.00,open`,
      "purpose,amount,state",
    ]);
    const fetchAs = (person) => fetch(uri, { headers: { authorization: `Bearer ${tokenOf(person)}` } });
    expect(await (await fetchAs(ada)).text()).toBe(csv);

    // Another company's user gets none of it.
    expect((await fetchAs(eve)).status).toBe(403);
    expect((await fetch(uri)).status).toBe(401);
    await eve.page.goto(uri);
    await eve.sees("This link is for someone else");
    expect((await other.call("list_expenses")).structuredContent).toEqual({ expenses: [] });

    // A browser that has not signed in goes through the provider, and then gets the file.
    const fresh = await browser.newPage({ javaScriptEnabled: false });
    await fresh.goto(uri);
    await fresh.getByLabel("Name").fill("ada");
    const [again] = await Promise.all([fresh.waitForEvent("download"), fresh.getByRole("button").click()]);
    expect(readFileSync(await again.path(), "utf8")).toBe(csv);
  },
);
