import { expect, test } from "vitest";
import { connect, person, smallTree } from "./support/tree.ts";

test("a filter understands words, IDs and spans, and refuses what it does not understand", async () => {
  const tree: any = smallTree();
  tree.events[5].date = { modifier: 5, dateval: [0, 0, 1895, false, 0, 0, 1905, false] };
  tree.events[0].date = { modifier: 1, dateval: [0, 0, 1820, false] };
  const { ok, refused } = await connect({ tree });
  const ids = async (kind, args) => (await ok("list_objects", { kind, ...args })).match(/(?<=^- )\w+/gm)?.join();
  for (const [kind, gql, expected] of [
    ["person", 'gender = "female"', "I0002,I0003"],
    ["person", "private = true", "I0003"],
    ["person", "private or (gender = 2 AND class = person)", "I0003,I0006"],
    ["person", 'primary_name.surname_list.any.surname = "ward" and event_ref_list.length > 0', "I0005"],
    ["person", 'note_list.any.get_note.text.string ~ "mill"', "I0003"],
    ["family", 'child_ref_list.any.frel = "stepchild"', "F0002"],
    ["event", "date.year = 1850", "E0002"],
    ["event", "date.dateval[2] >= 1920", "E0003"],
    ["event", 'place = "P0003"', "E0002,E0005"],
    ["event", 'type = "Death" or type.value = 1 or type.string = "Fair"', "E0003,E0004,E0006"],
  ]) {
    expect(await ids(kind, { gql }), gql).toBe(expected);
  }
  for (const [kind, gql, message] of [
    ["person", "gendr = 0", /Did you mean "gender"/],
    ["person", 'gender = "woman"', /female, male/],
    ["person", 'primary_name.surname = "Hale"', /no property "surname"/],
    ["person", 'attribute_list.value = "Weaver"', /is a list/],
    ["event", 'place = "Leeds"', /Did you mean P0003/],
    ["event", "date = 1850", /has parts/],
    ["event", 'type = "Brith"', /Did you mean "Birth"/],
  ]) {
    expect(await refused("list_objects", { kind, gql })).toMatch(message);
  }
  expect(await ids("event", { date: "1900" })).toBe("E0006");
  expect(await ids("event", { date: "June 1905" })).toBe("E0006");
  expect(await ids("event", { date: "1819" })).toBe("E0001");
  expect(await ids("event", { date: "1700" })).toBeUndefined();
});

/** Each family is a father, a mother and their children. A name that ends in "a" is a woman's. */
function treeOf(...households: string[][]) {
  const bare = (member) => member.split(":")[0];
  const names = [...new Set(households.flat().map(bare))];
  const handlesOf = (name, pick) =>
    households.flatMap((members, at) => (pick(members).map(bare).includes(name) ? `f${at}` : []));
  return {
    people: names.map((name) =>
      person(name, name, "X", name.endsWith("a") ? 0 : 1, {
        family_list: handlesOf(name, (members) => members.slice(0, 2)),
        parent_family_list: handlesOf(name, (members) => members.slice(2)),
      }),
    ),
    families: households.map(([father, mother, ...children], at) => ({
      handle: `f${at}`,
      gramps_id: `F${at}`,
      type: "Married",
      father_handle: father.toLowerCase(),
      mother_handle: mother.toLowerCase(),
      child_ref_list: children.map((child) => {
        const [name, frel = "Birth", mrel = frel] = child.split(":");
        return { ref: name.toLowerCase(), frel, mrel };
      }),
    })),
  };
}

test("relations by birth, adoption and marriage are named, with the people between", async () => {
  const tree = treeOf(
    ["Abe", "Ada", "Ben", "Bea", "Kit:Adopted", "Sam:Stepchild:Birth"],
    ["Abe", "Eva", "Hal"],
    ["Ben", "Ida", "Cal"],
    ["Tom", "Bea", "Dora"],
    ["Ned", "Dora", "Flo"],
  );
  const { ok } = await connect({ tree });
  const relation = (handle, other_handle) => ok("get_relations", { handle, other_handle });
  for (const line of [
    "Ben Ida wife",
    "Ben Ada mother",
    "Ben Bea sister",
    "Ben Hal half-brother",
    "Ben Eva stepmother",
    "Kit Ada adoptive mother",
    "Ada Kit adopted son",
    "Sam Abe stepfather",
    "Sam Ben half-brother",
    "Ida Abe father-in-law",
    "Abe Ida daughter-in-law",
    "Ida Bea sister-in-law",
    "Ida Tom husband's brother-in-law",
    "Cal Tom aunt's husband",
    "Cal Flo first cousin once removed",
    "Flo Abe great-grandfather",
    "Flo Ben great-uncle",
  ]) {
    const [one, other, ...words] = line.split(" ");
    expect(await relation(one, other)).toMatch(`${other} X is the ${words.join(" ")} of ${one} `);
  }
  expect(await relation("Ida", "Abe")).toMatch(/\n- father-in-law: husband Ben Ben X → father Abe Abe X$/);
});

test("an event's place is named as it was at the time", async () => {
  const tree: any = smallTree();
  const date = (modifier) => ({ modifier, dateval: [0, 0, 1860, false] });
  tree.places[2].placeref_list = [
    { ref: "maine", date: date(7) },
    { ref: "yorkshire", date: date(1) },
  ];
  Object.assign(tree.places[2], {
    name: { value: "Leeds", date: date(7) },
    alt_names: [{ value: "Loidis", date: date(1) }],
  });
  const { ok } = await connect({ tree });
  expect(await ok("get_event", { handle: "E0002" })).toMatch("Place: P0003 Loidis, Yorkshire, England\n");
  expect(await ok("get_person", { handle: "I0003" })).toMatch("1850-03-15 at P0003 Loidis, Yorkshire, England");
  expect(await ok("get_person_timeline", { handle: "I0003" })).toMatch(/1850.*Loidis, Yorkshire[^]*1876.*Leeds, Maine/);
  expect(await ok("list_objects", { kind: "place" })).toMatch("P0003 Leeds, Maine");
});

