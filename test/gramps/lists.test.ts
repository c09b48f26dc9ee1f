import { describe, expect, test } from "vitest";
import { connect } from "./support/tree.ts";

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
