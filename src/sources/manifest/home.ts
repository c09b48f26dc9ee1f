import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { randomId } from "../../core/random.ts";

/** Where trust, the audit log and the cache are kept. It is git-doc-mcp's folder, so that its records go on counting. */
export function manifestHome(): string {
  return join(homedir(), ".git-doc-mcp");
}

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
