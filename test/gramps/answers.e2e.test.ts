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
