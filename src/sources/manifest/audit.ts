import { join } from "node:path";
import { messageOf } from "../../core/errors.ts";
import type { Logger } from "../../core/log.ts";
import { headOf } from "../../core/text.ts";
import type { SandboxEvent } from "../../sandbox/protocol.ts";
import { openLogFile } from "../../store/drivers/log-file.ts";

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

const ROTATION = { maxBytes: 10 * 1024 * 1024, keep: 100 };
const MAX_FIELD_LENGTH = 8200;

/**
 * Returns a function that logs what a manifest's scripts do, in git-doc-mcp's file and format. A failure to write is
 * reported once, and does not fail a call.
 */
export function openManifestAudit(home: string, manifestName: string, log: Logger): ManifestAudit {
  const file = join(home, "logs", "audit.jsonl");
  const cut = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? headOf(value, MAX_FIELD_LENGTH) : value;
  let append: ((line: string) => void) | undefined;
  let hasWarned = false;
  return (event) => {
    try {
      append ??= openLogFile(file, ROTATION);
      append(JSON.stringify({ timestamp: new Date().toISOString(), ...event, manifestName }, cut));
    } catch (error) {
      if (!hasWarned) log("warn", `Cannot write the audit log ${file}: ${messageOf(error)}`);
      hasWarned = true;
      // The folder may have been deleted, and opening the file again creates it.
      append = undefined;
    }
  };
}
