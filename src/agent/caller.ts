import type { Principal } from "../access/principal.ts";
import { isUser, type User } from "../core/access.ts";
import type { Cancellation } from "../core/cancellation.ts";
import type { ConsentApi, Grantee } from "../core/consent-api.ts";
import type { ToolResult } from "../core/content.ts";
import type { Client } from "../core/context.ts";
import { SetupError } from "../core/errors.ts";
import type { FieldRule } from "../core/fields.ts";
import { textOf } from "../runtime/call/inner-call.ts";
import type { ToolOutcome } from "../runtime/call/request.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Repair } from "../schema/repair/index.ts";
import { InProcessRequest, overTheWire, type Responder } from "./request.ts";

/** A user with whatever fields the app gives one. */
export type AnyUser = User | (User & Record<string, unknown>);

export const USER: FieldRule = ["a user with an id, or null", (value) => value === null || isUser(value)];

/** A tool's result as a client receives it. */
export interface ToolsetResult extends ToolResult {
  /** Whether the call failed. */
  isError: boolean;
  /** The text of the content, with one block on each line. */
  text: string;
  /** What was changed to make the arguments fit. */
  repairs: readonly Repair[];
}

/** One user's connection to a runtime in this process. A toolset and the test client are both made of one. */
export class Caller {
  readonly runtime: Runtime;
  readonly principal: Principal;
  readonly client: Client;
  /** The caller that this one was made from. Its `disconnect` holds for this one too. */
  readonly #parent: Caller | undefined;
  readonly #inFlight = new Set<Cancellation>();
  #isDisconnected = false;

  constructor(runtime: Runtime, principal: Principal, client: Client, parent?: Caller) {
    this.#parent = parent;
    this.runtime = runtime;
    this.principal = principal;
    this.client = client;
  }

  get isDisconnected(): boolean {
    return this.#lineage.some((caller) => caller.#isDisconnected);
  }

  /** Standing consent, with this caller's user as the default. */
  get consent(): ConsentApi {
    const { approvals } = this.runtime;
    const { user: own, remote } = this.principal;
    function withUser(options: Grantee | undefined): Grantee {
      const merged = { user: own?.id, ...options };
      // With no user, a grant would be for the operator's own calls, and a revocation for everyone's.
      if (remote && merged.user === undefined) throw new SetupError("This toolset has no user. Pass { user: id }.");
      return merged;
    }
    return {
      grant: async (tool, options) => approvals.grant(tool, withUser(options)),
      revoke: async (tool, options) => approvals.revoke(tool, withUser(options)),
      check: async (tool, options) => approvals.check(tool, withUser(options)),
    };
  }

  /** Makes a request for `start`, and cancels it if the responder's signal fires before `start` has settled. */
  async perform<Result>(
    responder: Responder,
    start: (request: InProcessRequest) => Promise<Result>,
    principal = this.principal,
  ): Promise<Result> {
    const request = new InProcessRequest({ principal, client: this.client }, responder);
    const { signal } = responder;
    const cancel = (): void => request.cancellation.cancel("client-cancelled");
    signal?.addEventListener("abort", cancel);
    if (signal?.aborted) cancel();
    const lineage = this.#lineage;
    for (const caller of lineage) caller.#inFlight.add(request.cancellation);
    try {
      return await start(request);
    } finally {
      for (const caller of lineage) caller.#inFlight.delete(request.cancellation);
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** Cancels the requests in flight. The tasks that they have started go on. */
  disconnect(): void {
    this.#isDisconnected = true;
    for (const cancellation of this.#inFlight) cancellation.cancel("client-disconnected");
  }

  get #lineage(): Caller[] {
    return this.#parent ? [this, ...this.#parent.#lineage] : [this];
  }
}

export function toToolsetResult({ result, repairs }: ToolOutcome): ToolsetResult {
  const received = overTheWire(result);
  return { ...received, isError: received.isError ?? false, text: textOf(received), repairs };
}
