import { tool, z, type Tool } from "../../index.ts";
import { kindOf } from "../model/kinds.ts";
import { checkTree } from "../research/check.ts";
import { findDuplicates, kindsWithDuplicates } from "../research/duplicates.ts";
import { findPeople } from "../research/people.ts";
import type { Tree } from "../tree.ts";
import { kindAmong, paging, reading } from "./common.ts";

const text = z.string().max(200).optional();

// Reading every record of a large tree from a server takes longer than a tool may by default.
const scanning = { ...reading, timeout: "10m" } as const;

/** The tools that look at the whole tree. */
export function researchTools(tree: Tree): Tool[] {
  return [
    tool({
      ...scanning,
      name: "find_people",
      title: "Find people",
      description: "Find the people who meet all that is given. event, place and years must hold for one event.",
      args: {
        name: text.describe("Words of any of their names. Garn* matches a start"),
        sounds_like: z.boolean().default(false).describe("Also match other spellings"),
        event: text.describe("A type, such as Birth"),
        place: text.describe("An ID or a name. Places inside it count"),
        years: text.describe("Such as 1850 or 1850-1860"),
        alive_in: z.int().min(1).max(9999).optional().describe("A year"),
        unsourced: z.boolean().default(false).describe("The event, or else the whole person, has no citation"),
        ...paging,
      },
      execute: (query) => findPeople(tree.reader(), query),
    }),
    tool({
      ...scanning,
      name: "find_duplicates",
      title: "Find duplicates",
      description: "List records that may be in the tree twice, the likeliest first, with the reasons.",
      args: {
        kind: kindAmong(kindsWithDuplicates).default("person"),
        handle: text.describe("Only those of the record with this ID"),
        ...paging,
      },
      execute: ({ kind, handle, ...page }) => findDuplicates(tree.reader(), kindOf(kind), handle, page),
    }),
    tool({
      ...scanning,
      name: "check_tree",
      title: "Check the tree",
      description: "List impossible dates, and broken, one-sided or circular links, across the tree.",
      args: { only: z.enum(["dates", "links"]).optional(), ...paging },
      execute: ({ only, ...page }) => checkTree(tree.reader(), only, page),
    }),
  ];
}
