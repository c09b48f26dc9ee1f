import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, type Browser } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { MODERN, Wire } from "../../support/wire.ts";
import { bookshop, dev } from "../support.ts";

const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
  (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)),
);
export const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
if (!executablePath) {
  if (process.env.REQUIRE_CHROMIUM) throw new Error("Chromium is not on the PATH.");
  console.warn("Skipping the console's browser tests. Put chromium on the PATH, or name a browser in CHROMIUM.");
}

let browser: Browser;

/** Starts the browser that `open` uses, and returns the function that closes it. */
export async function launch() {
  browser = await chromium.launch({ executablePath });
  return () => browser.close();
}

/** The console of a project. The test fails if the page has an error, or asks anything of another server. */
export async function open(root = bookshop(), { viewport = { width: 1200, height: 800 }, args = [] as string[] } = {}) {
  const context = await browser.newContext({ viewport, permissions: ["clipboard-read", "clipboard-write"] });
  onTestFinished(() => context.close());
  const [server, page] = await Promise.all([dev(root, { args }), context.newPage()]);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (sent) => {
    if (!sent.url().startsWith(new URL(server.page).origin) && !sent.url().startsWith("data:")) faults.push(sent.url());
  });
  onTestFinished(() => expect(faults).toEqual([]));
  await page.goto(server.page);
  const start = (name) => new RegExp(`^${name}`);
  /** A client that can show no questions. */
  const client = new Wire(server, MODERN, {});
  return {
    root,
    server,
    page,
    client,
    call: (name, given = {}) => client.request("tools/call", { name, arguments: given }),
    follow: (name) =>
      page
        .getByRole("link", { name: start(name) })
        .first()
        .click(),
    press: (name) => page.getByRole("button", { name, exact: true }).click(),
    field: (name) => page.getByLabel(name, { exact: true }),
    sees: (text) => page.getByText(text).first().waitFor(),
    shows: (part, text) => page.getByRole("region", { name: part, exact: true }).filter({ hasText: text }).waitFor(),
  };
}
