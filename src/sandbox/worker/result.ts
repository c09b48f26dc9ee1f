import { isRecord, getOwn, nestsDeeperThan } from "../../core/json.ts";
import { headOf } from "../../core/text.ts";
import { MiB } from "../limits.ts";
import type { Secrets } from "../secrets.ts";

const MAX_ITEMS = 100;
const MAX_DEPTH = 128;
const MAX_LENGTH = MiB;
const CUT_TEXT_LENGTH = 10_000;

/** What a script returned, as JSON: masked first, so that no cut leaves half a secret behind, and then cut to size. */
export function fitResult(result: unknown, isTrimmed: boolean, secrets: Secrets): string {
  if (!isRecord(result) || !Array.isArray(result["content"]))
    throw new TypeError(`The action must return { content: [...] }, not ${describeType(result)}.`);
  if (nestsDeeperThan(result, MAX_DEPTH)) throw new TypeError(`The result nests over ${MAX_DEPTH} levels deep.`);

  const { isError, structuredContent, _meta } = result;
  const items: unknown[] = result["content"];
  const content = items.slice(0, MAX_ITEMS).map((item) => masked(item, secrets, true));
  const extra = items.length - content.length;
  if (extra > 0) content.push({ type: "text", text: `[Truncated: ${extra} more items]` });

  // Data is never cut. The server refuses it if it is too large.
  const data = {
    structuredContent: masked(structuredContent ?? undefined, secrets),
    _meta: masked(_meta ?? undefined, secrets),
  };
  const json = JSON.stringify({ content, isError, ...data });
  const fits = !isTrimmed && (json.length <= MAX_LENGTH || JSON.stringify(content).length <= MAX_LENGTH);
  return fits ? json : JSON.stringify({ content: content.map(cut), isError, ...data });
}

/** Not the value itself, whose cut could leave half a secret. */
function describeType(result: unknown): string {
  if (result === null) return "nothing";
  if (Array.isArray(result)) return "a list";
  return isRecord(result) ? "an object without that list" : `a ${typeof result}`;
}

/** In a block, the field names and binary data are left alone: a match there is chance, and a mask would break it. */
function masked(value: unknown, secrets: Secrets, isBlock = false): unknown {
  if (typeof value === "string") return secrets.mask(value);
  if (typeof value === "number") return secrets.mask(`${value}`) === `${value}` ? value : secrets.mask(`${value}`);
  if (Array.isArray(value)) return value.map((item) => masked(item, secrets));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => {
    if (!isBlock) return [secrets.mask(key), masked(item, secrets)];
    return [key, ["type", "data", "blob"].includes(key) ? item : masked(item, secrets, key === "resource")];
  });
  return Object.fromEntries(entries);
}

function cut(item: unknown): unknown {
  const text = getOwn(item, "text");
  if (typeof text !== "string" || text.length <= CUT_TEXT_LENGTH) return item;
  return { ...(item as object), text: `${headOf(text, CUT_TEXT_LENGTH)}\n...[truncated]` };
}
