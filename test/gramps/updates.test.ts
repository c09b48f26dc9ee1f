import { isDeepStrictEqual } from "node:util";
import { describe, expect, test } from "vitest";
import { connect, smallTree } from "./support/tree.ts";

describe("an update", () => {
  test("keeps what is null, clears with an empty value, and says what changed", async () => {
    const { ok, stored } = await connect();
    const edith = stored("I0003");
    const text = await ok("update_person", { handle: "edith", name: null, notes: null, urls: [], private: false });
    expect(stored("I0003")).toEqual({ ...edith, urls: [], private: false });
    expect(text).toBe(
      [
        "Saved as change 1, which undo can reverse:",
        "- Updated person I0003 Edith Hale de Núñez (1850–1920)",
        "  - URLs: removed https://example.org/edith",
        "  - Private: yes → (none)",
      ].join("\n"),
    );
    await ok("update_event", { handle: "E0002", date: "", place: "" });
    expect(stored("E0002")).toMatchObject({ place: "", date: { modifier: 0, sortval: 0, text: "" } });
  });

  test("that changes nothing writes nothing", async () => {
    const { ok, writes } = await connect();
    const same = { handle: "E0002", type: "birth", date: "15 March 1850", place: "P0003", add_citations: ["C0001"] };
    expect(await ok("update_event", same)).toMatch(/Nothing changed/);
    expect(await ok("update_person", { handle: "I0003", name: "Edith Hale de Núñez" })).toMatch(/Nothing changed/);
    expect(writes()).toEqual([]);
  });

  test("adds to a list, changes an item and removes one, without the rest being sent", async () => {
    const { ok, refused, stored } = await connect();
    const text = await ok("update_family", {
      handle: "F0002",
      add_children: [{ person: "I0005", mother_relation: "foster" }, "I0006"],
    });
    expect(text).toMatch(
      /Children: changed I0005.*Stepchild; cites C0001\) → I0005.*to father: Stepchild; to mother: Foster; cites C0001.*\n.*added I0006/,
    );
    await ok("update_person", {
      handle: "I0003",
      remove_attributes: ["occupation: weaver"],
      add_notes: [{ text: "New" }],
    });
    expect(stored("I0003")).toMatchObject({ attribute_list: [], note_list: ["story", stored("N0002").handle] });
    expect(await refused("update_person", { handle: "I0003", remove_events: ["E0006"] })).toMatch(
      /not in the list, which has: E0002/,
    );
  });

  test("can repair a record that is damaged already", async () => {
    const tree: any = smallTree();
    tree.people[5].note_list = ["gone"];
    tree.people[0].family_list = [];
    tree.events[5].place = "Somewhere";
    const { api, ok } = await connect({ tree });
    await ok("update_person", { handle: "I0006", gender: "male" });
    await ok("update_person", { handle: "I0006", remove_notes: ["gone"] });
    await ok("update_family", { handle: "F0001", father: "" });
    await ok("update_event", { handle: "E0006", place: "P0001" });
    expect(api.db.damage()).toEqual([]);
  });

  test("does not overwrite a field that has changed since the model read it", async () => {
    const { ok, other, refused, stored } = await connect();
    await ok("get_event", { handle: "E0006" });
    await other("PUT", "/events/fair", { ...(await other("GET", "/events/fair")).body, description: "Theirs" });
    expect(await refused("update_event", { handle: "E0006", description: "Ours" })).toMatch(
      /someone else.*now: Theirs/,
    );
    await ok("get_event", { handle: "E0006" });
    await ok("update_event", { handle: "E0006", description: "Ours" });
    expect(stored("E0006").description).toBe("Ours");
  });

  test("still knows of such a change after writes of its own, and a delete heeds it too", async () => {
    const { ok, other, refused } = await connect();
    const handle = "E0006";
    await ok("get_event", { handle });
    const theirs = { description: "Theirs", note_list: ["story"] };
    await other("PUT", "/events/fair", { ...(await other("GET", "/events/fair")).body, ...theirs });
    await ok("update_event", { handle, date: "1881", add_notes: [{ text: "Ours" }], add_tags: ["ToDo"] });
    await ok("update_event", { handle, date: "1882", tags: [] });
    expect(await refused("update_event", { handle, description: "Ours" })).toMatch(/now: Theirs/);
    expect(await refused("update_event", { handle, notes: [] })).toMatch(/someone else.*N0001/);
    expect(await refused("delete_event", { handle, force: true })).toMatch(/someone else/);
    await ok("get_event", { handle });
    await ok("update_event", { handle, description: "Ours" });
    await ok("delete_event", { handle });
  });

  test.each([
    ["description", "First", "Second"],
    ["type", "Census", "Will"],
    ["date", "1881", "1882"],
    ["attributes", ["Age: 3"], []],
  ])(
    "does not overwrite the %s that someone else has changed since the model wrote it",
    async (field, first, second) => {
      const { ok, other, refused } = await connect();
      const handle = "E0006";
      for (const value of [first, second, first]) await ok("update_event", { handle, [field]: value });
      await other("PUT", "/events/fair", { handle: "fair", description: "Theirs" });
      expect(await refused("update_event", { handle, [field]: second })).toMatch(/someone else/);
    },
  );

  test("does not delete a record that the model made and someone else has added to", async () => {
    const { ok, other, refused, stored } = await connect();
    await ok("create_source", { gramps_id: "X", title: "Ours" });
    const path = `/sources/${stored("X").handle}`;
    await other("PUT", path, { ...(await other("GET", path)).body, author: "Theirs" });
    expect(await refused("delete_source", { handle: "X" })).toMatch(/now: Theirs/);
  });

  test("says so if it cuts much from a note", async () => {
    const { ok } = await connect();
    await ok("create_note", { gramps_id: "X", text: "word ".repeat(400) });
    expect(await ok("update_note", { handle: "X", text: "word ".repeat(390) })).not.toMatch(/shorter/);
    expect(await ok("update_note", { handle: "X", text: "word ".repeat(90) })).toMatch(/1500 characters shorter/);
  });

  test.each([
    ["get_person", { handle: "I0003" }],
    ["get_person_timeline", { handle: "I0003" }],
    ["list_objects", { kind: "event" }],
  ])("does not overwrite a date that has changed since %s showed it", async (tool, args) => {
    const { ok, other, refused } = await connect();
    await ok(tool, args);
    const theirs = { date: { dateval: [0, 0, 1921, false] } };
    await other("PUT", "/events/edith-death", { ...(await other("GET", "/events/edith-death")).body, ...theirs });
    expect(await refused("update_event", { handle: "E0003", date: "1922" })).toMatch(/now: 1921/);
    await ok(tool, args);
    await ok("update_event", { handle: "E0003", date: "1922" });
  });

  test("does not take the start of a note, as a list shows it, for a reading of its text", async () => {
    const { ok, other, refused } = await connect();
    await ok("get_person_extended", { handle: "I0003" });
    await other("PUT", "/notes/story", { ...(await other("GET", "/notes/story")).body, text: { string: "Theirs" } });
    await ok("list_objects", { kind: "note" });
    expect(await refused("update_note", { handle: "N0001", text: "Ours" })).toMatch(/now: Theirs/);
  });

  test("that met another's edit is refused again until the record has been read", async () => {
    const { api, call, ok, other, refused } = await connect();
    await ok("get_event", { handle: "E0006" });
    api.intercept = async ({ path }) => {
      if (path !== "/transactions/") return;
      await other("PUT", "/events/fair", { ...(await other("GET", "/events/fair")).body, description: "Theirs" });
    };
    expect((await call("update_event", { handle: "E0006", description: "Ours" })).text).toMatch(/someone else/);
    api.intercept = () => undefined;
    expect(await refused("update_event", { handle: "E0006", description: "Ours" })).toMatch(/now: Theirs/);
  });

  test("keeps an unknown list whose key a query cannot name", async () => {
    const tree: any = smallTree();
    tree.events[5]["org.example.marks"] = ["x"];
    const { ok, stored } = await connect({ tree });
    await ok("update_event", { handle: "E0006", description: "Ours" });
    expect(stored("E0006")["org.example.marks"]).toEqual(["x"]);
  });

  test("does not overwrite an edit that falls between its two reads of the record", async () => {
    const { api, call, other, stored } = await connect();
    api.intercept = async ({ body }) => {
      if (body?.where?.[0].column !== "handle") return;
      await other("PUT", "/people/lone", { handle: "lone", primary_name: { first_name: "Theirs" } });
    };
    expect((await call("update_person", { handle: "I0006", name: "Ours Wolf" })).text).toMatch(/someone else/);
    expect(stored("I0006").primary_name.first_name).toBe("Theirs");
  });

  test("works with a Gramps that compares dates in full", async () => {
    const { api, ok, stored } = await connect();
    api.differs = (old, now) => !isDeepStrictEqual(old, now);
    await ok("update_event", { handle: "E0002", description: "At home" });
    expect(stored("E0002").description).toBe("At home");
  });
});

