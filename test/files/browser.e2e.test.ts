import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { file, tool } from "../../src/index.ts";
import { executablePath } from "../console/browser/page.ts";
import { bytesOf, callerOn, KEYS, linkOf, serveFiles, sha256, urlIn } from "./support.ts";

describe.skipIf(!executablePath)("in a browser", () => {
  let browser;
  beforeAll(async () => void (browser = await chromium.launch({ executablePath })));
  afterAll(() => browser.close());

  async function openPage(options = {}) {
    const httpCredentials = { username: "", password: KEYS.ada };
    const page = await browser.newPage({ viewport: { width: 360, height: 740 }, httpCredentials, ...options });
    onTestFinished(() => page.close());
    return page;
  }

  test("a user with an API key uploads on a phone with no scripts, after a file that is too large", async () => {
    const call = await callerOn(await serveFiles(), "ada");
    const args = { accept: [".csv", ".tsv"], maxBytes: 1_000_000 };
    const page = await openPage({ javaScriptEnabled: false });
    const upload = async (size) => {
      const name = "Zoë’s orders.csv";
      await page.getByLabel("The file to upload").setInputFiles({ name, mimeType: "text/csv", buffer: bytesOf(size) });
      await page.getByRole("button", { name: "Upload", exact: true }).click();
    };
    await page.goto(urlIn(await call("take", args)));
    expect(await page.locator("main").textContent()).toContain("Which <b>sheet</b>?");
    expect((await page.locator("main").boundingBox()).width).toBeLessThan(360);

    await upload(5_000_000);
    expect(await page.getByRole("alert").textContent()).toContain("larger than the limit");
    await upload(900_000);
    await page.getByRole("heading", { name: "File received" }).waitFor();
    const expected = `Zoë’s orders.csv text/csv 900000 ${sha256(bytesOf(900_000))}`;
    expect((await call("take", args)).content[0].text).toBe(expected);
  });

  test("a page among the files is saved under its name, and is not shown", async () => {
    const markup = "<script>document.title = 'ran'</script>";
    const more = { report: tool({ execute: () => file(markup, { name: "Zoë.html" }) }) };
    const { uri } = linkOf(await (await callerOn(await serveFiles({ more }), "ada"))("report"));
    const page = await openPage();
    await page.setContent(`<a href="${uri}">Download</a>`);
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link").click()]);
    expect(download.suggestedFilename()).toBe("Zoë.html");
    expect(readFileSync(await download.path(), "utf8")).toBe(markup);
    expect(page.url()).toBe("about:blank");
  });
});
