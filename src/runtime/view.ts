import type { Problem } from "../core/source.ts";
import type { Target } from "../core/target.ts";
import { lowerTools, type Restore } from "../schema/lower/index.ts";
import type { ToolEntry } from "./catalog/entries.ts";
import type { ToolListing } from "./listing.ts";

/** A tool as one target sees it. */
export interface ListedTool {
  readonly entry: ToolEntry;
  readonly listing: ToolListing;
  /** Maps arguments from the listed schema back to the tool's own. */
  readonly restore: Restore;
}

/** All tools as one target sees them. */
export interface ToolView {
  readonly entries: readonly ToolEntry[];
  readonly items: readonly ToolListing[];
  /** By the listed name, and by the tool's own where that was respelled. */
  readonly byName: ReadonlyMap<string, ListedTool>;
  /** The schemas that could not be lowered. Their tools are still served, and their own schemas enforced. */
  readonly problems: readonly Problem[];
}

export function createView(entries: readonly ToolEntry[], target: Target): ToolView {
  const lowered = lowerTools(
    entries.map(({ listing }) => listing),
    target,
  );
  const tools = lowered.map(({ tool, restore }, index): ListedTool => ({
    entry: entries[index]!,
    listing: tool,
    restore,
  }));
  return {
    entries,
    items: tools.map(({ listing }) => listing),
    byName: new Map([
      ...tools.map((tool) => [tool.entry.name, tool] as const),
      ...tools.map((tool) => [tool.listing.name, tool] as const),
    ]),
    problems: lowered.flatMap(({ error }, index) => {
      const { origin, name } = entries[index]!;
      return error === undefined ? [] : { origin, message: `tool "${name}" cannot be listed for ${target}. ${error}` };
    }),
  };
}
