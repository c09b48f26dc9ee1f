import { createHash } from "node:crypto";
import { isRecord } from "../core/json.ts";

/** Stands for a JSON value in what is kept or sent. It is the same for equal values, whatever the order of their keys. */
export function digest(value: unknown): string {
  const canonical = JSON.stringify(value, (_key, item: unknown) =>
    isRecord(item) ? Object.fromEntries(Object.entries(item).toSorted(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
  return createHash("sha256").update(canonical).digest("base64url");
}
