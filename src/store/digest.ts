import { hash } from "node:crypto";
import { isRecord } from "../core/json.ts";

/** Stands for a JSON value in what is kept or sent. It is the same for equal values, whatever the order of their keys. */
export function digest(value: unknown): string {
  return hash("sha256", JSON.stringify(value, typeof value === "object" ? withSortedKeys : undefined), "base64url");
}

function withSortedKeys(_key: string, item: unknown): unknown {
  return isRecord(item) ? Object.fromEntries(Object.entries(item).toSorted(([a], [b]) => (a < b ? -1 : 1))) : item;
}
