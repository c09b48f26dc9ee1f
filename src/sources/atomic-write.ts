import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { writeFileSync as writeAtomically } from "atomically";

/** Replaces a file in one step, so that neither another process nor a crash leaves a part of it to be seen. */
export function writeFileAtomically(file: string, contents: string | Uint8Array, mode = 0o600): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  let temporary: string | undefined;
  try {
    // The library would not notice a short write, as on a full disk. So Node fills the file, and throws for one.
    writeAtomically(file, undefined, {
      mode,
      tmpCreated(path) {
        temporary = path;
        writeFileSync(path, contents);
      },
    });
  } finally {
    // After a failure, the library would remove it only if the process lives long enough.
    if (temporary) rmSync(temporary, { force: true });
  }
}
