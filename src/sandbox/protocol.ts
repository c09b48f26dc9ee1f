// The messages between the main thread and a worker. A command gets any number of messages, and then one result.
import type { Snapshot } from "quickjs-wasi";
import type { ActionResponse } from "../core/action.ts";
import type { ActionLimits } from "./limits.ts";
import type { Secret } from "./secrets.ts";

export interface SandboxSetup {
  readonly manifest: { readonly name: string; readonly version: string };
  readonly limits: ActionLimits;
  readonly secrets: readonly Secret[];
  /** The names of all declared secrets, including those that have no value. */
  readonly declaredSecrets: readonly string[];
}

export interface Script {
  /** The hash of `source`, which is its key in caches. */
  readonly hash: string;
  readonly source: string;
  /** The file name that errors show. */
  readonly file: string;
}

export interface CallUsage {
  cpuLeft: number;
  fetches: number;
  fetchText: number;
  secretReads: number;
  logs: number;
  logText: number;
}

/** A snapshot of a call between two turns, from which any thread can resume it. */
export interface ParkedCall {
  readonly snapshot: Snapshot;
  /** The engine's token for the guest's entry points. */
  readonly entries: number;
  readonly file: string;
  readonly usage: CallUsage;
}

/** The part of a request that holds a secret. A redirect may drop that part. */
export type CarriedSecret = { readonly secret: string } & (
  | { readonly place: "url" | "body" }
  | { readonly place: "header"; readonly header: string }
);

/** A `ctx.fetch` with the values of its secrets filled in. */
export interface ScriptRequest {
  readonly url: string;
  /** The script's options as JSON, whose shape has not been checked yet. */
  readonly options: string;
  readonly carried: readonly CarriedSecret[];
  /** The reason why the request must not be sent, if there is one. */
  readonly refusal?: string;
}

/** A reply, which may hold secrets. The worker conceals them, so that the search counts as the call's CPU time. */
export interface FetchReply {
  readonly id: number;
  readonly head: Pick<ActionResponse, "ok" | "status" | "statusText" | "headers" | "error">;
  readonly text?: string;
  /** The origin of the last server that answered. */
  readonly origin: string | undefined;
}

/** A turn runs a script until it has nothing to do but wait. */
export type Turn =
  | { readonly kind: "start"; readonly script: Script; readonly input: string }
  | { readonly kind: "resume"; readonly replies: readonly FetchReply[] };

export type WorkerCommand = (Turn & { readonly parked?: ParkedCall }) | { readonly kind: "park" };

/** A message during a turn. If it is a `CallResult`, the script may still be running, so its thread is stopped. */
export type WorkerMessage = CallResult | ScriptActivity | PendingFetch;

/** Something that a script did, which needs no answer. */
export type ScriptActivity =
  | { readonly kind: "event"; readonly event: SandboxEvent }
  | { readonly kind: "stand-in-read"; readonly name: string };

export interface PendingFetch {
  readonly kind: "fetch";
  readonly id: number;
  readonly request: ScriptRequest;
  /** The URL for logs, with secrets masked. */
  readonly shownUrl: string;
}

export type CallResult =
  | { readonly kind: "returned"; readonly json: string }
  | { readonly kind: "failed"; readonly message: string };

interface Waiting {
  readonly kind: "waiting";
  readonly cpuLeft: number;
  readonly wakeIn?: number;
  /** The last uncaught error of this turn. It is reported as the cause if the script can never resume. */
  readonly rejection?: string;
}

export type TurnResult = CallResult | Waiting;

export interface CommandResult {
  readonly kind: "outcome";
  readonly value: TurnResult | ParkedCall | undefined;
  /** The size of the instance that the worker has, or has just dropped. */
  readonly bytes: number;
}

/** Something that a script did, in the form of the audit log. No secret's value is in it. */
export type SandboxEvent =
  | { readonly event: "fetch"; readonly url: string; readonly status?: string; readonly duration_ms?: number }
  | { readonly event: "redirect"; readonly url: string; readonly details: { readonly from: string } }
  | {
      readonly event: "secret-access";
      readonly secretName: string;
      readonly url: string;
      readonly status: "allowed" | "denied";
    }
  | { readonly event: "action-log"; readonly status: string; readonly details: { readonly message: string } };

export type OnEvent = (event: SandboxEvent) => void;

/** The script threw, returned no proper result or ran into a limit. Any other error is not the script's doing. */
export class ScriptError extends Error {
  override name = "ScriptError";
}
