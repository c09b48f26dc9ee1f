import { readFileSync, statSync } from "node:fs";
import { bomEncodingOf } from "../../core/text.ts";
import { cannotRead, decodeFile } from "../text-file.ts";
import { writeFileAtomically } from "../write-whole.ts";
import { bomOf, hashOf } from "./hash.ts";
import { manifestHome } from "./home.ts";
import { labelOf } from "./place.ts";
import { TrustRecord } from "./trust.ts";

/** A manifest that its author is changing. */
export interface EditableManifest {
  readonly label: string;
  readonly text: string;
  /**
   * Writes it in the encoding that it had. What its author has just saved needs no `--trust-changed`.
   * Says whether it would have needed that.
   */
  save(text: string): boolean;
}

export function openDraft(path: string): EditableManifest {
  const label = labelOf(path);
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw cannotRead(label, error);
  }
  const original = decodeFile(bytes, label);
  const bom = bomOf(bytes);
  return {
    label,
    text: original,
    save(text) {
      const changed = bom + text;
      if (text !== original) writeFileAtomically(path, encode(changed, bomEncodingOf(bytes)), statSync(path).mode);
      const trust = new TrustRecord(manifestHome(), path, path);
      const recorded = trust.recorded();
      if (recorded.length > 0) trust.accept(changed);
      return recorded.some((hash) => hash !== hashOf(bom + original));
    },
  };
}

function encode(text: string, encoding: ReturnType<typeof bomEncodingOf> = "utf-8"): Buffer {
  const bytes = Buffer.from(text, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}
