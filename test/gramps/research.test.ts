import { describe, expect, test } from "vitest";
import { soundexOf, soundsAlike, wordsOf } from "../../src/gramps/research/spelling.ts";
import { connect, person, smallTree } from "./support/tree.ts";

const idsIn = (answer) => [...answer.matchAll(/^- (I\d+)/gm)].map(([, id]) => id).join(" ");
const pairsIn = (answer) =>
  [...answer.matchAll(/^- (\w+) .* \| (\w+)/gm)].map(([, ...ids]) => ids.toSorted().join("+"));

/** Adds a person, with a birth if `born` is a `[day, month, year]`. */
function add(tree, id, given, surname, born?, more = {}) {
  if (born)
    tree.events.push({ handle: `b${id}`, gramps_id: `B${id}`, type: "Birth", date: { dateval: [...born, false] } });
  const birth = born && { event_ref_list: [{ ref: `b${id}` }], birth_ref_index: 0 };
  tree.people.push({ ...person(id, given, surname, 2, { ...birth, ...more }), handle: id });
}

test.each([
  ["Robert", "r163"],
  ["Rupert", "r163"],
  ["Ashcraft", "a261"],
  ["Tymczak", "t522"],
  ["Pfister", "p236"],
  ["Catherine", "k365"],
  ["Katharine", "k365"],
  ["Müßig", "m220"],
  ["Шестаков", "шестаков"],
])("%s sounds as %s", (name, code) => {
  expect(soundexOf(wordsOf(name)[0])).toBe(code);
});

test.each([
  ["garner", "gardner", true],
  ["gardner", "gardiner", true],
  ["thomson", "thompson", true],
  ["henry", "hendry", true],
  ["schulz", "schultz", true],
  ["linsay", "lindsay", true],
  ["garner", "garver", false],
  ["mary", "mark", false],
])("that %s sounds like %s is %s", (one, other, expected) => {
  expect([soundsAlike(one, other), soundsAlike(other, one)]).toEqual([expected, expected]);
});

test("a name with an unheard consonant is found by sound, and as a duplicate", async () => {
  const tree: any = smallTree();
  add(tree, "I7", "Lewis", "Garner", [21, 6, 1855]);
  add(tree, "I8", "Lewis", "Gardner", [21, 6, 1855]);
  const { ok } = await connect({ tree });
  expect(idsIn(await ok("find_people", { name: "Garner", sounds_like: true }))).toBe("I7 I8");
  expect(idsIn(await ok("find_people", { name: "Gardner", sounds_like: true }))).toBe("I8 I7");
  expect(pairsIn(await ok("find_duplicates"))).toEqual(["I7+I8"]);
});

describe("find_people", () => {
  test("gives the same answer for a name whether or not it has read the whole tree", async () => {
    const tree: any = smallTree();
    for (let index = 0; index < 100; index++) add(tree, `X${index}`, "Ann", "Roe");
    const { ok } = await connect({ tree, form: ".gramps", privacy: "strict" });
    const queries = [
      { name: "Ward" },
      { name: "Hale" },
      { name: "Ward", alive_in: 1880 },
      { name: "T", place: "Leeds" },
    ];
    const answers = () => Promise.all(queries.map((query) => ok("find_people", query)));
    const first = await answers();
    expect(first.map(idsIn)).toEqual(["I0004 I0005", "I0001", "I0004 I0005", "I0005"]);
    await ok("find_people");
    expect(await answers()).toEqual(first);
  });

  test.each([
    [{ name: "hale" }, "I0001 I0003"],
    [{ name: "Nunez, Edie" }, "I0003"],
    [{ name: "ONeill" }, "I0002"],
    [{ name: "J. War*" }, "I0004"],
    [{ name: "Hail" }, ""],
    [{ name: "Edyth Hail", sounds_like: true }, "I0003"],
    [{ place: "Leeds" }, "I0003 I0005"],
    [{ place: "Yorkshire", years: "1875" }, "I0003 I0004"],
    [{ place: "York, Maine" }, ""],
    [{ place: "P0003", event: "death" }, ""],
    [{ event: "Birth", years: "1800-1860" }, "I0001 I0003"],
    [{ event: "Birth", years: "1870s" }, "I0005"],
    [{ alive_in: 1860 }, "I0003 I0001 I0002 I0004"],
    [{ alive_in: 1930, name: "Hale" }, ""],
    [{ unsourced: true }, "I0001 I0002 I0004 I0005 I0006"],
    [{ unsourced: true, event: "Birth" }, "I0001 I0005"],
    [{ page: 2, pagesize: 4 }, "I0005 I0006"],
  ])("%j finds %j", async (query, ids) => {
    const { ok } = await connect();
    expect(idsIn(await ok("find_people", query))).toBe(ids);
  });

  test("says which event, name and places matched, and who was only perhaps alive", async () => {
    const { ok } = await connect();
    await ok("update_person", { handle: "I0003", add_alternate_names: ["Married Name: Edith Ward"] });
    const answer = await ok("find_people", { name: "Ward", place: "York", alive_in: 1900 });
    expect(answer).toMatch(/I0003 .* \(also named Edith Ward\): E0003 Death/);
    expect(answer).toMatch("I0004 John Ward (perhaps alive in 1900): E0004 Marriage");
    expect(answer).toMatch("P0004 York, Yorkshire, England; P0006 York, Maine");
  });

  test.each([
    [{ place: "Leads" }, /Did you mean "Leeds"/],
    [{ place: "Leeds, Maine" }, /Try "Leeds" alone/],
    [{ years: "the war" }, /not a date/],
    [{ event: "Borth" }, /Did you mean "Birth"/],
    [{ event: "custom:born" }, /not a known type(?![^]*To add)/],
    [{ name: "?" }, /no letters/],
    [{ sounds_like: true }, /needs a name/],
  ])("refuses %j instead of finding nobody", async (query, message) => {
    expect(await (await connect()).refused("find_people", query)).toMatch(message);
  });
});

