import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readDatabase } from "../../src/gramps/file/database.ts";
import { loadTreeFile } from "../../src/gramps/file/tree-file.ts";
import { readXml } from "../../src/gramps/file/xml.ts";
import { resolveSettings } from "../../src/gramps/settings.ts";
import { ToolError } from "../../src/index.ts";
import { folderWith } from "../support/process.ts";
import { toArchive, toXml, writeDesktopTree } from "./support/files.js";
import { complete, fromSimple, toSimple } from "./support/shapes.js";
import { smallTree } from "./support/tree.ts";

const fromXml = (xml) => readXml(Buffer.from(xml), "tree.gramps");

// XML cannot hold most control characters, and Gramps leaves them out of an export.
const text = fc.string({
  unit: fc.oneof(
    fc.constantFrom(..."<>&\"' \t\n\r_0".split("")),
    fc.string({ unit: "grapheme", minLength: 1, maxLength: 1 }),
  ),
});
const handle = fc.stringMatching(/^[\w-]{1,12}$/);
const list = (item) => fc.array(item, { maxLength: 2 });
const typeName = (...standard) => fc.constantFrom(...standard, "Unknown", "Of our <own>");
const cited = (fields) =>
  fc.record({ ...fields, private: fc.boolean(), citation_list: list(handle), note_list: list(handle) });

const day = fc.tuple(fc.nat(28), fc.nat(12), fc.integer({ min: 1, max: 2100 }), fc.constant(false));
const date = fc.oneof(
  fc.record({ dateval: day, modifier: fc.constantFrom(0, 1, 2, 3, 7, 8), quality: fc.nat(2), calendar: fc.nat(6) }),
  fc.record({ dateval: fc.tuple(day, day).map((days) => days.flat()), modifier: fc.constantFrom(4, 5) }),
  fc.record({
    dateval: fc.constantFrom([15, 3, -44, false], [15, 3, 0, false], [11, 2, 1732, true]),
    calendar: fc.constant(1),
  }),
  fc.record({ modifier: fc.constant(6), text }),
);
const attribute = cited({ type: typeName("Age", "Father Age"), value: text });
const name = cited({
  first_name: text,
  nick: text,
  type: typeName("Married Name"),
  date,
  surname_list: list(
    fc.record({
      surname: text,
      prefix: text,
      primary: fc.boolean(),
      origintype: fc.constantFrom("", "Taken", "Unknown "),
    }),
  ),
});
const person = cited({
  handle,
  gramps_id: text,
  change: fc.nat(),
  gender: fc.nat(3),
  primary_name: name,
  alternate_names: list(name),
  event_ref_list: list(cited({ ref: handle, role: typeName("Primary", "Witness"), attribute_list: list(attribute) })),
  media_list: list(cited({ ref: handle, rect: fc.constantFrom([], [0, 5, 50, 100]) })),
  address_list: list(cited({ street: text, phone: text, date })),
  lds_ord_list: list(cited({ type: fc.nat(5), famc: handle, date })),
  person_ref_list: list(cited({ ref: handle, rel: text })),
  attribute_list: list(attribute),
  family_list: list(handle),
});

test("any person comes back from XML and from a database as Gramps Web would send them", async () => {
  const root = folderWith();
  let count = 0;
  const roundTrip = fc.asyncProperty(person, async (given: any) => {
    const expected = toSimple(complete(fromSimple(given, "Person")));
    expect((await fromXml(toXml({ people: [given] }))).tables.get("person")!.get(given.handle)).toEqual(expected);
    const folder = join(root, `${count++}`);
    writeDesktopTree(folder, { people: [given] });
    expect((await readDatabase(join(folder, "sqlite.db"))).tables.get("person")!.get(given.handle)).toEqual(expected);
  });
  await fc.assert(roundTrip, { seed: 23, numRuns: 80 });
});

test("a note keeps every character, wherever the reading pauses", async () => {
  const keepsText = fc.asyncProperty(text, fc.integer({ min: 64_900, max: 65_500 }), async (words, padding) => {
    const string = `${" ".repeat(padding)}${`${words}é😀`.repeat(40)}\n`;
    const { tables } = await fromXml(toXml({ notes: [{ handle: "n", text: { string } }] }));
    expect(tables.get("note")!.get("n")!["text"]).toEqual({ string, tags: [] });
  });
  await fc.assert(keepsText, { seed: 23, numRuns: 30 });
});

test("a file with any bytes changed or cut off is read, or is refused with a reason", async () => {
  const folder = folderWith();
  const xml = toXml(smallTree());
  writeDesktopTree(folder, smallTree());
  const files = [
    Buffer.from(xml),
    gzipSync(xml),
    await toArchive({ "a.txt": "A", "data.gramps": xml }),
    readFileSync(join(folder, "sqlite.db")),
  ];
  const path = join(folder, "damaged");
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 });
  const neverCrashes = fc.asyncProperty(
    fc.nat(3),
    edits,
    fc.option(fc.nat(), { freq: 2 }),
    async (form, changes, cut) => {
      const bytes = Buffer.from(files[form]!);
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
      writeFileSync(path, bytes.subarray(0, cut === null ? undefined : cut % bytes.length));
      const error = await loadTreeFile(path, resolveSettings({ env: {} })).then(
        () => undefined,
        (thrown) => thrown,
      );
      if (error) expect(error).toBeInstanceOf(ToolError);
    },
  );
  await fc.assert(neverCrashes, { seed: 23, numRuns: 300 });
});

test.each([
  ["a BOM and CRLF", (xml) => `\ufeff${xml.replaceAll("\n", "\r\n")}`],
  ["UTF-16", (xml) => Buffer.from(`\ufeff${xml}`, "utf16le")],
  ["blank lines at the start", (xml) => `\n\n${xml}`],
  ["comments and CDATA", (xml) => xml.replace("Amos", "<!-- a -->A<![CDATA[mo]]>s")],
  ['priv="0"', (xml) => xml.replace('id="I0001"', 'id="I0001" priv="0"')],
])("XML with %s has the same records", async (_, change) => {
  const xml = toXml(smallTree());
  expect(await fromXml(change(xml))).toEqual(await fromXml(xml));
});

test.each([
  ['<dateval val="1700-03-25" newyear="Mar25" cformat="Julian"/>', { newyear: 2, sortval: 2_341_701 }],
  ['<dateval val="1700-03-24" newyear="12-25"/>', { newyear: [12, 25], dateval: [24, 3, 1700, false] }],
  ['<dateval val="1732-02-11" dualdated="1"/>', { calendar: 1, dateval: [11, 2, 1732, true] }],
  ['<daterange start="" stop="1850"/>', { dateval: [0, 0, 0, false, 0, 0, 1850, false], sortval: 0 }],
  ['<dateval val="03/04/1850"/>', { modifier: 6, text: "03/04/1850" }],
  ['<dateval val="03-04-1850"/>', { modifier: 6, text: "03-04-1850" }],
  ['<dateval val="1850" type="around"/>', { modifier: 6, text: "around 1850" }],
  ['<dateval val="1850" cformat="Mayan"/>', { modifier: 6, text: "1850 Mayan" }],
])("the date %s", async (element, expected) => {
  const xml = toXml({}).replace("<events/>", `<events><event handle="_e">${element}</event></events>`);
  expect((await fromXml(xml)).tables.get("event")!.get("e")!["date"]).toMatchObject(expected);
});
