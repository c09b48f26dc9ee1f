// The ways in which a plain write to the API loses or damages data. `ok` also checks the whole tree for new damage.
import { expect, test } from "vitest";
import { connect, isWrite, PNG } from "./support/tree.ts";

test("1. an update of one field keeps all the others, privacy and a medium's file among them", async () => {
  const { ok, stored } = await connect();
  const [edith, portrait] = [stored("I0003"), stored("O0001")];
  await ok("update_person", { handle: "I0003", gender: "other" });
  await ok("update_media", { handle: "O0001", description: "Edith" });
  expect(stored("I0003")).toEqual({ ...edith, gender: 3 });
  expect(stored("O0001")).toEqual({ ...portrait, desc: "Edith" });
});

test("2. what is nested survives a new name, a resent list and new note text", async () => {
  const { ok, stored } = await connect();
  const edith = stored("I0003");
  const lists = { events: ["E0002", "E0003"], media: ["O0001"], attributes: ["Occupation: Weaver"] };
  await ok("update_person", { handle: "I0003", name: "Edna Hale", ...lists });
  expect(stored("I0003")).toEqual({ ...edith, primary_name: { ...edith.primary_name, first_name: "Edna" } });

  await ok("update_note", { handle: "N0001", text: "😀 Go and see Edith at the old mill." });
  expect(stored("N0001").text.tags).toMatchObject([{ value: "gramps://Person/handle/edith", ranges: [[13, 18]] }]);
  expect(await ok("update_note", { handle: "N0001", text: "Nobody." })).toMatch(/Links or styles dropped.*: 1/);
});

test("3. no argument can make a write land on another object", async () => {
  const { ok, refused, snapshot, stored } = await connect({ profile: "compact" });
  expect(await refused("update_object", { kind: "person", handle: "I0006", fields: { handle: "tom" } })).toMatch(
    /no field "handle"/,
  );
  const before = snapshot();
  await ok("update_object", { kind: "person", handle: "I0006", fields: { gender: "male" } });
  expect(snapshot()).toEqual({ ...before, "Person lone": stored("lone") });
});

test.each([
  ["a description", (event) => (event.description = "theirs"), null],
  ["a day, which Gramps' own comparison overlooks", (event) => (event.date.dateval[0] = 16), null],
  ["the text of a date, likewise", (event) => (event.date.text = "in spring"), { modifier: 6, text: "in winter" }],
])("4. an edit of %s between our read and our write is detected", async (_, edit, date) => {
  const { api, call, other, stored } = await connect();
  const { body: event } = await other("GET", "/events/edith-birth");
  if (date) await other("PUT", "/events/edith-birth", Object.assign(event, { date }));
  let theirs;
  api.intercept = async (request) => {
    if (request.path !== "/transactions/" || theirs) return;
    edit(event);
    await other("PUT", "/events/edith-birth", event);
    theirs = stored("E0002");
  };
  const result = await call("update_event", { handle: "E0002", private: true });
  expect(result).toMatchObject({
    isError: true,
    text: expect.stringMatching(/someone else has changed the event E0002/),
  });
  expect(stored("E0002")).toEqual(theirs);
});

test("5. a reference has to lead somewhere, and is stored as a handle", async () => {
  const { ok, refused, stored } = await connect();
  expect(await refused("create_event", { type: "Birth", place: "Leeds" })).toMatch(/Did you mean P0003 Leeds/);
  expect(await refused("create_citation", { page: "1" })).toMatch(/source: missing/);
  expect(await refused("update_citation", { handle: "C0001", source: "" })).toMatch(/source: It cannot be empty/);
  expect(await refused("update_person", { handle: "I0006", add_notes: ["N0404"] })).toMatch(/no note/);
  expect(await refused("update_person", { handle: "I0006", add_events: ["P0003"] })).toMatch(/belong to places/);
  expect(await refused("create_family", { father: "nobody" })).toMatch(/father: There is no person/);
  await ok("update_event", { handle: "E0006", place: "P0003", tags: ["todo"] });
  expect(stored("E0006")).toMatchObject({ place: "leeds", tag_list: ["todo"] });
});

test("6. an unknown argument is refused, at any depth", async () => {
  const { refused } = await connect();
  expect(await refused("create_family", { father: "I0006", child_handles: ["I0005"] })).toMatch(/child_handles/);
  expect(await refused("update_person", { handle: "I0006", nickname: "Wolfie" })).toMatch(/nickname/);
  expect(await refused("create_person", { name: { first_name: "A", middle: "B" } })).toMatch(/middle/);
});