describe("find_duplicates", () => {
  test("gives the likeliest people first, with reasons for and against", async () => {
    const tree: any = smallTree();
    add(tree, "I7", "Amos", "Hail", [0, 0, 1820]);
    add(tree, "I8", "Edyth", "Hale", [15, 3, 1850], { family_list: ["again"] });
    tree.events.at(-1).place = "york";
    tree.families.push({ handle: "again", gramps_id: "F9", father_handle: "john", mother_handle: "I8" });
    tree.people[3].family_list.push("again");
    add(tree, "I9", "Lone", "Wolf");
    const { ok } = await connect({ tree });
    const answer = await ok("find_duplicates");
    expect(pairsIn(answer)).toEqual(["I0003+I8", "I0006+I9"]);
    expect(answer).toMatch(
      "Likely: nearly the same name; the same day of birth, 1850-03-15; the same partner, I0004. But different places of birth.",
    );
    expect(pairsIn(await ok("find_duplicates", { handle: "I9" }))).toEqual(["I0006+I9"]);
  });

  test.each([
    ["born far apart", "Amos", "Hale", [0, 0, 1840], {}],
    ["of the other sex", "Amos", "Hale", [0, 0, 1820], { gender: 0 }],
    ["their child", "Amos", "Hale", undefined, { parent_family_list: ["hales"] }],
    ["a later sibling", "Tom", "Ward", [1, 1, 1878], { parent_family_list: ["wards"] }],
    ["a sibling whose name only sounds alike", "Tommy", "Ward", undefined, { parent_family_list: ["wards"] }],
  ])("leaves out a namesake who is %s", async (_, given, surname, born, more) => {
    const tree: any = smallTree();
    add(tree, "I7", given, surname, born, more);
    expect(await (await connect({ tree })).ok("find_duplicates")).toMatch(/^No possible duplicates/);
  });

  test("finds the one pair among hundreds of namesakes", async () => {
    const tree: any = smallTree();
    for (let index = 0; index < 300; index++)
      add(tree, `X${index}`, "John", "Smith", [1, 1, 1500 + ((index * 7) % 300)]);
    add(tree, "Y", "Jon", "Smyth", [1, 1, 1507]);
    expect(pairsIn(await (await connect({ tree })).ok("find_duplicates"))).toEqual(["X1+Y"]);
  });

  test.each([
    ["place", "places", { name: { value: "Leedes" }, placeref_list: [{ ref: "yorkshire" }] }, "P0003+X"],
    ["source", "sources", { title: "Leeds Parish Register." }, "S0001+X"],
    ["citation", "citations", { source_handle: "register", page: "Folio 12" }, "C0001+X"],
    ["family", "families", { father_handle: "amos", mother_handle: "ruth" }, "F0001+X"],
    ["event", "events", { type: "Birth" }, "E0001+X"],
  ])("finds a second %s", async (kind, plural, fields, pair) => {
    const tree: any = smallTree();
    tree[plural].push({ handle: "x", gramps_id: "X", ...fields });
    if (kind === "event") tree.people[0].event_ref_list.push({ ref: "x" });
    expect(pairsIn(await (await connect({ tree })).ok("find_duplicates", { kind }))).toEqual([pair]);
  });
});

