import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, folderWith } from "../../support/process.ts";
import { textOf } from "../../support/wire.ts";
import { toolFile } from "../support.ts";
import { open, openShared } from "./page.ts";

test("edit a file, see the new tool, call it, approve a consent and answer a task", async () => {
  const { root, server, page, client, follow, press, field, sees, shows } = await open();
  await sees("Watching for changes");
  const file = "tools/stock.ts";
  const greet = `export const greet = tool({ description: "Greet", args: { who: z.string() }, execute: ({ who }) => "Hello, " + who });`;
  const edited = readFileSync(join(root, file), "utf8") + greet;
  await server.save(file, edited);
  await follow("stock_greet");
  await field("who").fill("Ada");
  await press("Run");
  await shows("Result", "Hello, Ada");

  await server.save(file, `${edited}\nconst = ;`, "last good");
  await page
    .getByRole("alert")
    .filter({ hasText: /stock.ts:\d+Syntax error.*const = ;/ })
    .waitFor();
  await server.save(file, edited.replace("Hello", "Welcome"));
  await sees("Reloaded tools");
  await press("Run");
  await shows("Result", "Welcome, Ada");

  await follow("orders_refund");
  await field("order").fill("7");
  await press("Run");
  await field("Do not ask again").check();
  await press("Approve");
  await field("reason").fill("Torn");
  await press("Answer");
  await shows("Result", "Refunded 7: Torn");

  const refund = async () =>
    textOf(await client.request("tools/call", { name: "orders_refund", arguments: { order: 8 } }));
  expect(await refund()).toContain("needs the user's consent");
  await follow("Consent");
  await press("Approve");
  await sees("will now go through");
  expect(await refund()).toContain("Why is it refunded?");
  await press("Revoke");
  await shows("Grants", "None.");

  await client.request("tools/call", { name: "stock_reorder", arguments: {} });
  await follow("Tasks");
  await shows("Steps", "Counting the shelves");
  await press("Answer");
  await page.getByRole("alert").filter({ hasText: "does not fit" }).waitFor();
  await field("supplier").selectOption("Marlowe");
  await press("Answer");
  await press("Approve");
  await shows("Result", "Ordered 12 titles from Marlowe");
  await shows("Log", "12 titles are low");

  await client.request("tools/call", { name: "stock_reorder", arguments: {} });
  await page.getByRole("link", { name: /^stock_reorder.*(input required|working)/ }).click();
  await press("Cancel task");
  await shows("Result", "cancelled");
});

test("a question shows its context apart, and keeps what was typed when it is asked again", async () => {
  const form = "{ guests: z.int().min(1), seat: z.enum(['in', 'out']).default('in') }";
  const book = `async (_, { input }) => "Seat " + (await input("q", "Where?", ${form}, { context: { free: 3 } })).seat`;
  const { page, press, field, sees, shows } = await openShared(toolFile(book));
  await press("Run");
  await field("guests").fill("0");
  await field("seat").selectOption("out");
  await press("Answer");
  await sees("did not fit");
  expect(await page.locator("figure").textContent()).toMatch(/^Context{\s+"free": 3\s+}$/);
  await field("guests").fill("2");
  await press("Answer");
  await shows("Result", "Seat out");
});

test("a task's question stays in view, with what was chosen, when another task starts", async () => {
  const { page, client, follow, press, field, sees } = await open();
  await client.request("tools/call", { name: "stock_reorder", arguments: { below: 1 } });
  await follow("Tasks");
  await field("supplier").selectOption("Ashby");
  await client.request("tools/call", { name: "stock_reorder", arguments: { below: 2 } });
  await page.getByRole("list", { name: "tasks" }).getByRole("link").nth(1).waitFor();
  await press("Answer");
  await sees("Order 4 titles from Ashby?");
});

test("a new item of a list takes the focus, and one that is removed takes its mistake along", async () => {
  const tool = toolFile("({ all }) => `got ${all}`, args: { all: z.array(z.unknown()) }");
  const { page, press, sees, shows } = await openShared(tool);
  for (const text of ["oops", "2"]) {
    await press("+ Add item");
    await page.keyboard.type(text);
  }
  await sees("is not valid JSON");
  await press("Remove item 1");
  await press("Run");
  await shows("Result", "got 2");
});

test("forms give nested values, and raw JSON gives anything", async () => {
  const { server, page, follow, press, field, sees, shows } = await openShared();
  await follow("orders_place");
  for (const _ of [1, 2]) await press("+ Add item");
  await field("isbn").last().fill("978");
  await field("copies").last().pressSequentially("2.0");
  await press("Remove item 1");
  await field("delivery").selectOption("post");
  await field("address").fill("1 High St");
  await field("bookmark").check();
  await field("express").selectOption("false");
  await field("notes").fill('{"a": "b"}');
  await press("Run");
  await shows("Result", "High St");
  const [{ id: call }] = await server.api("calls");
  expect((await server.api("call", { call })).sent).toEqual({
    lines: [{ isbn: "978", copies: 2 }],
    delivery: { by: "post", address: "1 High St" },
    extras: ["bookmark"],
    express: false,
    notes: { a: "b" },
  });

  await press("JSON");
  expect(await field("Arguments as JSON").inputValue()).toContain("High St");
  await field("Arguments as JSON").fill("[1]");
  await sees("It has to be an object.");
  await press("Run");
  await field("Arguments as JSON").fill('{"lines": 1}');
  await page.keyboard.press("Control+Enter");
  await shows("Result", "Invalid arguments");
  expect(await server.api("calls")).toHaveLength(2);

  const chain = "const link = z.object({ id: z.int(), get next() { return link.nullable(); } });";
  await server.save("tools/chain.ts", toolFile("() => 'ok', args: { link }", chain));
  await follow("chain");
  for (const _ of [1, 2]) await press("+ Fill in");
  await eventually(async () => expect(await field("id").count()).toBe(2));

  await follow("orders_place");
  await press("Schema");
  await page
    .getByRole("button", { name: /^portable/ })
    .getByText("1")
    .waitFor();
  await shows("Lint", "warning");
  await press("openai-strict");
  await shows("For openai-strict", /about \d+ tokens.*"additionalProperties": false/);
});

