import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import type { ExtendWorkflowRunLeaseParams } from "openworkflow/internal";
import { messageOf } from "../../../../core/errors.ts";
import type { Logger } from "../../../../core/log.ts";
import type { Database } from "../../../../store/database.ts";

export interface LeaseSettings {
  readonly store: { readonly address: string; readonly dialect: Database["dialect"]; readonly namespaceId: string };
  readonly lease: ExtendWorkflowRunLeaseParams;
  /** How long the main thread may go without renewing the lease before it is left to run out. */
  readonly longestBlock: number;
}

/** Says that a claim's lease has just been taken or renewed or, without `settings`, that the claim has ended. */
export interface LeaseMessage {
  readonly claim: string;
  readonly settings?: LeaseSettings;
}

export interface LeaseKeeper {
  renewed(): void;
  close(): void;
}

/** The process has one thread, which is started by its first claim. It is null if it could not be started. */
let thread: Worker | null | undefined;

/**
 * Has another thread renew a lease whenever this one fails to, as when a step blocks the event loop. That thread stops
 * with its process, so the tasks of one that is killed or frozen are still taken over.
 */
export function keepLease(settings: LeaseSettings, log: Logger): LeaseKeeper {
  // No other process can take a task from a store in memory.
  if (settings.store.address === ":memory:") return { renewed() {}, close() {} };
  if (thread === undefined) startThread(log);
  const claim = settings.lease.workerId;
  const send = (message: LeaseMessage): void => thread?.postMessage(message, []);
  send({ claim, settings });
  return { renewed: () => send({ claim, settings }), close: () => send({ claim }) };
}

function startThread(log: Logger): void {
  const giveUp = (error: unknown): void => {
    thread = null;
    log("warn", `A step that blocks the event loop may lose its task to another worker: ${messageOf(error)}`);
  };
  try {
    const dist = dirname(createRequire(import.meta.url).resolve("toolwright"));
    // The thread needs none of the process's loaders.
    thread = new Worker(join(dist, "features/tasks/queue/engine/lease-thread.js"), { execArgv: [] });
    thread.on("error", giveUp).unref();
  } catch (error) {
    giveUp(error);
  }
}
