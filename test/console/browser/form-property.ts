// Whatever is done to a form, and however its schema is edited meanwhile, the server gets what the page displays.
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExact } from "../../../src/core/numerals.ts";
import { eventually, folderWith } from "../../support/process.ts";
import { argumentValues, edits, inputSchemas } from "../schemas.ts";
import { open } from "./page.ts";

declare const document: any;

const TOOLS = 10;
const VERSIONS = 3;
const seeded = (arbitrary, seed, numRuns): any[] => fc.sample(arbitrary, { seed, numRuns });

/** Runs in the page. Uses one of the form's inputs or buttons for each pair of numbers. */
async function useForm(steps) {
  for (const [which, what] of steps) {
    const all = document.querySelectorAll(".runner .editor :is(input, textarea, select, button)");
    const element = all[which % all.length];
    const pick = (values) => values[what % values.length];
    if (element.matches("button, [type=checkbox]")) element.click();
    else {
      if (element.matches("select")) element.selectedIndex = what % element.options.length;
      else if (element.matches(".source")) element.value = pick(["", "null", '"a"', '{ "k": [1] }']);
      else element.value = pick(["", "7", "-1.5", "0x10", "12345678901234567890", "null", "2027-01-31", " a "]);
      for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true }));
    }
    await Promise.resolve();
  }
}

/** Runs in the page. Returns the JSON that a person would read off the form, from its labels, values and notes alone. */
function readForm() {
  const write = JSON.stringify;
  const ofLabel = (label) => (/^[a-z]\w*$/.test(label) && !/^(null|true|false)$/.test(label) ? write(label) : label);
  const read = (editor) => {
    const own = (selector) => editor.querySelector(`:scope > .control > ${selector}`);
    const all = (selector) => [...editor.querySelectorAll(`:scope > .control > ${selector}`)];
    const members = all(".fields > .field")
      .map((field) => [field.querySelector("label").textContent, read(field.querySelector(".editor"))])
      .filter(([, json]) => json !== undefined)
      .map(([name, json]) => `${write(name)}: ${json}`);
    const note = own(".state > output")?.textContent ?? "";
    const select = own("select");
    const tag = /^Choose “(.*)”$/.exec(select?.options[0].text)?.[1];

    if (own("output")) return own("output").textContent;
    if (own(".text"))
      return own(".text > textarea").value || own(".text > [aria-pressed=true]")
        ? write(own(".text > textarea").value)
        : undefined;
    if (own("input")) return own(".hint") ? write(own("input").value) : own("input").value || undefined;
    if (own("textarea")) return own("textarea").value || undefined;
    if (select?.selectedIndex === 0 || /^(Not set|Default: )/.test(note)) return undefined;
    if (tag) members.push(`${write(tag)}: ${ofLabel(select.selectedOptions[0].text)}`);
    else if (select) return ofLabel(select.selectedOptions[0].text);
    if (own(".checks")) {
      const ticked = all(".checks > label:has(:checked)").map((label) => ofLabel(label.textContent));
      const listed = JSON.parse(note.replace("Sends ", "")).map((item) => write(item));
      const agree = listed.every((item) => ticked.includes(item)) && new Set(listed).size === ticked.length;
      if (!agree) throw new Error(`${ticked} is not ${note}`);
      return `[${listed}]`;
    }
    if (own(".state")?.textContent.includes("Add item")) return `[${all(".item > .editor").map(read).filter(Boolean)}]`;
    return `{${members}}`;
  };
  return read(document.querySelector(".runner .editor"));
}

/** Runs in the page. An input ends the pause that follows a run, which makes the test quicker. */
async function submit() {
  const form = document.querySelector(".runner");
  while (form.querySelector("[aria-disabled=true]")) {
    document.body.dispatchEvent(new Event("input", { bubbles: true }));
    await new Promise((resolve) => setTimeout(resolve));
  }
  form.requestSubmit();
}

const fileOf = (schemas, version) =>
  [
    'import { tool } from "toolwright";',
    ...schemas.map(
      (schema, n) =>
        `export const n${n} = tool({ description: "Version ${version}", inputSchema: ${JSON.stringify(schema)}, execute: () => "ok" });`,
    ),
  ].join("\n");

test("a form sends what it displays, across edits of its schema", async () => {
  let schemas = seeded(inputSchemas, 1, TOOLS);
  const { server, page, press, field } = await open(folderWith({ "tools/t.ts": fileOf(schemas, 0) }));
  let call = 0;
  let filled = 0;
  const check = async (context) => {
    const displayed = await page.evaluate(readForm);
    await page.evaluate(submit);
    call++;
    const { sent } = await eventually(async () => (await server.api("call", { call })) ?? expect.fail("No call"));
    expect(sent, JSON.stringify(context)).toEqual(parseExact(displayed));
    if (Object.keys(sent).length > 0) filled++;
  };

  for (let version = 0; version < VERSIONS; version++) {
    for (const [n, schema] of schemas.entries()) {
      const seed = version * TOOLS + n;
      await page.evaluate(`location.hash = "tools/t_n${n}"`);
      await page.locator(".heading", { hasText: new RegExp(`t_n${n}Try.*Version ${version}`) }).waitFor();
      if (version > 0) await check({ seed, schema });
      if (seed % 8 === 7) {
        await press("JSON");
        await field("Arguments as JSON").fill(JSON.stringify(seeded(argumentValues, seed, 1)[0]));
        await press("Form");
      }
      await page.evaluate(useForm, seeded(fc.noBias(fc.tuple(fc.nat(), fc.nat())), seed, 25));
      await check({ seed, schema });
    }
    schemas = schemas.map((schema, n) =>
      seeded(edits, version * TOOLS + n, 2).reduce((last, edit) => edit(last), schema),
    );
    await server.save("tools/t.ts", fileOf(schemas, version + 1));
  }
  expect(filled).toBeGreaterThan(call / 2);
});
