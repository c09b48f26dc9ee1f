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
    }),
  );
  tree.families.push({
    handle: "roes",
    gramps_id: "F0003",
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
    expect(answers[0]).toMatch(/now count as dead.*marked private/);
    for (const handle of ["I0001", "I0007", "I0008", "I0009"])
      answers.push((await call("get_person_extended", { handle })).text);
    answers.push(await ok("get_family_extended", { handle: "F0003" }));
    for (const kind of ["event", "note"]) answers.push(await ok("list_objects", { kind }));
    expect(answers.join("\n")).not.toMatch(/secret/);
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

  test("marks nothing of someone who has no details, or whom the model added", async () => {
    const { ok, stored } = await connectToUndated();
    await ok("create_person", { name: "New Hale", attributes: ["Occupation: Dyer"] });
    const answer = await ok("update_family", { handle: "F0001", add_children: ["I0006", "I0000"] });
    expect(answer).not.toMatch(/marked private/);
    expect(stored("I0000").attribute_list).toMatchObject([{ private: false }]);
  });
});