test("progress, cancelling, media, prompts and resources; a tool's text stays text", async () => {
  const { server, page, follow, press, field, sees, shows } = await openShared();
  await follow("stock_audit");
  await press("Run");
  await sees("Shelf 4 of 10");
  await press("Cancel");
  await shows("Result", "was cancelled");

  const markup = `<img src=x onerror="document.title='taken'"><b>bold</b>`;
  await follow("stock_preview");
  await field("title").fill(markup);
  await press("Run");
  await shows("Result", markup);
  await eventually(async () => {
    expect(await page.locator("img").evaluate((img: any) => img.naturalWidth)).toBe(60);
    expect(await page.locator("audio").evaluate((audio: any) => audio.readyState)).toBeGreaterThan(0);
  });
  await follow("Its page");
  await press("Read");
  await shows("Result", "About emma");

  await follow("Prompts");
  await field("genre").fill("p");
  await press("poetry");
  await press("Get");
  await shows("Result", "three books of poetry");

  await server.save(
    "tools/ask.ts",
    toolFile(`async (_, ctx) => (await ctx.sample(${JSON.stringify(markup)})).text, title: ${JSON.stringify(markup)}`),
  );
  await follow("Tools");
  await follow("ask");
  await press("Run");
  await field("The model’s reply").fill("Sampled");
  expect(await page.locator("b, img").count()).toBe(0);
  await press("Answer");
  await shows("Result", "Sampled");

  // Half of a surrogate pair, as cutting a text leaves one, cannot be put in an address.
  const cut = String.raw`() => link({ uri: "a://\ud83d", name: "Cut short" })`;
  await server.save("tools/ask.ts", toolFile(cut, 'import { link } from "toolwright";'));
  await press("Run");
  await page.getByRole("link", { name: "Cut short" }).waitFor();
});

test("another client's calls show as they happen, and can be run again and copied", async () => {
  const { page, client, follow, press, sees, shows } = await openShared();
  await follow("Calls");
  await sees("No calls yet");
  await client.request("tools/call", { name: "orders_total", arguments: { order: 1 } });
  await shows("Stack", /tax table.*orders.ts/);
  await client.request("tools/call", { name: "orders_find", arguments: { customer: "Ada", limit: "5" } });
  await follow("orders_find");
  await shows("As sent", '"limit": "5"');
  await shows("As repaired", '"limit": 5');
  await press("Run again");
  await sees("from console");
  await press("Copy as test");
  await sees("Copied");
  expect(await page.evaluate("navigator.clipboard.readText()")).toContain(
    'call("orders_find", { customer: "Ada", limit: "5" })',
  );
  await press("Clear");
  await sees("No calls yet");
});

test("it runs as any profile and user", async () => {
  const { page, follow, press, field, shows } = await openShared();
  const runAs = async (choose) => {
    await page.getByRole("button", { name: /^Run as/ }).click();
    await choose();
    await press("Apply");
  };
  const listed = () => page.getByRole("list", { name: "tools" }).locator("strong").allTextContents();
  await runAs(() => field("Profile").selectOption("support"));
  await eventually(async () => expect(await listed()).toEqual(["orders_find", "orders_refund"]));
  await runAs(async () => {
    await field("Profile").selectOption("Everything");
    await field("User").selectOption("Another user");
    await field("The user as JSON").fill('{ "id": "grace", "role": "owner" }');
  });
  await follow("orders_purge");
  await press("Run");
  await shows("Result", "Purged by grace");
});

test("one of 500 tools is found and run by keyboard alone, in a narrow window", async () => {
  const exported = Array.from({ length: 500 }, (_, n) => `export const n${n} = make(${n});`);
  const make =
    "const make = (n) => tool({ description: 'Number ' + n, args: { a: z.int() }, execute: ({ a }) => `sum ${a + n}` });";
  const root = folderWith({ "tools/t.ts": ['import { tool, z } from "toolwright";', make, ...exported].join("\n") });
  const { server, page, sees, shows } = await open(root, { viewport: { width: 360, height: 700 } });
  const { keyboard } = page;
  await sees("Number 0");
  await eventually(async () => {
    await keyboard.press("/");
    expect(await page.evaluate("document.activeElement.type")).toBe("search");
  });
  await keyboard.type("number 437");
  await eventually(async () => expect(await page.getByRole("listitem").count()).toBe(1));
  for (const key of ["ArrowDown", "Enter"]) await keyboard.press(key);
  await keyboard.type("3\n");
  await shows("Result", "sum 440");
  expect(
    await page.evaluate("[...document.querySelectorAll('html, .detail')].some((e) => e.scrollWidth > e.clientWidth)"),
  ).toBe(false);

  await keyboard.press("Tab");
  await keyboard.type("/number 499\n1\n");
  await shows("Result", "sum 500");

  server.child.kill();
  await sees("The server has stopped");
});
