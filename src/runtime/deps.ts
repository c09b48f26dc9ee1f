import type { Audit } from "../access/audit.ts";
import type { Identity } from "../access/principal.ts";
import type { Limits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import type { Notify } from "../core/notify.ts";
import type { Roster } from "../core/roster.ts";
import type { Store } from "../store/store.ts";
import type { TaskQueue } from "../tasks/task-queue.ts";
import type { Overflow } from "./call/overflow.ts";
import type { Services } from "./services.ts";

/** What all the calls of one runtime share. */
export interface RuntimeDeps {
  readonly limits: Limits;
  readonly log: Logger;
  readonly store: Store;
  readonly tasks: TaskQueue;
  readonly audit: Audit | undefined;
  readonly notify: Notify;
  readonly services: Services;
  readonly overflow: Overflow;
  /** The caller whose share of a limit a call counts against. Undefined if limits are not shared out. */
  readonly shareOf: (identity: Identity) => string | undefined;
  /** The calls in flight. */
  readonly runs: Roster<{ cancel(why: string): void }>;
  /** The questions that wait for an answer. */
  readonly questions: Set<{ readonly share: string | undefined }>;
}
