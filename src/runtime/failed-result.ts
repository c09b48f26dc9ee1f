import type { ContentBlock } from "../core/content.ts";
import type { ToolResult } from "../core/result.ts";
import type { Run } from "./call/run.ts";
import { contentSize } from "./size.ts";

/** What a tool had rendered, and why it failed. They are capped apart, so that long output cannot push out the reason. */
export function failedResult(
  { deps, owner }: Pick<Run, "deps" | "owner">,
  rendered: ContentBlock[],
  message: string,
  notes: readonly ContentBlock[],
): ToolResult {
  const sofar = deps.overflow.cap(rendered, owner);
  const fits = contentSize(sofar) <= deps.limits.contentBytes;
  const content = [
    ...sofar.map((block) => (fits || block.type === "text" || block.type === "resource_link" ? block : leftOut(block))),
    ...deps.overflow.cap([{ type: "text", text: message }], owner),
    ...notes,
  ];
  return { content, isError: true };
}

function leftOut({ type }: ContentBlock): ContentBlock {
  return { type: "text", text: `[Content of type ${type} was left out, because the result is too large.]` };
}
