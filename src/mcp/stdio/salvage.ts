import type { Id } from "../jsonrpc.ts";

const ID = String.raw`"id"\s*:\s*(-?\d{1,15}|"[^"\\\p{Cc}]*")`;
const FLAT_MEMBER = String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"`;
const idAtStart = new RegExp(String.raw`^\s*\{\s*(?:${FLAT_MEMBER}\s*,\s*)*${ID}\s*,`, "u");
const idAtEnd = new RegExp(String.raw`,\s*${ID}\s*(?:,\s*${FLAT_MEMBER}\s*)*\}\s*$`, "u");

/**
 * The id of a message that is too large to parse, from its two ends. Without it a client cannot tell which request an
 * error answers, and would wait for its own time-out.
 */
export function salvageId(head: string, tail: string): Id | undefined {
  const id = (idAtStart.exec(head) ?? idAtEnd.exec(tail))?.[1];
  if (id === undefined) return undefined;
  return id.startsWith('"') ? id.slice(1, -1) : Number(id);
}
