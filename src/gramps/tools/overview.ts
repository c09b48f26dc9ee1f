import { tool, z, type Tool } from "../../index.ts";
import { formatDate, modifiers } from "../dates/date.ts";
import { toDateOrder } from "../dates/day.ts";
import { parseDate } from "../dates/parse.ts";
import { typeLists } from "../model/types.ts";
import { recentChanges } from "../read/history.ts";
import { bookmarks, treeStats, types } from "../read/overview.ts";
import type { Tree } from "../tree.ts";
import { joined } from "../wording.ts";
import { paging, reading } from "./common.ts";

const dateOrder = z.preprocess(
  (input) => (typeof input === "string" && toDateOrder(input)) || input,
  z.enum(["DMY", "MDY", "YMD"]),
);

export function overviewTools(tree: Tree): Tool[] {
  return [
    tool({
      ...reading,
      name: "get_tree_stats",
      title: "Get tree statistics",
      description: "Give the tree's name, how many records it has of each kind, and its home person.",
      execute: () => treeStats(tree.reader()),
    }),
    tool({
      ...reading,
      name: "get_bookmarks",
      title: "Get bookmarks",
      description: "List the records that are bookmarked in Gramps.",
      execute: () => bookmarks(tree.reader()),
    }),
    tool({
      ...reading,
      name: "get_types",
      title: "Get types",
      description: "List the types that events, places, names and so on may have, including this tree's own.",
      args: { list: z.enum(Object.keys(typeLists)).optional().describe("Only this list") },
      execute: ({ list }) => types(tree.api, list),
    }),
    tool({
      ...reading,
      name: "get_recent_changes",
      title: "Get recent changes",
      description: "List the latest changes to the tree, by anyone, with the numbers that undo takes.",
      args: { ...paging, pagesize: paging.pagesize.unwrap().default(10) },
      execute: (page) => recentChanges(tree.reader(), page),
    }),
    tool({
      ...reading,
      name: "parse_date",
      title: "Read a date",
      description: "Show how a date would be read, without saving anything.",
      args: { text: z.string(), date_order: dateOrder.optional().describe("How to read a date such as 3/4/1850") },
      output: {
        date: z.object({
          calendar: z.int(),
          modifier: z.int(),
          quality: z.int(),
          dateval: z.array(z.union([z.int(), z.boolean()])),
          sortval: z.int(),
          newyear: z.union([z.int(), z.array(z.int())]),
          text: z.string(),
        }),
      },
      execute({ text, date_order: order = tree.settings.dateOrder }, { render }) {
        const { date, warning } = parseDate(text, order);
        const [iso, words] = [formatDate(date), formatDate(date, "words")];
        const sentence = words
          ? `Read as ${joined(", shown in Gramps as ", words, iso !== words && iso)}.`
          : "No date.";
        render(joined(" ", date.modifier !== modifiers.text && sentence, warning));
        return { date };
      },
    }),
  ];
}
