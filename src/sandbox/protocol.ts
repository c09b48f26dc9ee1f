// What the main thread and a worker say to each other. Each order gets any number of notes, and then one outcome.
import type { Snapshot } from "quickjs-wasi";
import type { ActionLimits } from "./limits.ts";
import type { Secret } from "./secrets.ts";

/** What holds for every call of one sandbox. */
export interface SandboxSetup {
  readonly manifest: { readonly name: string; readonly version: string };
  readonly limits: ActionLimits;
  readonly secrets: readonly Secret[];
  /** The names of those too that have no value. */
  readonly declaredSecrets: readonly string[];
}

export interface Script {
  /** It stands for `source` in caches. */
  readonly hash: string;
  readonly source: string;
  /** What errors call it. */
  readonly file: string;
}

/** Where a call stands with its limits. */
export interface CallUsage {
  cpuLeft: number;
  fetches: number;
  fetchText: number;
  secretReads: number;
  logs: number;
  logText: number;
}

/** A call between two turns, lifted out of its thread so that it can go on in any other. */
export interface ParkedCall {
  readonly snapshot: Snapshot;
  /** The engine's token for the guest's entry points. */
  readonly entries: number;
  readonly file: string;
  readonly usage: CallUsage;
}

/** Where a request has a secret. A redirect may leave that part behind. */
export type CarriedSecret = { readonly secret: string } & (
  | { readonly place: "url" | "body" }
  | { readonly place: "header"; readonly header: string }
);

/** A `ctx.fetch` with the values of its secrets filled in. */
export interface ScriptRequest {
  readonly url: string;
  /** JSON, whose shape is yet to be checked. */
  readonly options: string;
  readonly carried: readonly CarriedSecret[];
  /** Why it must not be sent. */
  readonly refusal?: string;
}

/** The response without its text. */
export interface ReplyHead {
  readonly ok: boolean;
  readonly status: number;
  readonly statusText: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly error?: string;
}

/** It may hold secrets. The worker conceals them, so that the search counts against the call's CPU time. */
export interface FetchReply {
  readonly id: number;
  readonly head: ReplyHead;
  readonly text?: string;
  /** Of the last server that answered. */
  readonly origin: string | undefined;
}

/** A turn runs a script until it has nothing to do but wait. */
export type Turn =
  | { readonly kind: "start"; readonly script: Script; readonly input: string }
  | { readonly kind: "resume"; readonly replies: readonly FetchReply[] };

export type WorkerCommand = (Turn & { readonly parked?: ParkedCall }) | { readonly kind: "park" };

/** An ending as a note means that the script may still be running, so its thread has to be stopped. */
export type WorkerMessage = CallResult | ScriptActivity | PendingFetch;

/** Something that a script did, which needs no answer. */
export type ScriptActivity =
  | { readonly kind: "log"; readonly level: string; readonly message: string }
  | { readonly kind: "secret"; readonly name: string; readonly url: string; readonly isAllowed: boolean }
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

export interface Waiting {
  readonly kind: "waiting";
  readonly cpuLeft: number;
  readonly wakeIn?: number;
  /** An error in this turn that nothing has caught. If the script now waits in vain, that is why. */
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
