import { isRecord, member } from "../../core/json.ts";

/** The members of a result, at any depth, whose own members the protocol names. The others hold the server's data. */
const structural = new Set(["content", "contents", "messages", "resource", "annotations", "icons", "completion"]);

/**
 * A message whose result lacks the members that are null, which is how many languages write an absent one. The official
 * client would refuse the whole result for one. From 2026-07-28, null is also a value that structured content can have.
 */
export function withoutNulls<Message extends object>(message: Message, isModern: boolean): Message {
  const result = member(message, "result");
  if (!isRecord(result)) return message;
  const kept = isModern && result["structuredContent"] === null && { structuredContent: null };
  return { ...message, result: { ...(strip(result, 6) as object), ...kept } };
}

function strip(value: unknown, depth: number): unknown {
  if (depth === 0) return value;
  if (Array.isArray(value)) return value.map((item) => strip(item, depth - 1));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([, part]) => part !== null)
      .map(([key, part]) => [key, structural.has(key) ? strip(part, depth - 1) : part]),
  );
}
