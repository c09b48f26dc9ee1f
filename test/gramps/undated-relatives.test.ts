import { describe, expect, test } from "vitest";
import { connect, person, smallTree } from "./support/tree.ts";

/** The small tree, with a couple and their child. None of the three has a date, so all of them count as alive. */
function treeWithUndatedFamily() {
  const tree: any = smallTree();
  for (const handle of ["own", "couple", "link"]) tree.notes.push({ handle, text: { string: `secret ${handle}` } });
  for (const handle of ["job", "vows"]) tree.events.push({ handle, type: "Occupation", description: "secret" });
  tree.people.push(
    person("I0007", "Pat", "Roe", 1, { family_list: ["roes"], urls: [{ path: "secret.example" }] }),
    person("I0008", "Sam", "Roe", 0, { family_list: ["roes"], event_ref_list: [{ ref: "job" }] }),
    person("I0009", "Kim", "Roe", 0, {
      parent_family_list: ["roes"],
      address_list: [{ street: "secret street" }],
      note_list: ["own"],
      tag_list: ["todo"],
      primary_name: { first_name: "Kim", nick: "secret", surname_list: [{ surname: "Roe" }] },
    }),
  );
  tree.families.push({
    handle: "roes",
    gramps_id: "F0003",
    type: "Civil Union",
    father_handle: "pat",
    mother_handle: "sam",
    child_ref_list: [{ ref: "kim", note_list: ["link"] }],
    event_ref_list: [{ ref: "vows", role: "Family" }],
    attribute_list: [{ type: "Description", value: "secret" }],
    note_list: ["couple"],
  });
  return tree;
}

const connectToUndated = () => connect({ tree: treeWithUndatedFamily(), privacy: undefined });
const census = { source: "S0001", type: "Census", date: "1851" };

describe("a change by which undated people count as dead", () => {
  test.each([
    ["update_family", { handle: "F0001", add_children: ["I0007"] }],
    ["create_family", { father: "I0001", mother: "I0009" }],
    ["merge", { kind: "person", keep: "I0001", duplicate: "I0007", preview: false }],
    ["add_record", { ...census, people: [{ person: "I0009" }, { name: "Old Roe", age: "9", mother: 1 }] }],
  ])("keeps their details hidden if it is %s, and can be undone", async (tool, args) => {
    const { ok, call, snapshot } = await connectToUndated();
    const before = snapshot();
    const answers = [await ok(tool, args)];
    expect(answers[0]).toMatch(/would count as dead.*"May be alive"/);
    for (const handle of ["I0001", "I0007", "I0008", "I0009"])
      answers.push((await call("get_person_extended", { handle })).text);
    answers.push(await ok("get_family_extended", { handle: "F0003" }));
    for (const kind of ["event", "note"]) answers.push(await ok("list_objects", { kind }));
    expect(answers.join("\n")).not.toMatch(/secret/);
    expect(await ok("get_person", { handle: "I0009" })).not.toMatch(/Gender|Tags|Civil Union/);
    await ok("undo");
    expect(snapshot()).toEqual(before);
  });

  test("shows only the person who was given a date of their own", async () => {
    const { ok } = await connectToUndated();
    await ok("add_event_to_person", { handle: "I0007", type: "Birth", date: "1750" });
    expect(await ok("get_person", { handle: "I0007" })).toMatch("secret.example");
    expect(await ok("get_person_extended", { handle: "I0009" })).not.toMatch(/secret/);
  });

  test("says so in the preview of a merge", async () => {
    const { ok } = await connectToUndated();
    expect(await ok("merge", { kind: "person", keep: "I0001", duplicate: "I0007" })).toMatch(
      /count as dead: I0008, I0009/,
    );
  });

  test("keeps them hidden until they have a date of their own, or the user deletes the attribute", async () => {
    const { ok, other, stored } = await connectToUndated();
    await ok("update_family", { handle: "F0001", add_children: ["I0007"] });
    await ok("update_person", { handle: "I0009", attributes: [] });
    expect(stored("I0009").attribute_list).toMatchObject([{ type: { string: "May be alive" }, private: true }]);

    await ok("add_event_to_person", { handle: "I0007", type: "Death", date: "1900" });
    expect(await ok("get_person", { handle: "I0007" })).toMatch("secret.example");
    await other("PUT", "/people/kim", { ...(await other("GET", "/people/kim")).body, attribute_list: [] });
    expect(await ok("get_person", { handle: "I0009" })).toMatch("secret street");
  });

  test("keeps them hidden if it is undone after another change that makes them count as dead", async () => {
    const { ok } = await connectToUndated();
    await ok("update_family", { handle: "F0001", add_children: ["I0007"] });
    await ok("create_event", { gramps_id: "X", type: "Marriage", date: "1800" });
    await ok("update_family", { handle: "F0003", add_events: ["X"] });
    expect(await ok("undo", { change: 1 })).toMatch(/would count as dead/);
    expect(await ok("get_person_extended", { handle: "I0007" })).not.toMatch(/secret/);
  });

  test("marks nobody whom the model added", async () => {
    const { ok, stored } = await connectToUndated();
    await ok("create_person", { name: "New Hale", attributes: ["Occupation: Dyer"] });
    expect(await ok("update_family", { handle: "F0001", add_children: ["I0000"] })).not.toMatch(/count as dead/);
    expect(stored("I0000").attribute_list).toMatchObject([{ private: false }]);
  });

  test("marks nobody if it is the undo of a change by which they counted as alive", async () => {
    const { ok, snapshot } = await connectToUndated();
    const before = snapshot();
    await ok("update_event", { handle: "E0001", date: "2000" });
    expect(await ok("get_person", { handle: "I0002" })).toMatch("may be alive");
    await ok("undo");
    expect(snapshot()).toEqual(before);
  });
});