describe("check_tree", () => {
  const dated =
    (index, dateval, modifier = 0) =>
    (tree) =>
      (tree.events[index].date = { dateval, modifier });

  test("finds nothing in a sound tree, whatever is hidden", async () => {
    for (const privacy of ["show-all", "strict"])
      expect(await (await connect({ privacy })).ok("check_tree")).toMatch(/^No problems/);
  });

  test.each<[string, string, (tree: any) => unknown]>([
    ["dates", "the death of I0003 is before the birth (E0003, 1840; E0002, 1850-03-15)", dated(2, [0, 0, 1840, false])],
    ["dates", "I0003 is born before their parent I0001 is 10", dated(0, [0, 0, 1849, false])],
    ["dates", "its date does not exist", dated(5, [30, 2, 1880, false])],
    ["dates", "its date ends before it starts", dated(5, [0, 0, 1880, false, 0, 0, 1870, false], 4)],
    ["dates", "its date is damaged", dated(5, [0, 0, 1880, false], 4)],
    ["dates", "its date is in the future", dated(5, [0, 0, 2880, false])],
    ["links", "it refers to the place Hull, which does not exist", (tree) => (tree.events[5].place = "Hull")],
    ["links", "it has no source", (tree) => (tree.citations[0].source_handle = "")],
    ["links", "the handles amos and lone share this ID", (tree) => (tree.people[5].gramps_id = "I0001")],
    ["links", "its child I0005 does not link back", (tree) => (tree.people[4].parent_family_list = [])],
    [
      "links",
      "they are a parent in F0001, which does not list them",
      (tree) => (tree.people[5].family_list = ["hales"]),
    ],
    ["links", "it lists the child I0003 twice", (tree) => tree.families[0].child_ref_list.push({ ref: "edith" })],
    ["links", "one person is both its parents", (tree) => (tree.families[0].mother_handle = "amos")],
    ["links", "they are their own ancestor", (tree) => (tree.people[0].parent_family_list = ["wards"])],
    ["links", "it lies inside itself", (tree) => (tree.places[0].placeref_list = [{ ref: "leeds" }])],
  ])("finds among the %s that %s", async (only, problem, damage) => {
    const tree = smallTree();
    damage(tree);
    const { ok } = await connect({ tree });
    expect(await ok("check_tree", { only })).toMatch(problem);
    expect(await ok("check_tree", { only: only === "dates" ? "links" : "dates" })).not.toMatch(problem);
  });
});

describe("a long answer has pages", () => {
  async function allPages(ok, tool, args) {
    const pages = [await ok(tool, args)];
    while (pages.at(-1).endsWith("has more.")) pages.push(await ok(tool, { ...args, page: pages.length + 1 }));
    return pages;
  }

  test("which list all that uses a record, each once", async () => {
    const tree: any = smallTree();
    for (let index = 0; index < 300; index++)
      tree.citations.push({ handle: `c${index}`, gramps_id: `X${index}`, source_handle: "register" });
    const { ok, refused } = await connect({ tree });
    const ids = (await allPages(ok, "get_source", { handle: "S0001" })).join().match(/X\d+/g);
    expect([ids.length, new Set(ids).size]).toEqual([300, 300]);
    expect(await refused("get_source", { handle: "S0001", page: 4 })).toMatch("This answer has 3.");
  });

  test("which hold all of a long note", async () => {
    const tree: any = smallTree();
    tree.notes[0].text = { string: "𝔊".repeat(30_000) };
    const pages = await allPages((await connect({ tree })).ok, "get_note", { handle: "N0001" });
    expect(pages.join().match(/𝔊/gu)).toHaveLength(30_000);
  });

  test("which hold all descendants", async () => {
    const tree: any = smallTree();
    for (let index = 0; index < 600; index++) {
      add(tree, `X${index}`, "Long".repeat(20), "Ward", undefined, { parent_family_list: ["wards"] });
      tree.families[1].child_ref_list.push({ ref: `X${index}` });
    }
    const pages = await allPages((await connect({ tree })).ok, "get_descendants", { handle: "I0001" });
    expect([pages.length, pages.join().match(/X\d+/g).length]).toEqual([2, 600]);
  });

  test("which list all the records of a change", async () => {
    const { ok } = await connect();
    const people = Array.from({ length: 60 }, (_, index) => ({ name: `P${index} Roe` }));
    await ok("add_record", { source: "S0001", type: "Census", people });
    const page = (records_page) => ok("get_recent_changes", { records_page });
    expect(((await page(1)) + (await page(2))).match(/add person/g)).toHaveLength(60);
  });
});
