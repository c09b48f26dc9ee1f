import { describe, expect, onTestFinished, test } from "vitest";
import { createToolset } from "../../src/agent/index.ts";
import { gramps } from "../../src/gramps/index.ts";
import { connect } from "./support/tree.ts";

const household = {
  source: { title: "Census of 1881" },
  page: "folio 7",
  transcription: "Ward, John, Head, 35",
  type: "Census",
  date: "1881-04-03",
  place: "Leeds, England",
  people: [
    { person: "I0004", name: "Jno Ward", relation: "Head", age: 35, attributes: ["Occupation: Dyer"], partner: 2 },
    { person: "I0003", relation: "Wife", age: "31" },
    { person: "I0005", relation: "Son", age: "4", father: 1, mother: 2 },
    { name: "Ann Ward", gender: "female", age: "3/12", birth_place: "P0004", father: 1, mother: 2 },
    { name: "Amos Hale", relation: "Lodger", age: "61", partner: 6, gender: "male" },
    { name: "Bea Hale", birth_date: "1822-02-02" },
  ],
};

const valuesOf = (link) => link.attribute_list.map(({ value }) => value);

describe("add_record", () => {
  test("enters a household of six as one change, which one undo takes back", async () => {
    const { ok, snapshot, writes } = await connect();
    const before = snapshot();
    expect(await ok("add_record", household)).toMatch(/Amos Hale may be a duplicate[^]*I0001/);
    expect(writes()).toHaveLength(1);
    await ok("undo");
    expect(snapshot()).toEqual(before);
  });

  test("links everyone to one event, with their details and the citation", async () => {
    const { ok, stored } = await connect();
    await ok("add_record", household);
    const [census, citation] = [stored("E0007"), stored("C0002")];
    expect(census).toMatchObject({ place: "leeds", citation_list: [citation.handle] });
    expect(citation).toMatchObject({ page: "folio 7", source_handle: stored("S0002").handle });
    expect(stored(citation.note_list[0]).text.string).toBe(household.transcription);
    for (const id of ["I0003", "I0004", "I0005", "I0007", "I0008", "I0009"])
      expect(stored(id).event_ref_list.at(-1)).toMatchObject({ ref: census.handle, citation_list: [citation.handle] });
    expect(valuesOf(stored("I0004").event_ref_list[0])).toEqual(["35", "Head", "Jno Ward", "Dyer"]);
    expect(stored("I0004").primary_name.first_name).toBe("John");
  });

  test("works out a new person's birth from their age", async () => {
    const { ok } = await connect();
    const answer = await ok("add_record", household);
    expect(answer).toMatch("Birth, calculated between 1880 and 1881 at P0004");
    expect(answer).toMatch("Birth, calculated between 1819 and 1820");
    expect(answer).toMatch("Birth, 1822-02-02");
  });

  test("uses a couple's family, and keeps a child's relation to it", async () => {
    const { ok, stored } = await connect();
    await ok("add_record", household);
    expect(stored("F0002").child_ref_list).toMatchObject([
      { ref: "tom", frel: { value: 3 }, citation_list: ["entry", stored("C0002").handle] },
      { ref: stored("I0007").handle },
    ]);
    expect(stored("F0003")).toMatchObject({
      father_handle: stored("I0008").handle,
      mother_handle: stored("I0009").handle,
    });
    expect(stored("F0004")).toBeUndefined();
  });

  test("reuses a source, and warns of a document that was entered before", async () => {
    const { ok, stored } = await connect();
    await ok("add_record", household);
    expect(await ok("add_record", household)).toMatch(/I0004 already has:\n- event E0007/);
    expect(stored("S0003")).toBeUndefined();
  });

  test("gives a marriage to the couple's family", async () => {
    const { ok, stored } = await connect();
    const people = [
      { name: "Ivy Roe", gender: "female", age: "20", partner: 2 },
      { person: "I0005", mother: 3 },
      { person: "I0003", role: "Witness" },
    ];
    await ok("add_record", { source: "S0001", type: "Marriage", date: "1900", people });
    const { handle } = stored("E0007");
    expect(stored("F0003")).toMatchObject({ father_handle: "tom", event_ref_list: [{ ref: handle }] });
    expect(stored("I0005").parent_family_list).toEqual(["wards"]);
    expect(await ok("get_person", { handle: "I0007" })).toMatch("Marriage, 1900 (as Bride; Age: 20; cites C0002)");
  });

  test.each([
    ["a child's parents", [{ partner: 2 }, {}, { father: 1, mother: 2 }], "Name0"],
    ["a child's parents, the mother first", [{ partner: 2 }, {}, { father: 2, mother: 1 }], "Name1"],
    ["one gender", [{ partner: 2 }, { gender: "male" }], "Name1"],
    ["a relation", [{ relation: "Wife", partner: 2 }, { relation: "Head" }], "Name1"],
    ["a role", [{ partner: 2 }, { role: "Groom" }], "Name1"],
    ["their order, if nothing else says", [{}, { partner: 1 }], "Name0"],
  ])("tells which partner is the father by %s", async (_, rows, father) => {
    const { ok, stored } = await connect();
    const people = rows.map((row, index) => ({ name: `Name${index} Roe`, ...row }));
    await ok("add_record", { source: "S0001", type: "Census", people });
    expect(stored(stored("F0000").father_handle).primary_name.first_name).toBe(father);
  });

  test("gives a marriage to those who marry, even if their parents come first", async () => {
    const { ok, stored } = await connect();
    const people = [
      { person: "I0004", role: "Father", partner: 2 },
      { person: "I0003", role: "Mother" },
      { person: "I0005", role: "Groom", partner: 4 },
      { name: "Ivy Roe", role: "Bride" },
    ];
    await ok("add_record", { source: "S0001", type: "Marriage", date: "1900", people });
    expect(stored("F0002").event_ref_list).toHaveLength(1);
    expect(stored("F0003")).toMatchObject({ father_handle: "tom", event_ref_list: [{ ref: stored("E0007").handle }] });
  });

  test.each([
    ["2 weeks", "1880 and 1881"],
    ["10 days", "1880 and 1881"],
    ["18 months", "1879 and 1880"],
    ["1 3/12", "1879 and 1880"],
  ])("reads the age %s", async (age, years) => {
    const { ok } = await connect();
    const answer = await ok("add_record", { ...household, people: [{ name: "Cy Roe", age }] });
    expect(answer).toMatch(`Birth, calculated between ${years}`);
  });

  test("takes a household and a link's details from a provider's strict mode", async () => {
    const { api, stored } = await connect();
    const options = gramps({ url: api.url, username: "owner", password: "owner-pw", env: {}, privacy: "show-all" });
    const toolset = await createToolset({ ...options, log: () => {} });
    onTestFinished(() => toolset.close());
    const { tools, answer } = toolset.openaiResponses({ strict: true });
    const schemaOf = (name): any => tools.find((tool) => tool.name === name)!.parameters;
    const withNulls = (schema, args) => ({ ...Object.fromEntries(schema.required.map((key) => [key, null])), ...args });
    const call = (name, args) =>
      answer([
        { type: "function_call", call_id: name, name, arguments: JSON.stringify(withNulls(schemaOf(name), args)) },
      ]);

    const people = household.people.map((row) => withNulls(schemaOf("add_record").properties.people.items, row));
    await call("add_record", {
      ...household,
      source: { ...household.source, author: null, publication: null },
      people,
    });
    expect(stored("F0002").child_ref_list).toHaveLength(2);
    const link = JSON.stringify({ event: "E0007", role: "Witness", attributes: ["Age: 9"] });
    await call("update_person", { handle: "I0006", add_events: [link] });
    expect(valuesOf(stored("I0006").event_ref_list[0])).toEqual(["9"]);
  });

  test("makes a birth the child's own", async () => {
    const { ok } = await connect();
    const people = [
      { name: "Kit Wolf", age: "0", father: 2 },
      { person: "I0006", role: "Father" },
    ];
    const answer = await ok("add_record", { source: "S0001", type: "Birth", date: "1890-01-02", people });
    expect(answer).toMatch("Kit Wolf (b. 1890)");
    expect(answer.match(/Created event/g)).toHaveLength(1);
  });

  test("shows the new people of an old census by default, and says when it cannot", async () => {
    const { ok } = await connect({ privacy: undefined });
    const census = { source: "S0001", type: "Census", date: "1881" };
    expect(await ok("add_record", { ...census, people: [{ name: "Al Roe", age: "9" }] })).not.toMatch(/hid/);
    expect(await ok("add_record", { ...census, people: [{ name: "Bo Roe" }] })).toMatch(/Bo Roe may count as alive/);
    expect(await ok("add_record", { ...census, people: [{ person: "I0006" }] })).toMatch(/I0006 counts as alive/);
  });

  test.each([
    ["Census", [{ age: "3" }], /Person 1 of the list: Give person/],
    ["Census", [{ person: "I0001" }, { person: "amos" }], /Person 2 of the list: I0001 is listed twice/],
    ["Census", [{ name: "A B" }, { person: "I0099" }], /Person 2 of the list: There is no person/],
    ["Census", [{ name: "A B", father: 2 }], /from 1 to 1/],
    ["Census", [{ name: "A B", role: "Head" }], /not a known type/],
    [
      "Census",
      [
        { name: "A B", father: 2 },
        { name: "C B", father: 1 },
      ],
      /their own ancestor/,
    ],
    ["Burial", [{ name: "A B" }, { name: "C D" }], /event of one person/],
    ["Burial", [{ name: "A B" }, { name: "C D", role: "Primary" }], /event of one person/],
    ["Marriage", [{ name: "A B" }], /belongs to a couple/],
    ["Marriage", [{ name: "A B", partner: 2 }, { name: "C D" }, { name: "E F" }], /needs a role/],
  ])("refuses all of a %s of %j", async (type, people, message) => {
    const { refused } = await connect();
    expect(await refused("add_record", { source: { title: "New" }, type, people })).toMatch(message);
  });
});
