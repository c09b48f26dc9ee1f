import { tool, z, type Tool } from "../../index.ts";
import { kindOf } from "../model/kinds.ts";
import { list, pageOf } from "../read/list.ts";
import { search } from "../read/search.ts";
import { getRecordById } from "../records.ts";
import type { Tree } from "../tree.ts";
import { kind, paging, reading } from "./common.ts";

export function findingTools(tree: Tree): Tool[] {
  return [
    tool({
      ...reading,
      name: "search",
      title: "Search the tree",
      description:
        "Find records that hold all the given words, whatever their accents. Words match whole: " +
        'Garn* matches a start, "two words" a phrase, and OR either side.',
      args: { query: z.string().min(1).max(500), kind: kind.optional(), ...paging },
      async execute({ query, kind: only, ...page }) {
        const reader = tree.reader();
        const { hits, total } = await search(reader, query, { kinds: only ? [kindOf(only)] : [], ...page });
        if (hits.length === 0) {
          // The index also counts what is hidden from a guest.
          if (total > page.page * page.pagesize) return `No matches on this page. Page ${page.page + 1} may have some.`;
          return page.page > 1
            ? "No more matches."
            : "No matches. Try fewer words, or end one with * to match its start.";
        }
        const lines = hits.map(async (hit) => `${hit.kind.name} ${await reader.line(hit.kind, hit.record)}`);
        return pageOf("matches", await Promise.all(lines), total, page);
      },
    }),
    tool({
      ...reading,
      name: "list_objects",
      title: "List records",
      description: "List the records of one kind, a page at a time, filtered and sorted if you like.",
      args: {
        kind,
        sort: z
          .string()
          .optional()
          .describe("Such as surname,birth for people or date for events. -change is newest first"),
        type: z.string().optional().describe("Only of this type, such as Birth or City"),
        tag: z.string().optional().describe("Only with this tag"),
        date: z.string().optional().describe("Only events, citations or media of this time, such as 1850 or 1850-1860"),
        gql: z
          .string()
          .optional()
          .describe('A Gramps QL filter, such as primary_name.surname_list.any.surname = "Garner" and gender = 0'),
        ...paging,
      },
      execute: (args) => list(tree.reader(), kindOf(args.kind), args, tree.settings.dateOrder),
    }),
    tool({
      ...reading,
      name: "find_by_gramps_id",
      title: "Find by Gramps ID",
      description: "Read the record that has a Gramps ID, whatever its kind.",
      args: { gramps_id: z.string().trim().min(1).max(200).describe("Such as I0001 or F0023") },
      execute: (args) => getRecordById(tree, args.gramps_id),
    }),
  ];
}
