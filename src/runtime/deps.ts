import type { Audit } from "../access/audit.ts";
import type { PendingApprovals } from "../access/pending-approvals.ts";
import type { Principal } from "../access/principal.ts";
import type { Quota, Share } from "../core/capacity.ts";
import type { ResourceContents } from "../core/content.ts";
import type { AccountOptions, Notify } from "../core/context.ts";
import type { ResolvedLimits } from "../core/limits.ts";
import type { Logger } from "../core/log.ts";
import type { Validator } from "../schema/validator.ts";
import type { Store } from "../store/store.ts";
import type { Overflow } from "./call/overflow.ts";
import type { CallRequest, ToolOutcome } from "./call/request.ts";
import type { Services } from "./services.ts";

/** A file that can be read. */
export interface ReadableFile {
  readonly name: string;
  readonly mimeType: string;
  readonly size: number;
  stream(): ReadableStream<Uint8Array>;
}

/** The part of a `FileService` that needs no running call. */
export interface SavedFiles {
  /** Opens the file behind a link. Returns undefined if `uri` is not that of a file which `reader` owns. */
  open(uri: string, reader: Principal): Promise<ReadableFile | undefined>;
  /** Reads that file as a resource. */
  read(uri: string, reader: Principal): Promise<ResourceContents[] | undefined>;
}

/** What all the calls of one runtime share. */
export interface RuntimeDeps {
  readonly limits: ResolvedLimits;
  /** Whether `limits.timeout` was set by the user. Only then does it apply to a wrapped server's calls. */
  readonly isTimeoutSet?: boolean | undefined;
  readonly log: Logger;
  readonly store: Store;
  readonly validator: Validator;
  readonly audit: Audit | undefined;
  readonly notify: Notify;
  readonly services: Services;
  readonly overflow: Overflow;
  /** Returns what keeps files, if an extension does. */
  readonly files: () => SavedFiles | undefined;
  /** Returns the extension that carries out `ctx.account`, if there is one. */
  readonly accounts: () =>
    | { account?(run: object, name: string, options: AccountOptions): Promise<string> }
    | undefined;
  /** Counts the input requests that wait for an answer. */
  readonly openInputs: Quota;
  /** Counts the downloads and uploads in progress. */
  readonly fileTransfers: Quota;
  /** Returns the share of the limits that a caller's work counts against. */
  readonly shareOf: (principal: Principal) => Share;
  readonly pendingApprovals: () => PendingApprovals;
  /** Returns the page on which a caller can approve the request with this id, if there is one. */
  readonly approvalUrl: (id: string, principal: Principal) => string | undefined;
  /** Finds a tool by its own name or its listed one, and calls it with its text uncut. `ctx.call` uses this. */
  readonly callByName: (name: string, args: Record<string, unknown>, request: CallRequest) => Promise<ToolOutcome>;
}
