import { tool, type Tool } from "../../index.ts";
import { bookmarks, treeStats } from "../read/overview.ts";
import type { Tree } from "../tree.ts";
import { reading } from "./common.ts";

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
  ];
}
