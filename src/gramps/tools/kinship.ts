import { tool, z, type Tool } from "../../index.ts";
import { kindOf } from "../model/kinds.ts";
import { find } from "../read/find.ts";
import { extensionFor, lineage } from "../read/lineage.ts";
import { relations } from "../read/relations.ts";
import { familyTimeline, personTimeline } from "../read/timeline.ts";
import type { Tree } from "../tree.ts";
import { handle, reading } from "./common.ts";

export function kinshipTools(tree: Tree): Tool[] {
  const [person, family] = [kindOf("person"), kindOf("family")];
  return [
    ...(["ancestors", "descendants"] as const).map((direction) =>
      tool({
        ...reading,
        name: `get_${direction}`,
        title: `Get ${direction}`,
        description: `List a person's ${direction} as an outline, with their years of birth and death.`,
        args: { handle, generations: z.int().min(1).max(50).default(4).describe("How many, not counting the person") },
        async execute(args) {
          const reader = tree.reader();
          const root = await find(reader, person, args.handle, { extend: extensionFor(direction) });
          return lineage(reader, root, direction, args.generations);
        },
      }),
    ),
    tool({
      ...reading,
      name: "get_relations",
      title: "Get relationship",
      description: "Say how one person is related to another, and through which ancestors.",
      args: {
        handle,
        other_handle: handle,
        depth: z.int().min(2).max(50).default(15).describe("How many generations to search"),
      },
      async execute(args) {
        const reader = tree.reader();
        const both = await Promise.all([find(reader, person, args.handle), find(reader, person, args.other_handle)]);
        return relations(reader, ...both, args.depth);
      },
    }),
    tool({
      ...reading,
      name: "get_person_timeline",
      title: "Get person's timeline",
      description: "List the events of a person's life in order, with their age at each.",
      args: { handle, relatives: z.boolean().default(true).describe("Include close relatives' births and deaths") },
      async execute(args) {
        const reader = tree.reader();
        return personTimeline(reader, await find(reader, person, args.handle, { extend: "all" }), args.relatives);
      },
    }),
    tool({
      ...reading,
      name: "get_family_timeline",
      title: "Get family's timeline",
      description: "List a family's events, and its members' births and deaths, in order.",
      args: { handle },
      async execute(args) {
        const reader = tree.reader();
        return familyTimeline(reader, await find(reader, family, args.handle, { extend: "all" }));
      },
    }),
  ];
}
