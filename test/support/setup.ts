import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Keeps the state of servers that have no project out of the user's own folders. */
export default function setup() {
  const folder = mkdtempSync(join(tmpdir(), "toolwright-state-"));
  process.env.XDG_STATE_HOME = folder;
  process.env.TOOLWRIGHT_LOG = "text";
  delete process.env.TOOLWRIGHT_STORE;
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
