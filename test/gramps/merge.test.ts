import { describe, expect, test } from "vitest";
import { connect, person, smallTree } from "./support/tree.ts";

/** The small tree, with a second Edith (I0007), who has her own birth, and her own family with John. */
function treeWithTwin() {
  const tree: any = smallTree();
  tree.citations.push({ handle: "census", gramps_id: "C0002", source_handle: "register", page: "folio 13" });
  tree.events.push({
    handle: "twin-birth",
    gramps_id: "E0007",
    type: "Birth",
    date: { dateval: [0, 0, 1851, false] },
    place: "york",
    description: "From the census",
    citation_list: ["census"],
  });
  tree.people.push(
    person("I0007", "Edie", "Hale", 0, {
      event_ref_list: [
        { ref: "twin-birth" },
        {
          ref: "edith-death",
          attribute_list: [{ type: "Age", value: "69" }],
          citation_list: ["census"],
          private: true,
        },
      ],
      birth_ref_index: 0,
      death_ref_index: 1,
      attribute_list: [{ type: "Occupation", value: "Weaver", citation_list: ["census"], private: true }],
      family_list: ["second"],
    }),
  );
  tree.families.push({
    handle: "second",
    gramps_id: "F0003",
    type: "Unmarried",
    father_handle: "john",
    mother_handle: "edie",
    child_ref_list: [{ ref: "lone", citation_list: ["census"] }],
  });
  tree.people[3].family_list.push("second");
  tree.people[5].parent_family_list = ["second"];
  const link = { name: "link", value: "gramps://Person/handle/edie", ranges: [[0, 4]] };
  tree.notes.push({ handle: "aside", gramps_id: "N0002", text: { string: "Edie wove.", tags: [link] } });
  return tree;
}

const twins = { kind: "person", keep: "I0003", duplicate: "I0007" };

describe("merge", () => {
  test("only shows what it would do, unless it is told to save", async () => {
    const { ok, writes } = await connect({ tree: treeWithTwin() });
    const preview = await ok("merge", twins);
    expect(preview).toMatch(/^Nothing was saved[^]*Delete person I0007[^]*Alternate names: added Edie Hale/);
    expect(preview).toMatch(/Delete family F0003[^]*Children: added I0006[^]*as they differ:\n {2}- Type: Unmarried/);
    expect(preview).toMatch(/several births[^]*E0002[^]*E0007/);
    expect(writes()).toEqual([]);
  });

  test("keeps all that two people have, and merges their families with one partner", async () => {
    const { ok, stored, writes } = await connect({ tree: treeWithTwin() });
    await ok("merge", { ...twins, preview: false });
    const edith = stored("I0003");
    expect(writes()).toHaveLength(1);
    expect([stored("I0007"), stored("F0003")]).toEqual([undefined, undefined]);
    expect(edith.alternate_names).toMatchObject([{ first_name: "Edie" }]);
    expect(edith.event_ref_list).toMatchObject([
      { ref: "edith-birth" },
      { ref: "edith-death", attribute_list: [{ value: "69" }], citation_list: ["census"], private: true },
      { ref: "twin-birth" },
    ]);
    expect(edith.attribute_list).toMatchObject([
      { value: "Weaver", citation_list: ["entry", "census"] },
      { type: { string: "Merged Gramps ID" }, value: "I0007" },
    ]);
    expect(stored("F0002").child_ref_list).toMatchObject([{ ref: "tom" }, { ref: "lone", citation_list: ["census"] }]);
    expect(stored(stored("F0002").note_list[0]).text.string).toMatch(/F0003[^]*Type: Unmarried/);
    expect(stored("N0002").text.tags[0].value).toBe("gramps://Person/handle/edith");
  });

  test("fills the gaps of the kept record, and notes the values that differ", async () => {
    const { ok, stored } = await connect({ tree: treeWithTwin() });
    await ok("merge", { ...twins, preview: false });
    await ok("merge", { kind: "event", keep: "E0002", duplicate: "E0007", preview: false });
    const birth = stored("E0002");
    expect(birth).toMatchObject({ description: "From the census", place: "leeds", citation_list: ["entry", "census"] });
    expect(stored(birth.note_list[0]).text.string).toMatch(/Date: 1851\n/);
    expect(stored(birth.note_list[0]).text.string).toMatch(/Place: P0004 York$/m);
    expect(stored("I0003").event_ref_list.map(({ ref }) => ref)).toEqual(["edith-birth", "edith-death"]);
  });

  test("does not copy the name of a private place into a note", async () => {
    const { ok, stored } = await connect({ tree: treeWithTwin() });
    await ok("update_place", { handle: "P0004", private: true });
    await ok("merge", { kind: "event", keep: "E0002", duplicate: "E0007", preview: false });
    expect(stored(stored("E0002").note_list[0]).text.string).toMatch(/Place: P0004$/m);
  });

  test("joins two notes, whose links stay on their words", async () => {
    const { ok, stored } = await connect({ tree: treeWithTwin() });
    await ok("merge", { kind: "note", keep: "N0001", duplicate: "N0002", preview: false });
    const { string, tags } = stored("N0001").text;
    expect(tags.map(({ ranges: [range] }) => string.slice(...range))).toEqual(["Edith", "Edie"]);
  });

  test.each([
    ["person", "I0003", "I0007"],
    ["person", "I0007", "I0003"],
    ["person", "I0005", "I0006"],
    ["event", "E0007", "E0002"],
    ["place", "P0003", "P0004"],
    ["place", "P0002", "P0005"],
    ["citation", "C0002", "C0001"],
    ["note", "N0002", "N0001"],
  ])("of the %s %s and %s is undone in one step", async (kind, keep, duplicate) => {
    const { ok, snapshot, stored } = await connect({ tree: treeWithTwin() });
    const before = snapshot();
    await ok("merge", { kind, keep, duplicate, preview: false });
    expect(stored(duplicate)).toBeUndefined();
    await ok("undo");
    expect(snapshot()).toEqual(before);
  });

  test.each([
    ["person", "I0003", "edith", /the same person/],
    ["person", "I0003", "I0004", /they are partners/],
    ["person", "I0001", "I0003", /parent and child/],
    ["person", "I0005", "I0001", /their own ancestor/],
    ["person", "I0006", "I0005", /home person/],
    ["family", "F0001", "F0002", /different parents/],
    ["event", "E0002", "E0003", /different types/],
    ["place", "P0003", "P0001", /inside itself/],
    ["media", "O0001", "O0002", /different files/],
  ])("of the %s %s and %s is refused, in a preview too", async (kind, keep, duplicate, message) => {
    const { refused } = await connect();
    for (const preview of [true, false])
      expect(await refused("merge", { kind, keep, duplicate, preview })).toMatch(message);
  });

  test("of two children with different relations to one family is refused", async () => {
    const { ok, refused } = await connect();
    await ok("update_family", { handle: "F0002", add_children: ["I0006"] });
    expect(await refused("merge", { kind: "person", keep: "I0005", duplicate: "I0006" })).toMatch(
      /different relations/,
    );
  });
});
