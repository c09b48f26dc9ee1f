import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { executablePath } from "../console/browser/page.ts";
import { signedInShop } from "./shop.ts";

test.skipIf(!executablePath)("a call is approved on a phone with no scripts", async () => {
  const { call, linkFor } = await signedInShop("createServer");
  const args = { order: "A-1042", note: `Arrived broken. ${"x".repeat(120)}`, items: ["Teapot", "Two cups"] };
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 360, height: 740 }, javaScriptEnabled: false });

  await page.goto(await linkFor(args));
  expect(await page.locator("main").textContent()).toContain("Refund A-1042?");
  expect((await page.locator("pre").boundingBox()).width).toBeLessThan(360);
  await page.getByRole("button", { name: "Approve" }).click();
  expect(await page.getByRole("heading").textContent()).toBe("Approved");
  expect(await call(args)).toBe("Refunded.");
});