test("a name alone matches no town, and a state or country is known by its short name", async () => {
  const place = (gramps_id, value, outer?) => ({
    gramps_id,
    handle: `at-${value}`,
    name: { value },
    placeref_list: outer ? [{ ref: `at-${outer}` }] : [],
  });
  const places = [place("P1", "USA"), place("P2", "TN", "USA"), place("P3", "Paris", "TN"), place("P4", "GA", "USA")];
  const { ok, refused } = await connect({ tree: { places } });
  const bornIn = (birth_place) => ({ name: "A B", birth_place });
  expect(await refused("quick_add_person", bornIn("Paris"))).toMatch(/may be anywhere.*P3 Paris, TN, USA/);
  expect(await ok("quick_add_person", bornIn("Paris, Tennessee, United States"))).toMatch("at P3 Paris, TN, USA");
  expect(await ok("quick_add_person", bornIn("Georgia, U.S.A."))).toMatch("at P4 GA, USA");
  expect(await ok("quick_add_person", bornIn("Tbilisi, Georgia"))).toMatch(/Tbilisi, Georgia, handle/);
  expect(await ok("quick_add_person", bornIn("Paris, France"))).toMatch(/"France" was added.*P1 USA/);
});

test("a new person, place or source that is like one in the tree gets a warning", async () => {
  const { ok } = await connect();
  expect(await ok("create_person", { name: "Amos Hale" })).toMatch(/duplicate[^]*I0001/);
  expect(await ok("quick_add_person", { name: "John Warde" })).toMatch(/duplicate[^]*I0004/);
  expect(await ok("create_place", { name: "leeds", enclosed_by: ["P0001"] })).toMatch(/duplicate[^]*P0003/);
  expect(await ok("create_source", { title: "Leeds Parish Register" })).toMatch(/duplicate[^]*S0001/);
  expect(await ok("create_person", { name: "Anne Hale" })).not.toMatch(/duplicate/);
  expect(await ok("create_place", { name: "Leeds", enclosed_by: ["P0005"] })).not.toMatch(/duplicate/);
});

test("a change that makes dates impossible gets a warning, and no other does", async () => {
  const { ok } = await connect();
  const add = (type, date) => ["add_event_to_person", { handle: "I0003", type, date }];
  for (const [[tool, args], problem] of [
    [["add_event_to_person", { handle: "I0005", type: "Death", date: "1850" }], "death of I0005 is before the birth"],
    [add("Census", "1930"), "census of I0003 is after the death"],
    [add("Burial", "1919"), "burial of I0003 is before the death"],
    [["update_event", { handle: "E0004", date: "1840" }], "marriage of I0003 is before the birth"],
    [["update_event", { handle: "E0001", date: "1845" }], "I0003 is born before their parent I0001 is 10"],
    [["update_event", { handle: "E0005", date: "1921" }], "I0005 is born after the death of their parent I0003"],
    [["create_family", { father: "I0005", children: ["I0006"], events: ["E0004"] }], "marriage of I0005 is before"],
    [add("Burial", "1920")],
    [add("Baptism", "about 1848")],
    [add("Residence", "from 1900 to 1930")],
  ] as any) {
    const text = await ok(tool, args);
    expect(text.includes("Check the dates"), text).toBe(Boolean(problem));
    expect(text).toMatch(problem ?? "Saved");
    await ok("undo");
  }
});

test("a link takes citations, attributes, notes and privacy, and keeps them when it is moved", async () => {
  const { ok, stored } = await connect();
  const details = { citations: ["C0001"], notes: ["N0001"], private: true };
  const kept = { citation_list: ["entry"], note_list: ["story"], private: true };
  await ok("update_person", { handle: "I0006", add_events: [{ event: "E0006", attributes: ["Age: 34"], ...details }] });
  await ok("update_person", { handle: "I0006", add_events: [{ event: "E0006", attributes: ["Agency: Guild"] }] });
  await ok("update_person", { handle: "I0006", remove_events: ["E0006"] });
  await ok("update_person", { handle: "I0004", add_events: ["E0006"] });
  expect(stored("I0004").event_ref_list).toMatchObject([
    { ...kept, attribute_list: [{ value: "34" }, { value: "Guild" }] },
  ]);

  await ok("update_family", { handle: "F0002", remove_children: ["I0005"] });
  expect(await ok("update_family", { handle: "F0001", add_children: ["I0005"] })).toMatch(/added I0005.*cites C0001/);
  await ok("update_person", {
    handle: "I0001",
    associations: [{ person: "I0006", ...details }],
    media: [{ media: "O0001", ...details }],
  });
  expect(stored("I0001")).toMatchObject({ person_ref_list: [kept], media_list: [kept] });
});

test("a single word is sent to the search index without quotes or punctuation", async () => {
  const { api, ok } = await connect();
  await ok("search", { query: "born: Ha* O'Neill NOT" });
  expect(api.requests.at(-1).query.query).toBe(`born Ha* "O'Neill" "NOT"`);
});

test("a login that is refused for another reason than the password gives that reason", async () => {
  const { api, refused } = await connect();
  api.intercept = () => ({ status: 403, body: { error: { code: 403, message: "Local authentication is disabled" } } });
  expect(await refused("get_tree_stats")).toBe("Gramps Web refused the login: Local authentication is disabled");
});
