import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { randomId } from "../core/crypto.ts";

/** Another process sees the old file or the new one, never a part. */
export function writeWhole(file: string, contents: string | Uint8Array, mode = 0o600): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${randomId(6)}.tmp`;
  try {
    writeFileSync(draft, contents, { mode });
    renameSync(draft, file);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}
