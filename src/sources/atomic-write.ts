import { chmodSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { randomId } from "../core/crypto.ts";

/** Replaces a file in one step, so that neither another process nor a crash leaves a part of it to be seen. */
export function writeFileAtomically(file: string, contents: string | Uint8Array, mode = 0o600): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const temporary = `${file}.${randomId(6)}.tmp`;
  try {
    writeFileSync(temporary, contents, { mode, flush: true });
    // The umask has taken its part of the mode.
    chmodSync(temporary, mode);
    renameSync(temporary, file);
  } finally {
    rmSync(temporary, { force: true });
  }
}
