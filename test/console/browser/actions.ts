import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, folderWith } from "../../support/process.ts";
import { toolFile } from "../support.ts";
import { open, openShared } from "./page.ts";

/** Clicks twice at a button's place, and lets the page change in between. `clickCount` is that of the second click. */
async function clickTwice(page, name, between, clickCount) {
  const button = page.getByRole("button", { name, exact: true }).first();
  await button.click();
  await between();
  await page.mouse.down({ clickCount });
  await page.mouse.up({ clickCount });
}

const guarded = () =>
  folderWith({
    "tools/drop.ts": toolFile("() => 'Dropped', args: { n: z.int() }, consent: true"),
    "tools/wipe.ts": toolFile(
      "async (_, ctx) => { await ctx.consent('again', 'Sure?'); return 'Wiped'; }, consent: true",
    ),
  });

test("however slow a second click is, it does not reach the next request or grant", async () => {
  const { server, page, call, follow, press, field, sees, shows } = await open(guarded());
  const states = async () => (await server.api("stored")).requests.map(({ state }) => state).sort();
  const settled = (text) => async () => {
    await sees(text);
    await page.locator("[aria-disabled=true]").first().waitFor({ state: "detached" });
  };
  for (const n of [1, 2, 3]) await call("drop", { n });
  await follow("Consent");
  await clickTwice(page, "Deny", settled("no longer waits"), 1);
  await clickTwice(page, "Approve", settled("will now go through"), 1);
  await follow("Tools");
  expect(await states()).toEqual(["approved", "pending"]);

  for (const tool of ["drop", "wipe"]) {
    await follow(tool);
    if (tool === "drop") await field("n").fill("4");
    await press("Run");
    await field("Do not ask again").check();
    await press("Approve");
    await (tool === "drop" ? shows("Result", "Dropped") : sees("Sure?"));
  }
  await follow("Consent");
  await page.getByRole("button", { name: "Revoke" }).nth(1).waitFor();
  await clickTwice(page, "Revoke", settled("no longer counts"), 1);
  await follow("Tools");
  expect((await server.api("stored")).grants).toHaveLength(1);
});

test("a double click on Approve does not answer the question that follows", async () => {
  const { page, follow, press, sees, shows } = await open(guarded());
  await follow("wipe");
  await press("Run");
  await clickTwice(page, "Approve", () => sees("Sure?"), 2);
  await press("Deny");
  await shows("Result", "did not allow this: Sure?");
});

test("a double click or a held key runs a tool once, and Enter runs one that has no arguments", async () => {
  const root = folderWith({ "tools/count.ts": toolFile("() => `Run ${++runs}`", "let runs = 0;") });
  const { page, follow, press, shows } = await open(root);
  await clickTwice(page, "Run", () => shows("Result", "Run 1"), 2);
  await press("Run");
  await shows("Result", "Run 2");
  await follow("Calls");
  await page.getByRole("button", { name: "Run again" }).dblclick();
  await shows("Result", "Run 3");

  await follow("Tools");
  await page.locator(".runner [aria-disabled=false]").waitFor();
  await page.getByRole("searchbox").focus();
  // The first opens the tool, and the others are the key's repeats.
  for (const _ of [1, 2, 3]) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await page.keyboard.press("Enter");
  await shows("Result", "Run 4");
  await press("Run");
  await shows("Result", "Run 5");
});

test("a click that is meant for Cancel does not run the call again, if it has just ended", async () => {
  const { server, page, call, follow } = await openShared();
  const running = call("stock_audit");
  await follow("Calls");
  await page.getByRole("button", { name: "Cancel", disabled: false }).waitFor();
  await page.evaluate(`new MutationObserver((_, observer) => {
    const again = [...document.querySelectorAll("button")].find((button) => button.textContent === "Run again");
    if (!again) return;
    observer.disconnect();
    again.click();
  }).observe(document.body, { subtree: true, childList: true })`);
  await server.api("cancel", { call: (await server.api("calls"))[0].id });
  await running;
  await page.getByRole("button", { name: "Run again", disabled: false }).waitFor();
  expect(await server.api("calls")).toHaveLength(1);
});

test("a new call or task does not replace the one on screen", async () => {
  const root = folderWith({
    "tools/nap.ts": toolFile("(_, { sleep }) => sleep('nap', '1h'), args: { n: z.int() }, task: true"),
    "toolwright.config.ts":
      'import { defineApp } from "toolwright";\nexport default defineApp({ limits: { taskWait: 1 } });',
  });
  const { server, page, call, follow, press, shows } = await open(root);
  /** Opens the section of that link, which shows call `n`, and makes one more. */
  const staysOn = async (link, n) => {
    await follow(link);
    await shows("Arguments", `"n": ${n}`);
    await call("nap", { n: n + 1 });
    await page.locator(".list a").nth(n).waitFor();
    expect(await page.getByRole("region", { name: "Arguments" }).textContent()).toContain(`"n": ${n}`);
  };
  await call("nap", { n: 1 });
  await staysOn("Tasks", 1);
  await press("Cancel task");
  await shows("Result", "cancelled");
  expect((await server.api("stored")).tasks.map(({ status }) => status)).toEqual(["working", "cancelled"]);
  await staysOn("Calls 2", 2);
});

test("the open form stays when a tool is added, broken or removed", async () => {
  const tool = toolFile("() => 'ok', args: { text: z.string() }");
  const { root, server, page, sees } = await open(folderWith({ "tools/m.ts": tool, "tools/z.ts": tool }));
  const heading = page.getByRole("heading", { level: 1 });
  await heading.waitFor();
  await server.save("tools/a.ts", tool);
  await page.locator(".list a").nth(2).waitFor();
  expect(await heading.textContent()).toBe("m");
  await server.save("tools/m.ts", `${tool} const = ;`, /m\.ts/);
  await sees("Waiting for a fix");
  expect(await heading.textContent()).toBe("m");
  await server.after(() => rmSync(join(root, "tools/m.ts")));
  await sees("There is no tool m");
});

test("the search puts an exact name first, and knows titles and task ids; a link scrolls to its row", async () => {
  const many = Array.from({ length: 60 }, (_, n) => `export const n${n} = tool({ description: "d", execute() {} });`);
  const root = folderWith({
    "tools/bulk_delete_user.ts": toolFile("() => 'ok'"),
    "tools/delete_user.ts": toolFile("() => 'ok'"),
    "tools/job.ts": toolFile("() => 'ok', task: true, title: 'Nightly export'"),
    "tools/t.ts": ['import { tool } from "toolwright";', ...many].join("\n"),
  });
  const { server, page, call, follow } = await open(root);
  const find = async (query) => {
    await page.getByRole("searchbox").fill(query);
    await page.keyboard.press("Enter");
    return decodeURIComponent(new URL(page.url()).hash);
  };
  expect(await find("delete_user")).toBe("#tools/delete_user");
  expect(await find("nightly")).toBe("#tools/job");

  for (const _ of [1, 2]) await call("job");
  const [, older] = (await server.api("stored")).tasks;
  await follow("Tasks");
  await page.locator(".list a").nth(1).waitFor();
  expect(await find(older.id)).toBe(`#tasks/${older.id}`);

  await page.evaluate('location.hash = "tools/t_n59"');
  await eventually(async () => {
    const { y, height } = (await page.getByRole("link", { name: /^t_n59/ }).boundingBox())!;
    expect(y + height).toBeLessThan(800);
  });
});
