import { chmodSync, readFileSync, realpathSync, statSync } from "node:fs";
import { cannotRead, decodeText, encodingOf, withoutBom } from "../text-file.ts";
import { writeWhole } from "../write-whole.ts";
import { hashOf } from "./hash.ts";
import { manifestHome } from "./home.ts";
import { labelOf } from "./place.ts";
import { Trust } from "./trust.ts";

/** A manifest that its author is changing. */
export interface Draft {
  readonly label: string;
  readonly text: string;
  /**
   * Writes it in the encoding that it had. What its author has just saved needs no `--trust-changed`.
   * Says whether it would have needed that.
   */
  save(text: string): boolean;
}

export function openDraft(path: string): Draft {
  const label = labelOf(path);
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw cannotRead(label, error);
  }
  const whole = decodeText(bytes, label);
  const bom = whole.slice(0, whole.length - withoutBom(whole).length);
  return {
    label,
    text: withoutBom(whole),
    save(text) {
      const changed = bom + text;
      if (changed !== whole) replace(realpathSync(path), encode(changed, encodingOf(bytes)));
      const trust = new Trust(manifestHome(), path, path);
      const recorded = trust.recorded();
      if (recorded.length > 0) trust.accept(changed);
      return recorded.some((hash) => hash !== hashOf(whole));
    },
  };
}

function replace(file: string, bytes: Buffer): void {
  const { mode } = statSync(file);
  writeWhole(file, bytes, mode);
  // The umask may have narrowed it.
  if (statSync(file).mode !== mode) chmodSync(file, mode);
}

function encode(text: string, encoding: ReturnType<typeof encodingOf>): Buffer {
  const bytes = Buffer.from(text, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}
