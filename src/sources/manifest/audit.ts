import { appendFileSync, chmodSync, mkdirSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../core/errors.ts";
import type { Logger } from "../../core/log.ts";
import { headOf } from "../../core/text.ts";
import type { SandboxEvent } from "../../sandbox/protocol.ts";

type ManifestEvent =
  | SandboxEvent
  | { readonly event: "action-start"; readonly actionName: string }
  | {
      readonly event: "action-end";
      readonly actionName: string;
      readonly status: "success" | "error";
      readonly duration_ms: number;
    }
  | { readonly event: "error"; readonly details: { readonly message: string; toolName: string; error: string } };

export type ManifestAudit = (event: ManifestEvent) => void;

const MAX_FILE_BYTES = 10 * 1024 * 1024;
const MAX_FIELD_LENGTH = 8200;

/**
 * Returns a function that logs what a manifest's scripts do, in git-doc-mcp's file and format. A failure to write is
 * reported once, and does not fail a call.
 */
export function openManifestAudit(home: string, manifestName: string, log: Logger): ManifestAudit {
  const file = join(home, "logs", "audit.jsonl");
  const cut = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? headOf(value, MAX_FIELD_LENGTH) : value;
  let hasWarned = false;
  return (event) => {
    try {
      append(file, JSON.stringify({ timestamp: new Date().toISOString(), ...event, manifestName }, cut));
    } catch (error) {
      if (!hasWarned) log("warn", `Cannot write the audit log ${file}: ${messageOf(error)}`);
      hasWarned = true;
    }
  };
}

function append(file: string, line: string): void {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // git-doc-mcp leaves the file readable by everyone.
  if (stats?.isFile() && stats.mode & 0o077) chmodSync(file, 0o600);
  if (stats && stats.size >= MAX_FILE_BYTES) rotate(file);
  appendFileSync(file, `${line}\n`, { mode: 0o600 });
}

/** Renames a full log with the time. No old file is ever removed or moved again. */
function rotate(file: string): void {
  try {
    renameSync(file, join(dirname(file), `audit-${new Date().toISOString().replace(/[:.]/g, "-")}.jsonl`));
  } catch (error) {
    // All servers of a user share the file, and another may have been quicker.
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
}
