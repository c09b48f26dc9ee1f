import { appendFileSync, chmodSync, mkdirSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../../core/errors.ts";
import type { Logger } from "../../core/log.ts";
import { headOf } from "../../core/text.ts";
import type { SandboxEvent } from "../../sandbox/events.ts";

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

const MAX_BYTES = 10 * 1024 * 1024;
const MAX_FIELD = 8200;
const BATCH = 50;
const DELAY = 100;

/** What a manifest's scripts did, in git-doc-mcp's file and format. A failure to write it fails no call. */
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
      JSON.stringify(line, (_key, it: unknown) => (typeof it === "string" ? headOf(it, MAX_FIELD) : it)),
    );
    if (this.#lines.length >= BATCH) return this.flush();
    if (this.#timer) return;
    this.#timer = setTimeout(this.flush, DELAY).unref();
    process.on("exit", this.flush);
  }

  readonly flush = (): void => {
    process.off("exit", this.flush);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const lines = this.#lines.splice(0);
    try {
      if (lines.length > 0) append(this.#file, `${lines.join("\n")}\n`);
    } catch (error) {
      if (!this.#hasWarned) this.#log("warn", `Cannot write the audit log ${this.#file}: ${messageOf(error)}`);
      this.#hasWarned = true;
    }
  };
}

function append(file: string, text: string): void {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // git-doc-mcp leaves it open to everyone.
  if (stats?.isFile() && stats.mode & 0o077) chmodSync(file, 0o600);
  if (stats && stats.size >= MAX_BYTES) rotate(file);
  appendFileSync(file, text, { mode: 0o600 });
}

function rotate(file: string): void {
  try {
    renameSync(file, join(dirname(file), `audit-${new Date().toISOString().replace(/[:.]/g, "-")}.jsonl`));
  } catch (error) {
    // All servers of a user share the file, and another may have been quicker.
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
}
