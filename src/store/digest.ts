import { hash } from "node:crypto";
import { canonicalJson } from "../core/json.ts";

/** Stands for a JSON value in what is kept or sent. It is the same for equal values, whatever the order of their keys. */
export function digest(value: unknown): string {
  return hash("sha256", canonicalJson(value), "base64url");
}
