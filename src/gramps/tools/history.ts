import { tool, z, type Tool } from "../../index.ts";
import { recentChanges } from "../read/history.ts";
import type { Tree } from "../tree.ts";
import { undo } from "../write/undo.ts";
import { overwriting, paging, reading } from "./common.ts";

export function historyTools(tree: Tree): Tool[] {
  return [
    tool({
      ...reading,
      name: "get_recent_changes",
      title: "Get recent changes",
      description: "List the latest changes to the tree, by anyone, with the numbers that undo takes.",
      args: { ...paging, pagesize: paging.pagesize.unwrap().default(10) },
      execute: (page) => recentChanges(tree.reader(), page),
    }),
    tool({
      ...overwriting,
      name: "undo",
      title: "Undo a change",
      description:
        "Reverse a change, even a delete. Without a number, it is the last one made through this server that is " +
        "not undone yet. It refuses if that would lose a later edit.",
      args: { change: z.int().min(1).optional().describe("The number from a write's answer or get_recent_changes") },
      execute: ({ change }, { signal }) => undo(tree.writer, change, signal),
    }),
  ];
}
