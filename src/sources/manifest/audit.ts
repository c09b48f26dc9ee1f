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

const ROTATION = { maxBytes: 10 * 1024 * 1024, keep: 100 };
const MAX_FIELD_LENGTH = 8200;
const BATCH_LINES = 50;
const FLUSH_DELAY_MS = 100;

/** Logs what a manifest's scripts do, in git-doc-mcp's file and format. A failure to write does not fail a call. */
export class ManifestAudit {
  readonly #file: string;
  readonly #manifestName: string;
  readonly #log: Logger;
  readonly #lines: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #hasWarned = false;

  constructor(home: string, manifestName: string, log: Logger) {
    this.#file = join(home, "logs", "audit.jsonl");
    this.#manifestName = manifestName;
    this.#log = log;
  }

  record(event: ManifestEvent): void {
    const line = { timestamp: new Date().toISOString(), ...event, manifestName: this.#manifestName };
    this.#lines.push(
      JSON.stringify(line, (_key, it: unknown) => (typeof it === "string" ? headOf(it, MAX_FIELD_LENGTH) : it)),
    );
    if (this.#lines.length >= BATCH_LINES) return this.flush();
    if (this.#timer) return;
    this.#timer = setTimeout(this.flush, FLUSH_DELAY_MS).unref();
    process.on("exit", this.flush);
  }

  readonly flush = (): void => {
    process.off("exit", this.flush);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const lines = this.#lines.splice(0);
    try {
      if (lines.length > 0) openLogFile(this.#file, ROTATION)(lines.join("\n"));
    } catch (error) {
      if (!this.#hasWarned) this.#log("warn", `Cannot write the audit log ${this.#file}: ${messageOf(error)}`);
      this.#hasWarned = true;
    }
  };
}
