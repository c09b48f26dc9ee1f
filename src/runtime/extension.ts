import type { AuditEvent } from "../access/audit.ts";
import type { WaitingRequest } from "../access/pending-approvals.ts";
import type { AppConfig } from "../core/app-config.ts";
import type { ContentBlock } from "../core/content.ts";
import type { AccountOptions } from "../core/context.ts";
import type { Item } from "../core/source.ts";
import type { ValidArguments } from "../schema/arguments.ts";
import type { ContextBackend } from "./call/context.ts";
import type { FileService } from "./call/files.ts";
import type { ToolOutcome } from "./call/request.ts";
import type { Run } from "./call/run.ts";
import type { BuiltInResource, BuiltInTool, ToolEntry, ToolListing } from "./catalog/entries.ts";
import type { VisibleCatalog } from "./catalog/visible-catalog.ts";

/** A tool call that has passed its rate limit, validation and consent, and whose code has not run. */
export interface AcceptedCall {
  readonly run: Run<ToolEntry>;
  /** The tool as it is listed for this caller. */
  readonly listing: ToolListing;
  /** The arguments as the caller sent them, mapped back to the tool's own schema. */
  readonly sent: Record<string, unknown>;
  readonly parsed: ValidArguments;
  /** The blocks that end the result, and say which arguments were ignored. */
  readonly notes: readonly ContentBlock[];
  /** The backend that the tool's `ctx` would be built on. */
  readonly backend: ContextBackend;
}

/**
 * Says that an extension finishes a call. `takeOver` returns one, and so may a built-in tool's `execute`. The runtime
 * audits the call with the given fields, and then waits for `finish`, to which the call's time-out does not apply.
 */
export class Handover {
  readonly audit: Pick<AuditEvent, "outcome" | "task">;
  readonly finish: () => Promise<Omit<ToolOutcome, "repairs">>;

  constructor({ audit, finish }: Handover) {
    this.audit = audit;
    this.finish = finish;
  }
}

export interface StartOptions {
  /** Whether this process does background work, or leaves that to others on the same store. */
  readonly isWorker: boolean;
}

/** The part of an `Extension` that the runtime calls. The whole type is in `src/mcp/extension.ts`. */
export interface RuntimeHooks {
  /** Returns the tools to serve beside the app's own. It is called for each new catalog. */
  builtInTools?(tools: readonly ToolEntry[], app: AppConfig): readonly BuiltInTool[];
  /** Returns resources that belong to some of the tools. It is called for each new catalog. */
  builtInResources?(tools: readonly ToolEntry[], app: AppConfig): readonly BuiltInResource[];
  /**
   * Returns tools that this caller gets beside the catalog's, as a way to reach those. No policy or middleware applies to
   * them, and only a client can call them. Return the same array each time, as what is built from it is cached.
   */
  callerTools?(catalog: VisibleCatalog): readonly Item[] | undefined;
  /** Changes the list of tools that a caller gets. Return the same array for the same input, as its JSON is cached. */
  transformTools?(tools: readonly ToolListing[], catalog: VisibleCatalog): readonly ToolListing[];
  /** Takes a call over in place of the tool's `execute`. Returns undefined to leave the call alone. */
  takeOver?(call: AcceptedCall): Promise<Handover> | undefined;
  /** Saves what `file()` makes, and carries out `ctx.upload`. */
  readonly files?: FileService;
  /** Returns the requests for approval that it holds itself, or only the one with `id`. */
  waitingRequests?(id: string | undefined): Promise<WaitingRequest[]>;
  /** Is told that a person has finished the browser action with this id, so that work which waits for it can go on. */
  finishInBrowser?(id: string): Promise<void>;
  /** Carries out `ctx.account`. */
  account?(run: Run, name: string, options: AccountOptions): Promise<string>;
  /** Whether the task with this id has ended or is gone, so that a page which was made for it is of no more use. */
  hasTaskEnded?(id: string): Promise<boolean>;
  /** Runs when the server starts, and again after each reload. */
  start?(options: StartOptions): Promise<void>;
  /** Runs when a shutdown begins, while the calls in flight are still being served. */
  drain?(): void;
  /** Stops the extension's work, which gets `grace` milliseconds to finish. It may be called more than once. */
  close?(grace: number): Promise<void>;
}
