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

const WIDE = { width: 1200, height: 800 };

let browser: Browser;
let shared: Promise<{ root: string; server: Awaited<ReturnType<typeof dev>> }> | undefined;
const cleanUps: (() => unknown)[] = [];

/** Starts the browser that `open` uses, and returns the function that closes it and the shared server. */
export async function launch() {
  browser = await chromium.launch({ executablePath });
  return async () => {
    await browser.close();
    for (const cleanUp of cleanUps.splice(0).toReversed()) await cleanUp();
    shared = undefined;
  };
}

/** The console of a project, on a server of its own. */
export function open(root = bookshop(), { viewport = WIDE, args = [] as string[] } = {}) {
  return openPage(
    dev(root, { args }).then((server) => ({ root, server })),
    viewport,
  );
}

/**
 * The console of a bookshop that tests share, for those that need neither an empty store nor known call ids. Its list of
 * calls starts empty. With `tool`, that text is saved as tools/t.ts, and the page opens at its form.
 */
export function openShared(tool?: string) {
  const onEnd = (cleanUp) => void cleanUps.push(cleanUp);
  const start = async () => {
    const root = bookshop(onEnd);
    return { root, server: await dev(root, { onEnd }) };
  };
  const prepared = (shared ??= start()).then(async (project) => {
    await project.server.api("clear");
    if (tool) await project.server.save("tools/t.ts", tool);
    return project;
  });
  return openPage(prepared, WIDE, tool ? "#tools/t" : "");
}

/** The test fails if the page has an error, or asks anything of another server. */
async function openPage(project: NonNullable<typeof shared>, viewport, hash = "") {
  const context = await browser.newContext({ viewport, permissions: ["clipboard-read", "clipboard-write"] });
  onTestFinished(() => context.close());
  const [{ root, server }, page] = await Promise.all([project, context.newPage()]);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (sent) => {
    if (!sent.url().startsWith(new URL(server.page).origin) && !sent.url().startsWith("data:")) faults.push(sent.url());
  });
  onTestFinished(() => expect(faults).toEqual([]));
  await page.goto(server.page + hash);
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
    press: async (name) => {
      const button = page.getByRole("button", { name, exact: true });
      // An input ends the pause that follows an action or a question, so the test need not wait for that.
      await button.evaluate((element: any) =>
        element.ownerDocument.body.dispatchEvent(new Event("input", { bubbles: true })),
      );
      await button.click();
    },
    field: (name) => page.getByLabel(name, { exact: true }),
    sees: (text) => page.getByText(text).first().waitFor(),
    shows: (part, text) => page.getByRole("region", { name: part, exact: true }).filter({ hasText: text }).waitFor(),
  };
}