test("7. a person's birth and death follow their events", async () => {
  const { ok, stored } = await connect();
  const vitals = (id) => [stored(id).birth_ref_index, stored(id).death_ref_index];
  await ok("create_person", { gramps_id: "X", name: "A B", events: ["Witness: E0001", "E0003", "E0005"] });
  expect(vitals("X")).toEqual([2, 1]);
  await ok("update_person", { handle: "X", remove_events: ["E0001"] });
  expect(vitals("X")).toEqual([1, 0]);
  await ok("update_event", { handle: "E0003", type: "Burial" });
  expect([vitals("X"), vitals("I0003")]).toEqual([
    [1, -1],
    [0, -1],
  ]);
  await ok("delete_event", { handle: "E0003", force: true });
  expect(vitals("X")).toEqual([0, -1]);
});

test("8. families and their members stay in step", async () => {
  const { ok, refused, stored } = await connect();
  await ok("update_family", { handle: "F0002", father: "I0006", mother: "", children: ["I0004"] });
  expect(stored("I0006").family_list).toEqual(["wards"]);
  expect(stored("I0004")).toMatchObject({ family_list: [], parent_family_list: ["wards"] });
  await ok("update_family", { handle: "F0001", father: "I0002", mother: "I0001" });
  expect(stored("I0001").family_list).toEqual(["hales"]);
  await ok("create_family", { mother: "I0003", children: ["I0005"] });
  expect(await refused("update_person", { handle: "I0006", families: [] })).toMatch(/families/);
});

test.each([
  ["create_family", { father: "I0006", children: ["I0005", "tom"] }, /listed twice/],
  ["create_family", { father: "I0006", mother: "I0006" }, /both parents/],
  ["create_family", { father: "I0006", children: ["I0006"] }, /own ancestor/],
  ["update_family", { handle: "F0002", add_children: ["I0001"] }, /I0001 Amos.*own ancestor/],
  ["create_family", { father: "I0003", mother: "I0004" }, /has a family already: F0002/],
  ["update_place", { handle: "P0001", enclosed_by: ["P0003"] }, /inside itself/],
  ["update_place", { handle: "P0001", enclosed_by: ["P0001"] }, /inside itself/],
  ["update_place", { handle: "P0001", latitude: 91 }, /from -90 to 90/],
  ["create_tag", { name: "todo" }, /tag "ToDo" already/],
  ["create_family", {}, /needs a father/],
  ["create_person", { name: {} }, /cannot be empty/],
  ["create_note", { text: " " }, /cannot be empty/],
  ["create_source", {}, /title: missing/],
])("9. %s refuses %j", async (tool, args, message) => {
  expect(await (await connect()).refused(tool, args)).toMatch(message);
});

test("10. an impossible date is kept as text, an ambiguous one refused, and a range has both ends", async () => {
  const { ok, refused, stored } = await connect();
  expect(await ok("update_event", { handle: "E0006", date: "31 Feb 1850" })).toMatch(/kept as text/);
  expect(stored("E0006").date).toMatchObject({ modifier: 6, text: "31 Feb 1850", dateval: [0, 0, 0, false] });
  expect(await refused("update_event", { handle: "E0006", date: "3/4/1850" })).toMatch(/ambiguous/);
  await ok("update_event", { handle: "E0006", date: "1850-1860" });
  expect(stored("E0006").date).toMatchObject({ modifier: 4, dateval: [0, 0, 1850, false, 0, 0, 1860, false] });
});

test("11. a date is sent with its sort value, and never with the derived year", async () => {
  const { ok, writes } = await connect();
  await ok("update_event", { handle: "E0002", date: "1 Jan 1900" });
  await ok("update_person", { handle: "I0003", gender: "unknown" });
  expect(writes()[0].body[0].new.date.sortval).toBe(2_415_021);
  expect(JSON.stringify(writes().map(({ body }) => body))).not.toContain('"year"');
});

test("12. a type is matched whatever its case, and a new one has to be asked for", async () => {
  const { api, ok, refused, stored } = await connect();
  await ok("update_event", { handle: "E0006", type: "death" });
  expect(stored("E0006").type).toEqual({ _class: "EventType", value: 13, string: "" });
  expect(await refused("create_event", { type: "Brith" })).toMatch(/Did you mean "Birth"/);
  expect(await refused("update_person", { handle: "I0006", add_events: ["Bystander: E0006"] })).toMatch(
    /not a known type/,
  );
  await ok("update_event", { handle: "E0006", type: "FAIR" });
  await ok("create_event", { type: "custom:Duel" });
  expect([...api.db.customTypes.EventType]).toEqual(["Fair", "Duel"]);
});

