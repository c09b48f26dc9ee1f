import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { folderWith } from "../../support/process.ts";
import { textOf } from "../../support/wire.ts";
import { toolFile } from "../support.ts";
import { open, openShared } from "./page.ts";

declare const document: any;
declare const getComputedStyle: any;

const config = (fields) => `import { defineApp } from "toolwright";\nexport default defineApp(${fields});`;

test("a result belongs to its user, a reload keeps the user, and the server's profile is named", async () => {
  const root = folderWith({
    "tools/me.ts": toolFile("(_, { user }) => `I am ${user.id}`"),
    "toolwright.config.ts": config(`{
      localUser: { id: "ada" },
      profiles: { staff: { tools: ["me"] }, guests: { tools: ["me"] } },
      profile: (user) => (user?.id === "ada" ? "staff" : "guests"),
    }`),
  });
  const { server, page, field, press, sees, shows } = await open(root);
  await press("Run");
  await shows("Result", "I am ada");
  await press("Run as ada · staff");
  await field("User").selectOption("Another user");
  await field("The user as JSON").fill('{ "id": "grace" }');
  await press("Apply");
  await page.getByRole("button", { name: "Run as grace · guests" }).waitFor();
  expect(await page.getByText("I am ada").count()).toBe(0);

  await page.reload();
  await press("Run");
  await shows("Result", "I am grace");

  await press("Run as grace · guests");
  await field("Profile").selectOption("staff");
  await press("Apply");
  await sees("grace · staff");
  await server.save("toolwright.config.ts", config("{}"));
  await sees("grace · staff (no such profile)");
});

test("a task shows how it really ended, and one that waits stays in the list", async () => {
  const task = (execute, more = "") =>
    toolFile(`${execute}, task: true${more}`, 'import { ToolError } from "toolwright";');
  const root = folderWith({
    "tools/refused.ts": task("() => { throw new ToolError('No'); }"),
    "tools/crashes.ts": task("() => { throw new Error('Bug'); }"),
    "tools/denied.ts": task("(_, ctx) => ctx.consent('go', 'Go?')"),
    "tools/slow.ts": task("(_, ctx) => ctx.step('hang', () => new Promise(() => {}))", ", timeout: 200"),
    "tools/waits.ts": task("(_, ctx) => ctx.input('q', 'Which?', { n: z.int() })"),
    "tools/quick.ts": task("() => 'ok'"),
  });
  const { server, page, call, follow, press, shows } = await open(root);
  for (const name of ["waits", "refused", "crashes", "slow", "denied"]) await call(name);
  await follow("Tasks");
  await follow("denied");
  await press("Deny");
  for (const row of [/^denied.*declined/, /^refused.*failed/, /^crashes.*crashed/, /^slow.*timed out/])
    await page.getByRole("link", { name: row }).waitFor();
  expect(await page.locator(".list .good").count()).toBe(0);
  await follow("slow");
  await shows("Steps", /interrupted$/);

  await Promise.all(Array.from({ length: 100 }, () => call("quick")));
  const { tasks } = await server.api("stored");
  expect(tasks).toHaveLength(101);
  expect(tasks.at(-1)).toMatchObject({ tool: "waits", status: "input_required" });
});

test("a cancel from the console says so, to the page and to the client", async () => {
  const { call, follow, press, shows } = await openShared();
  const running = call("stock_audit");
  await follow("Calls");
  await press("Cancel");
  await shows("Result", "stopped from the console");
  expect(textOf(await running)).toContain("stopped from the console");
});

test("a long result can be read to its end, and saved", async () => {
  const rows = "Array.from({ length: 3000 }, (_, n) => `row ${n}`)";
  const root = folderWith({
    "tools/data.ts": toolFile(`() => ({ rows: ${rows} })`),
    "tools/text.ts": toolFile(`() => ${rows}.join("\\n")`),
  });
  const { page, call, press, shows } = await open(root);
  const expected = Array.from({ length: 3000 }, (_, n) => `row ${n}`);
  const save = async () => {
    const [download] = await Promise.all([page.waitForEvent("download"), press("Save")]);
    return readFileSync(await download.path(), "utf8");
  };
  await press("Run");
  await page.locator("pre button", { hasText: "more lines" }).click();
  await page.locator(".rest", { hasText: /"row 2999"\s+]\s+}$/ }).waitFor();
  expect(JSON.parse(await save())).toEqual({ rows: expected });

  // The rest of a text belongs to the client that called.
  await call("text");
  await page.evaluate('location.hash = "calls/2"');
  await shows("Result", "Truncated");
  expect(await save()).toBe(expected.join("\n"));
  await press("Show the rest");
  await shows("Result", "row 2999");
});