const name = { first_name: "Eva", surname: "Roth" };

describe.each([
  ["person", "I0006", "associations", "person_ref_list", "Godfather: I0001", "Employer: I0001"],
  ["person", "I0006", "alternate_names", "alternate_names", "Married Name: Eva Roth", "Birth Name: Eva Roth"],
  ["person", "I0006", "alternate_names", "alternate_names", { ...name, date: "1850" }, { ...name, date: "1870" }],
  ["person", "I0006", "addresses", "address_list", { city: "Hull", date: "1850" }, { city: "Hull", date: "1870" }],
  [
    "person",
    "I0006",
    "media",
    "media_list",
    { media: "O0001", region: [0, 0, 9, 9] },
    { media: "O0001", region: [9, 9, 20, 20] },
  ],
  [
    "place",
    "P0005",
    "enclosed_by",
    "placeref_list",
    { place: "P0001", date: "to 1776" },
    { place: "P0001", date: "from 1812" },
  ],
  [
    "place",
    "P0005",
    "alternate_names",
    "alt_names",
    { value: "Main", language: "de" },
    { value: "Main", language: "nl" },
  ],
  [
    "source",
    "S0001",
    "repositories",
    "reporef_list",
    { repository: "R0001", call_number: "A" },
    { repository: "R0001", call_number: "B" },
  ],
])("%s %s has %s that differ only in a detail (%s, %j)", (kind, handle, list, key, first: any, second: any) => {
  test("which are added, reordered and corrected without one overwriting the other", async () => {
    const { ok, refused, stored } = await connect();
    const update = `update_${kind}`;
    await ok(update, { handle, [list]: [first] });
    const [one] = stored(handle)[key];
    expect(await ok(update, { handle, [`add_${list}`]: [second] })).toMatch(/: added /);
    const both = stored(handle)[key];
    expect(both).toEqual([one, expect.not.objectContaining(one)]);

    expect(await ok(update, { handle, [`add_${list}`]: [second, first] })).toMatch(/Nothing changed/);
    await ok(update, { handle, [list]: [second, first] });
    expect(stored(handle)[key]).toEqual(both.toReversed());
    expect(await ok(update, { handle, [list]: [first] })).toMatch(/: removed /);
    expect(await refused(update, { handle, [list]: [first, first] })).toMatch(/listed twice/);
    await ok(update, { handle, [list]: [second, first] });
    expect(stored(handle)[key]).toEqual(both.toReversed());
  });
});

