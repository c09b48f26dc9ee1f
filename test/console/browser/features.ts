import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { eventually, folderWith } from "../../support/process.ts";
import { bookshop, toolFile } from "../support.ts";
import { open, openShared } from "./page.ts";

test("search can be switched on, leads to what it finds, and asks for an inner tool's consent", async () => {
  const { page, follow, field, press, sees, shows } = await openShared();
  await page.getByRole("button", { name: /^Run as/ }).click();
  await field("Tool search").selectOption("On");
  await press("Apply");
  await follow("search_tools");
  await field("query").fill("refund");
  await press("Run");
  await page.getByRole("region", { name: "Found" }).getByRole("link", { name: "orders_refund" }).click();
  await sees("found by search");

  await follow("call_tool");
  await field("name").fill("orders_refund");
  await field("arguments").fill('{ "order": 7 }');
  await press("Run");
  await press("Approve");
  await field("reason").fill("Torn");
  await press("Answer");
  await shows("Result", "Refunded 7: Torn");
  await shows("Its calls", /orders_refund.*ok/);
  await press("Schema");
  await shows("As written", '"call_tool"');
});

test("a script is typed over several lines, and its calls can be followed", async () => {
  const { page, follow, field, press, shows } = await open(bookshop(), { args: ["--code"] });
  await follow("run_code");
  await field("code").fill('const { orders } = await tools.orders_find({ customer: "Ada" });');
  await page.keyboard.type("\nreturn await tools.orders_refund({ order: orders[0].id });");
  await page.keyboard.press("Control+Enter");
  await shows("Its calls", /orders_find.*ok.*orders_refund.*asking/);
  await press("Deny");
  await shows("Its calls", /orders_refund.*declined/);

  await page.getByRole("region", { name: "Its calls" }).getByRole("link").first().click();
  await shows("As sent", "Ada");
  await follow("Called by run_code");
  await shows("Script", /orders_find.*\s+return await/);
});

test("an imported API's tool is found by its path, and shows its request without the credential", async () => {
  const seen: string[] = [];
  const api = createServer((request, response) => {
    seen.push(`${request.method} ${request.url} ${request.headers.authorization}`);
    response.setHeader("content-type", "application/json").end('{ "title": "Emma" }');
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void api.close());
  await once(api, "listening");
  const parameters = [{ name: "id", in: "path", required: true, schema: { type: "integer" } }];
  const paths = { "/authors": { get: { operationId: "a" } }, "/books/{id}": { get: { operationId: "b", parameters } } };
  const root = folderWith({ "api.json": JSON.stringify({ openapi: "3.1.0", info: { title: "Shop" }, paths }) });
  const base = `http://127.0.0.1:${(api.address() as any).port}`;
  const args = ["api.json", "--base-url", base, "--header", "Authorization: Bearer hush-hush"];
  const { page, follow, field, press, sees, shows } = await open(root, { args });

  await page.getByRole("searchbox").fill("get /books");
  await page.keyboard.press("Enter");
  await field("id").fill("7");
  await page.getByText("HTTP request").click();
  await sees(`GET ${base}/books/7`);
  expect(seen).toEqual([]);
  await press("Run");
  await shows("Result", "Emma");
  expect(seen).toEqual(["GET /books/7 Bearer hush-hush"]);

  await follow("Calls");
  await page.getByText("HTTP request").click();
  await sees(`GET ${base}/books/7`);
  expect(await page.content()).not.toContain("hush-hush");
  await press("Copy as test");
  await sees("a test must not hold those");
});

test("a file is chosen for an upload, and the file of any caller's result can be downloaded", async () => {
  const head = 'import { file } from "toolwright";';
  const shout = `async (_, ctx) => file((await (await ctx.upload("in", "Which text?")).text()).toUpperCase(), { name: "loud.txt" })`;
  const root = folderWith({
    "tools/shout.ts": toolFile(shout, head),
    "tools/web.ts": toolFile('() => file("<b>hi</b>", { name: "page.html" }), task: true', head),
    "toolwright.config.ts":
      'import { defineApp } from "toolwright";\nexport default defineApp({ limits: { fileBytes: 1000 } });',
  });
  const { server, page, call, follow, field, press, sees } = await open(root);
  const download = async (name) => {
    const [saved] = await Promise.all([page.waitForEvent("download"), follow(`Download ${name}`)]);
    return [saved.suggestedFilename(), readFileSync(await saved.path(), "utf8")];
  };
  const choose = (text) =>
    page
      .locator("[type=file]")
      .setInputFiles({ name: "my notes.txt", mimeType: "text/plain", buffer: Buffer.from(text) });
  await press("Run");
  await choose("x".repeat(2_000_000));
  await sees("which is the limit");
  await choose("quiet");
  await eventually(async () => expect(await field("File").inputValue()).toMatch(/my notes\.txt$/));
  const copy = await field("File").inputValue();
  await press("Answer");
  expect(await download("loud.txt")).toEqual(["loud.txt", "QUIET"]);

  await call("web");
  for (const section of ["Tasks", "Calls"]) {
    await follow(section);
    await follow("web");
    expect(await download("page.html")).toEqual(["page.html", "<b>hi</b>"]);
  }

  server.child.kill();
  await once(server.child, "exit");
  expect(existsSync(copy)).toBe(false);
});

test("a consent in the author's words is shown with its arguments, on the form and under Consent", async () => {
  const consent = "consent: { message: ({ n }) => `Delete <b>${n}</b> books?` }";
  const root = folderWith({ "tools/drop.ts": toolFile(`() => "Dropped", args: { n: z.int() }, ${consent}`) });
  const { page, call, follow, field, press, shows } = await open(root);
  await field("n").fill("3");
  await press("Run");
  await page.locator(".question", { hasText: /Delete <b>3<\/b> books\?Arguments{\s+"n": 3/ }).waitFor();
  await call("drop", { n: 4 });
  await follow("Consent");
  await shows("Requests", /Delete <b>4<\/b> books\?Arguments{\s+"n": 4/);
});

test("the link that a client's task waits on can be followed from Tasks", async () => {
  const reads = 'async (_, ctx) => (await ctx.upload("in", "Which text?")).text(), task: true';
  const { server, page, call, follow, shows } = await open(folderWith({ "tools/reads.ts": toolFile(reads) }));
  await call("reads");
  await follow("Tasks");
  const [upload] = await Promise.all([page.context().waitForEvent("page"), follow(server.url!)]);
  await upload
    .locator("[type=file]")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("Hello") });
  expect(await upload.evaluate("document.referrer")).toBe("");
  await upload.getByRole("button").last().click();
  await shows("Result", "Hello");
});
