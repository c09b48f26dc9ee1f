import { createHash } from "node:crypto";
import { SetupError } from "../../core/errors.ts";
import { bomEncodingOf } from "../../core/text.ts";
import { withoutBom } from "../text-file.ts";

export const HASH = /^sha256:[\da-f]{64}$/i;

export function hexDigest(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function hashOf(text: string): string {
  return `sha256:${hexDigest(text)}`;
}

/** Throws unless `text` has the hash. `fix` is said where line endings or a BOM do not explain the mismatch. */
export function checkHash(text: string, expected: string, label: string, fix = ""): void {
  const actual = hashOf(text);
  if (actual === expected) return;
  const advice = explainMismatch(text, expected) || fix;
  throw new SetupError(`Hash mismatch for ${label}: expected ${expected}, but it is ${actual}.${advice}`);
}

/** If `text` would have the hash but for its line endings or a BOM, a sentence that says so, after a space. */
export function explainMismatch(text: string, expected: string): string {
  const body = withoutBom(text);
  const bom = text.slice(0, text.length - body.length);
  const otherBom = bom ? "" : "\ufeff";
  const bomFault = bom
    ? "a byte-order mark (BOM) that it has gained"
    : "a byte-order mark (BOM) that was hashed with it (in a download, none counts)";
  if (hashOf(otherBom + body) === expected) return ` It differs only in ${bomFault}.`;

  for (const [name, ending] of Object.entries({ LF: "\n", CRLF: "\r\n" })) {
    const other = body.replace(/\r\n?|\n/g, ending);
    const mark = [bom, otherBom].find((start) => hashOf(start + other) === expected);
    if (mark === undefined) continue;
    const also = mark === bom ? "" : `, and in ${bomFault}`;
    return ` It differs only in its line endings, which were ${name} when it was hashed${also}. "* -text" in .gitattributes keeps git from changing them.`;
  }
  return "";
}

/** Returns the BOM that `bytes` start with, or an empty string. A local file is hashed together with its BOM. */
export function bomOf(bytes: Uint8Array): string {
  return bomEncodingOf(bytes) ? "\ufeff" : "";
}
