// An invented tree of any size, the same on each run: thirteen generations from 1650 to the living. As in Gramps'
// example tree, there are about five records for each person.
import { writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { createJiti } from "jiti";

const { toXml, writeDesktopTree } = await createJiti(import.meta.url).import("../../test/gramps/support/files.js");

const GENERATIONS = 13;
const GIVEN_NAMES = [
  "Ann Mary Jane Ruth Edith Clara Lydia Sarah Martha Hannah Alice Emma Grace Rose Agnes Ellen".split(" "),
  "John Amos Tom Hugh Edwin Peter Walter Arthur Samuel James Henry George Isaac Frank Louis Ralph".split(" "),
];
const SYLLABLES = "bar cot del fen gil har kin lam mor nut pel ros stan tre vick wyn".split(" ");

export function largeTree(size) {
  let seed = 1;
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
  const word = (number) =>
    [number % 16, (number >> 4) % 16, (number >> 8) % 16]
      .map((at) => SYLLABLES[at])
      .join("")
      .replace(/./, (first) => first.toUpperCase());
  const tree = { people: [], families: [], events: [], places: [], sources: [], citations: [] };
  const add = (plural, fields) => {
    const number = tree[plural].length;
    const letter = plural === "people" ? "I" : plural[0].toUpperCase();
    const handle = `${letter}${number.toString(16).padStart(18, "0")}`;
    const record = {
      handle,
      gramps_id: letter + `${number}`.padStart(4, "0"),
      change: 1_700_000_000 + random(1e7),
      ...fields,
    };
    tree[plural].push(record);
    return record;
  };
  const pick = (plural) => tree[plural][random(tree[plural].length)].handle;

  const counties = Array.from({ length: 40 }, (_, at) =>
    add("places", { name: { value: `${word(at)}shire` }, place_type: "County" }),
  );
  for (let at = 0; at < size / 5; at++)
    add("places", {
      name: { value: `${word(random(4096))}ton` },
      place_type: "Town",
      placeref_list: [{ ref: counties[random(40)].handle }],
    });
  for (let at = 0; at < size / 200; at++) add("sources", { title: `Register of ${word(at)}` });

  const event = (type, year, role = "Primary") => {
    const citation_list = random(2)
      ? [add("citations", { source_handle: pick("sources"), page: `folio ${random(300)}` }).handle]
      : [];
    const date = { dateval: [1 + random(28), 1 + random(12), year, false] };
    return { ref: add("events", { type, date, place: pick("places"), citation_list }).handle, role };
  };

  let parents = [];
  for (let generation = 0; generation < GENERATIONS; generation++) {
    const bySex = [[], []];
    const start = 1650 + generation * 28;
    while (tree.people.length < (size * (generation + 1)) / GENERATIONS) {
      const gender = random(2);
      const born = start + random(10);
      const died = born + 50 + random(35);
      const { family, surname = word(random(4096)) } =
        (parents.length > 0 && random(4) > 0 && parents[random(parents.length)]) || {};
      // One in ten has no date, so that whether they are alive has to be judged by their relatives.
      const events = random(10) > 0 ? [event("Birth", born), ...(died < 2020 ? [event("Death", died)] : [])] : [];
      const person = add("people", {
        gender,
        primary_name: { first_name: GIVEN_NAMES[gender][random(16)], surname_list: [{ surname }] },
        event_ref_list: events,
        birth_ref_index: events.length > 0 ? 0 : -1,
        death_ref_index: events.length > 1 ? 1 : -1,
        parent_family_list: family ? [family.handle] : [],
        family_list: [],
        private: random(200) === 0,
      });
      family?.child_ref_list.push({ ref: person.handle });
      bySex[gender].push(person);
    }
    const couples = Math.floor(Math.min(bySex[0].length, bySex[1].length) * 0.7);
    parents = Array.from({ length: couples }, (_, at) => {
      const [mother, father] = bySex.map((people) => people[at]);
      const family = add("families", {
        type: "Married",
        father_handle: father.handle,
        mother_handle: mother.handle,
        child_ref_list: [],
        event_ref_list: [event("Marriage", start + 27, "Family")],
      });
      for (const parent of [father, mother]) parent.family_list.push(family.handle);
      return { family, surname: father.primary_name.surname_list[0].surname };
    });
  }
  return tree;
}

/** Writes a .gramps file or, if the path has another ending, the folder of a desktop tree. */
export function writeLargeTree(path, size) {
  if (path.endsWith(".gramps")) writeFileSync(path, gzipSync(toXml(largeTree(size)), { level: 1 }));
  else writeDesktopTree(path, largeTree(size));
}