test("13. no misleading default is left to the server", async () => {
  const { ok, refused, stored } = await connect();
  expect(await refused("create_event", { date: "1850" })).toMatch(/type: missing/);
  await ok("create_repository", { gramps_id: "R", name: "Attic" });
  expect(stored("R").type.value).toBe(-1);
  await ok("create_person", { gramps_id: "X", name: { surname: "García", other_surnames: ["López"] } });
  expect(stored("X").primary_name.surname_list.map(({ primary }) => primary)).toEqual([true, false]);
  await ok("update_family", { handle: "F0001", add_events: ["E0006"] });
  expect(stored("F0001").event_ref_list[0].role.value).toBe(8);
});

test("14. no two objects get one ID, and an ID that two have names neither", async () => {
  const { ok, other, refused, stored } = await connect();
  expect(await refused("update_person", { handle: "I0006", gramps_id: "I0001" })).toMatch(/taken by I0001 Amos/);
  expect(await refused("create_person", { name: "A B", gramps_id: "I0001" })).toMatch(/taken/);

  const [, change] = /change (\d+)/.exec(await ok("delete_person", { handle: "I0006" }));
  await ok("create_person", { name: "A B", gramps_id: "I0006" });
  expect(await ok("undo", { change: Number(change) })).toMatch(/has a new ID/);
  expect(stored("lone").gramps_id).toBe("I0007");

  await other("PUT", "/people/lone", { handle: "lone", gramps_id: "I0001" });
  expect(await refused("delete_person", { handle: "I0001", force: true })).toMatch(
    /2 people share the ID I0001.*amos, lone/,
  );
});

test("15. writes go one at a time, and none is lost", async () => {
  const { api, ok, stored } = await connect();
  let [open, most] = [0, 0];
  api.intercept = async (request, serve) => {
    if (!isWrite(request)) return undefined;
    most = Math.max(most, ++open);
    return serve().finally(() => open--);
  };
  const values = Array.from({ length: 8 }, (_, index) => `Occupation: ${index}`);
  await Promise.all(
    values.flatMap((value) => [
      ok("update_person", { handle: "I0006", add_attributes: [value] }),
      ok("create_note", { text: value }),
    ]),
  );
  expect([most, stored("I0006").attribute_list.length]).toEqual([1, 8]);
});

test.each([
  ["source", "S0001", /delete 1 source, 1 citation, and update 1 person, 1 family, 1 event/],
  ["place", "P0002", /Update place P0003[^]*Enclosed by: removed P0002/],
  ["place", "P0003", /Update event E0002[^]*Place: P0003.* → \(none\)/],
  ["person", "I0003", /update 1 person, 2 families, 1 note/],
  ["person", "I0005", /home person/],
  ["family", "F0001", /update 3 people/],
  ["event", "E0002", /Update person I0003/],
  ["citation", "C0001", /Update family F0002/],
  ["repository", "R0001", /Update source S0001/],
  ["media", "O0001", /Media: removed O0001/],
  ["note", "N0001", /Notes: removed N0001/],
  ["tag", "ToDo", /Tags: removed ToDo/],
])(
  "16. deleting the %s %s, which is in use, says what it affects, needs force, and can be undone",
  async (kind, handle, effects) => {
    const { ok, refused, snapshot } = await connect();
    const before = snapshot();
    expect(await refused(`delete_${kind}`, { handle })).toMatch(effects);
    expect(await ok(`delete_${kind}`, { handle, force: true })).toContain(`Deleted ${kind} ${handle}`);
    await refused(`get_${kind}`, { handle });
    await ok("undo");
    expect(snapshot()).toEqual(before);
  },
);

test("16. deleting people names the events left over, and takes a family left empty with it", async () => {
  const { ok, stored } = await connect();
  expect(await ok("delete_person", { handle: "I0003", force: true })).toMatch(/belong to nobody[^]*E0002[^]*E0003/);
  await ok("delete_person", { handle: "I0001", force: true });
  expect(await ok("delete_person", { handle: "I0002", force: true })).toMatch(/Deleted family F0001/);
  expect([stored("F0001"), stored("N0001").text.tags]).toEqual([undefined, []]);
});

test("17. an upload sends the bytes, then the description, and only once", async () => {
  const { api, ok, refused, stored, writes } = await connect();
  const data = PNG.toString("base64");
  await ok("create_media", { data, gramps_id: "NEW", description: "A scan", date: "1900" });
  expect(writes()[0]).toMatchObject({ path: "/media/", bytes: PNG, headers: { "content-type": "image/png" } });
  expect(stored("NEW")).toMatchObject({ desc: "A scan", mime: "image/png" });
  expect(api.files[stored("NEW").path]).toEqual(PNG);
  expect(await refused("create_media", { data })).toMatch(/in the tree already: NEW A scan/);
  expect(await refused("create_media", { description: "No file" })).toMatch(/either data or filename/);
});
