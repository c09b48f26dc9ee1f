import { expect, test } from "vitest";
import { toNumeral } from "../../../src/core/numerals.ts";
import { folderWith } from "../../support/process.ts";
import { toolFile } from "../support.ts";
import { open, openShared } from "./page.ts";

const taking = (args) => toolFile(`() => "ok", args: ${args}`);

/** Opens a tool with these arguments. `run` presses Run, and returns the arguments that the server got. */
async function openForm(args) {
  const opened = await openShared(taking(args));
  const { server, page, press } = opened;
  const run = async () => {
    const [response] = await Promise.all([page.waitForResponse(/api\/start/), press("Run")]);
    return (await server.api("call", { call: await response.json() })).sent;
  };
  const row = (name) => page.locator(".field", { has: page.getByText(name, { exact: true }) }).last();
  return { ...opened, run, row };
}

test("a list shows its default, and tells empty from not set", async () => {
  const { field, row, run } = await openForm(
    `{ tags: z.array(z.enum(["new"])).default(["new"]), ids: z.array(z.int()).default([1, 2]) }`,
  );
  expect(await row("ids").textContent()).toContain("Default: [1,2]");
  expect(await field("new").isChecked()).toBe(true);
  expect(await run()).toEqual({});

  await field("new").uncheck();
  await row("ids").getByRole("button", { name: "Make empty" }).click();
  expect(await row("tags").textContent()).toContain("Sends []");
  expect(await run()).toEqual({ tags: [], ids: [] });
  await row("tags").getByRole("button", { name: "Leave out" }).click();
  expect(await run()).toEqual({ ids: [] });
});

test('null, "null", "" and nothing can each be sent, and look different', async () => {
  const { field, press, row, run } = await openForm(
    `{ note: z.string().nullable().optional(), pick: z.literal([null, "null", ""]).optional() }`,
  );
  expect(await field("pick").locator("option").allTextContents()).toEqual(["Not set", "null", '"null"', '""']);
  expect(await field("note").getAttribute("placeholder")).toBe("Not set");
  await press("Empty string");
  expect(await field("note").getAttribute("placeholder")).toBe("An empty string");
  expect(await run()).toEqual({ note: "" });
  await field("note").fill("null");
  expect(await run()).toEqual({ note: "null" });
  await row("note").getByLabel("Type").selectOption("null");
  expect(await row("note").getByRole("textbox").count()).toBe(0);
  expect(await run()).toEqual({ note: null });
});

test("a field that is removed, renamed or retyped takes its value along, at any depth", async () => {
  const nested = (inner) => `{ kept: z.string(), to: z.object(${inner}), lines: z.array(z.object(${inner})) }`;
  const { server, page, field, press, run } = await openForm(
    nested("{ gone: z.string(), old: z.string(), zip: z.string() }"),
  );
  await press("+ Add item");
  for (const input of await page.locator(".runner textarea").all()) await input.fill("1");
  await server.save("tools/t.ts", taking(nested(`{ renamed: z.string(), zip: z.enum(["a"]) }`)));
  await field("renamed").first().waitFor();
  expect(await run()).toEqual({ kept: "1", to: {}, lines: [{}] });
  await press("JSON");
  expect(await run()).toEqual({ kept: "1", to: {}, lines: [{}] });
});

test("Edit keeps every argument: as repaired, but without defaults and transforms", async () => {
  const { server, page, call, follow, field, press, row, run } = await openForm(
    `{ shipTo: z.string().transform((to) => to.length), copies: z.int().default(1) }`,
  );
  await call("t", { ship_to: "Leeds" });
  await follow("Calls");
  await press("Edit");
  expect(await field("shipTo").inputValue()).toBe("Leeds");
  expect(await run()).toEqual({ shipTo: "Leeds" });

  await call("t", { shipTo: ["Leeds"], colour: "red" });
  await page.evaluate(`location.hash = "calls/${(await server.api("calls"))[0].id}"`);
  await press("Edit");
  expect(await row("colour").textContent()).toContain("not in the schema");
  expect(await run()).toEqual({ shipTo: ["Leeds"], colour: "red" });
});

test("numbers and text arrive as they were typed", async () => {
  const { field, press, row, run, sees } = await openForm(
    "{ hex: z.int(), long: z.int(), when: z.union([z.string(), z.number()]) }",
  );
  await field("hex").fill("0x10");
  await sees("sent as text");
  await field("long").fill("12345678901234567891");
  await field("when").fill("2027-01-31");
  await press("JSON");
  expect(await field("Arguments as JSON").inputValue()).toContain('"long": 12345678901234567891');
  await press("Form");
  expect(await run()).toEqual({
    hex: "0x10",
    long: toNumeral("12345678901234567891"),
    when: "2027-01-31",
  });
  await field("when").fill("2027");
  expect((await run()).when).toBe("2027");
  await row("when").getByLabel("Type").selectOption("number");
  expect((await run()).when).toBe(2027);
});

test("a template takes a number, and a suggestion leaves the focus in its field", async () => {
  const { page, follow, field, press, sees, shows } = await openShared();
  await follow("Resources");
  await press("JSON");
  await field("Arguments as JSON").fill('{ "title": 1984 }');
  await press("Read");
  await shows("Result", "About 1984");
  await field("Arguments as JSON").fill('{ "titel": 1984 }');
  await press("Read");
  await sees('has no variable "titel"');

  await follow("Prompts");
  await field("genre").fill("p");
  await press("poetry");
  await page.keyboard.type(" now\n");
  await shows("Result", "three books of poetry now");
});

test("what was typed survives another tag, a look at Schema and a reload", async () => {
  const { page, follow, field, press } = await openShared();
  await follow("orders_place");
  await field("delivery").selectOption("post");
  await field("address").fill("1 High St");
  await field("notes").fill('{ "half');
  for (const tag of ["pickup", "post"]) await field("delivery").selectOption(tag);
  await press("Schema");
  await press("Try");
  await page.reload();
  expect(await field("address").inputValue()).toBe("1 High St");
  expect(await field("notes").inputValue()).toBe('{ "half');

  await field("notes").clear();
  await press("JSON");
  await field("Arguments as JSON").fill('{ "lines": [');
  await press("Form");
  await press("Schema");
  await press("Try");
  expect(await field("Arguments as JSON").inputValue()).toBe('{ "lines": [');
});

test("a task's answer survives a refusal and a reload", async () => {
  const form = "{ name: z.string().refine((name) => name !== 'root', 'Taken'), bio: z.string() }";
  const root = folderWith({
    "tools/join.ts": toolFile(`async (_, { input }) => (await input("who", "Who?", ${form})).bio, task: true`),
  });
  const { page, call, follow, field, press, sees, shows } = await open(root);
  await call("join");
  await follow("Tasks");
  await field("name").fill("root");
  await field("bio").fill("A long story");
  await press("Answer");
  await sees("Taken");
  await page.reload();
  await field("name").fill("ada");
  await press("Answer");
  await shows("Result", "A long story");
});