test("an item keeps its citations when the whole list corrects it, or it is added from another source", async () => {
  const { ok, stored } = await connect();
  await ok("create_citation", { gramps_id: "X", source: "S0001" });
  await ok("update_person", {
    handle: "I0003",
    alternate_names: [{ ...name, citations: ["C0001"] }],
    add_attributes: [{ type: "Occupation", value: "Weaver", citations: ["X"] }],
  });
  await ok("update_person", { handle: "I0003", alternate_names: ["Married Name: Eva Roth"] });
  expect(stored("I0003")).toMatchObject({
    alternate_names: [{ type: { value: 3 }, citation_list: ["entry"] }],
    attribute_list: [{ citation_list: ["entry", stored("X").handle] }],
  });
});

test("removing an item leaves those that are spelt nearly alike, or differ in a detail", async () => {
  const { ok, refused, stored } = await connect();
  const handle = "I0006";
  await ok("update_person", {
    handle,
    alternate_names: ["Eva Müller", "Eva Muller"],
    associations: ["Godfather: I0001", "Employer: I0001"],
  });
  expect(await refused("update_person", { handle, remove_alternate_names: ["eva muller"] })).toMatch(/Müller.*Muller/);
  await ok("update_person", {
    handle,
    remove_alternate_names: ["Eva Muller"],
    remove_associations: ["Employer: I0001"],
  });
  expect(stored(handle)).toMatchObject({
    alternate_names: [{ surname_list: [{ surname: "Müller" }] }],
    person_ref_list: [{ rel: "Godfather" }],
  });
});