test("eight tabs all stay up to date, also when the first is closed", async () => {
  const { server, page, call } = await openShared();
  const tabs = await Promise.all(Array.from({ length: 7 }, () => page.context().newPage()));
  await Promise.all(tabs.map((tab) => tab.goto(`${server.page}#calls`)));
  for (const order of [1, 2]) {
    await call("orders_total", { order });
    await Promise.all(
      tabs.map((tab) =>
        tab
          .locator(".list a")
          .nth(order - 1)
          .waitFor(),
      ),
    );
    await page.close();
  }
});

test("a server that is silent or has stopped is announced, and the last result stays", async () => {
  const { server, page, press, sees, shows } = await open(folderWith({ "tools/t.ts": toolFile("() => 'Done'") }));
  await page.clock.install();
  await page.reload();
  await press("Run");
  await shows("Result", "Done");

  const noticed = sees("is not answering");
  await page.route(/api\/stored/, (route) => noticed.then(() => route.continue()), { times: 1 });
  await page.clock.runFor(7000);
  await noticed;
  await sees("Watching for changes");

  server.child.kill();
  await sees("The server has stopped");
  await press("Run");
  await page.locator(".toast", { hasText: "The server has stopped" }).waitFor();
  await shows("Result", "Done");
});

test("Schema says what a target is for, gives each change its reason, and keeps the panes in line", async () => {
  const { page, follow, press, sees } = await openShared();
  await follow("orders_find");
  await press("Schema");
  await press("openai-strict");
  await sees("For OpenAI’s strict mode");
  await page.locator(".block", { hasText: /"state".*null stands for “left out”/s }).waitFor();
  expect(await page.locator(".block:has(.new):not(:has([role=note]))").count()).toBe(0);
  const [left, right] = await page
    .locator(".diff .code")
    .evaluateAll((panes) => panes.map((pane) => [...pane.children].map((block) => block.getBoundingClientRect().top)));
  expect(left!.length).toBeGreaterThan(4);
  expect(right).toEqual(left);
});

/** Runs in the page. Returns the texts and placeholders whose contrast with what is behind them is below 4.5 to 1. */
function findFaintText() {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminanceAfter = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const channels = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255);
    const [r, g, b] = channels.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r! + 0.7152 * g! + 0.0722 * b! + 0.05;
  };
  const behind = (element) => {
    if (element.parentElement) behind(element.parentElement);
    return luminanceAfter(getComputedStyle(element).backgroundColor);
  };
  const faint: string[] = [];
  for (const element of document.querySelectorAll("body :not(script, option)")) {
    const hasText = [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    if (!element.checkVisibility() || !(hasText || element.matches("input, textarea, select"))) continue;
    for (const part of element.placeholder ? [null, "::placeholder"] : [null]) {
      const [back, front] = [behind(element), luminanceAfter(getComputedStyle(element, part).color)];
      const ratio = Math.max(back / front, front / back);
      if (ratio < 4.5) faint.push(`${element.outerHTML.slice(0, 80)}: ${ratio.toFixed(2)}`);
    }
  }
  return [...new Set(faint)];
}

test("all text has a contrast of at least 4.5 to 1, in light and in dark", async () => {
  const { server, page, call, follow, field, press, sees, shows } = await open();
  const faint = new Set<string>();
  const check = async () => {
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      for (const text of await page.evaluate(findFaintText)) faint.add(`${colorScheme} ${text}`);
    }
  };
  await call("stock_reorder");
  await call("orders_refund", { order: 1 });
  await call("orders_total", { order: 1 });
  await call("orders_find", { customer: "Ada", limit: "5" });
  await server.save("tools/broken.ts", 'import "toolwright";\nconst = ;', "broken.ts");
  await sees("Waiting for a fix");

  const screens = [
    ["tools/orders_place", "Add item"],
    ["calls/1", "became a task"],
    ["calls/2", "needs the user"],
    ["calls/3", "tax table"],
    ["calls/4", "As repaired"],
    ["tasks", "Who should supply"],
    ["consent", "A yes lets"],
  ];
  for (const [address, text] of screens) {
    await page.evaluate(`location.hash = "${address}"`);
    await sees(text);
    await check();
  }
  await follow("Tools");
  await follow("orders_refund");
  await field("order").fill("1");
  await press("Run");
  await sees("It needs consent");
  await check();
  await follow("orders_place");
  await press("Schema");
  await page.getByRole("button", { name: /^openai-strict/ }).click();
  await shows("For openai-strict", "left out");
  await page.getByRole("button", { name: /^Run as/ }).click();
  await check();
  expect([...faint]).toEqual([]);
});
