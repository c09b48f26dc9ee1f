import { targets } from "../core/target.ts";
import { adaptTool } from "../mcp/convert.ts";
import { negotiate } from "../mcp/revisions.ts";
import type { ToolEntry } from "../runtime/catalog/entries.ts";
import { createView } from "../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { estimateTokens, lint } from "../schema/lint/index.ts";
import type { Inspection } from "./protocol.ts";

/** Lowers this tool alone, so that looking at one of 500 costs no more than at one of 5. */
export function inspect(entry: ToolEntry, { catalog, target: served }: Runtime): Inspection {
  const shapeOf = (listing: ToolEntry["listing"]) => {
    const sent = adaptTool(listing, negotiate());
    return { listing: sent, tokens: estimateTokens(sent) };
  };
  return {
    served,
    original: shapeOf(entry.listing),
    targets: targets.map((target) => {
      const shape = shapeOf(createView([entry], target).items[0]!);
      return { ...shape, target, findings: lint([shape.listing], { target, server: catalog.name }) };
    }),
  };
}
