import fc from "fast-check";
import { expect, test } from "vitest";
import { Roster } from "../../src/core/roster.ts";

test("a roster holds what a set would, also when an item is removed twice", () => {
  const check = (moves) => {
    const [roster, set, added] = [new Roster(), new Set(), []];
    for (const move of moves) {
      if (move === null || added.length === 0) {
        const item = { id: added.length };
        set.add(item);
        added.push([item, roster.add(item)]);
      } else {
        const [item, place] = added[move % added.length];
        expect(roster.remove(item, place)).toBe(set.delete(item));
      }
    }
    expect(new Set(roster.items)).toEqual(set);
  };
  fc.assert(fc.property(fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 60, size: "max" }), check), {
    seed: 1,
  });
});
