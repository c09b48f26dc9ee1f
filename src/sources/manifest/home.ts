import { homedir } from "node:os";
import { join } from "node:path";

/** Where trust, the audit log and the cache are kept. It is git-doc-mcp's folder, so that its records go on counting. */
export function manifestHome(): string {
  return join(homedir(), ".git-doc-mcp");
}
