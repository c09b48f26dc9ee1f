import { isRecord } from "../../core/json.ts";
import { parseMessage } from "./rewrite.ts";

/** The members of a message, at any depth, whose own members the protocol names. The others hold the server's data. */
const structural = new Set([
  "result",
  "params",
  "serverInfo",
  "content",
  "contents",
  "messages",
  "resource",
  "annotations",
  "icons",
  "completion",
  "modelPreferences",
]);
/** Deeper than any of those lie, and a bound on the recursion. */
const MAX_DEPTH = 8;

/**
 * A message, as JSON, without the members that are null, which is how many languages write an absent one. The official
 * client would refuse the whole message for one. From 2026-07-28, null is also a value that structured content can have.
 * Text that is no message is given back as it is.
 */
export function withoutNulls(json: string, isModern: boolean): string {
  const message = /:\s*null\b/.test(json) ? parseMessage(json) : undefined;
  if (message === undefined) return json;
  const stripped = strip(message, MAX_DEPTH, false) as Record<string, unknown>;
  const { result } = message;
  if (result === null && !stripped["error"]) stripped["result"] = {};
  if (isModern && isRecord(result) && result["structuredContent"] === null)
    stripped["result"] = { ...(stripped["result"] as object), structuredContent: null };
  return JSON.stringify(stripped);
}

/** All that is in `capabilities` is the protocol's, although some of its names stand for data elsewhere. */
function strip(value: unknown, depth: number, isCapability: boolean): unknown {
  if (depth === 0) return value;
  if (Array.isArray(value)) return value.map((item) => strip(item, depth - 1, isCapability));
  if (!isRecord(value)) return value;
  const kept = Object.entries(value)
    .filter(([, part]) => part !== null)
    .map(([key, part]) => {
      if (isCapability || key === "capabilities") return [key, strip(part, depth - 1, true)];
      return [key, structural.has(key) ? strip(part, depth - 1, false) : part];
    });
  return Object.fromEntries(kept);
}
