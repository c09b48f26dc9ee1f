import type { Principal } from "../../access/principal.ts";
import type { Cancellation } from "../../core/cancellation.ts";
import type { ToolResult } from "../../core/content.ts";
import { digest } from "../../core/crypto.ts";
import type { MaybePromise } from "../../core/infer.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { metaKeys } from "../../core/protocol.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { countCall } from "../../store/rates.ts";
import { cacheHints, completeResult, serverInfo, toClient } from "../convert.ts";
import type { AdmissionControl, Exchange } from "../exchange.ts";
import type { Extension, MethodContext } from "../extension.ts";
import {
  claimedVersion,
  invalidParams,
  objectParam,
  stringParam,
  unsupportedVersion,
  type Params,
  type RpcRequest,
} from "../jsonrpc.ts";
import type { MethodTable } from "../methods.ts";
import { toSeverity } from "../notifications.ts";
import { modernVersions, revisions } from "../revisions.ts";
import { createForwarding, type Forward, type Resume } from "./forwarding.ts";
import { listen } from "./listen.ts";
import {
  identifyCall,
  isRepeatable,
  MultiRoundCall,
  type Envelope,
  type MultiRoundDeps,
  type Replay,
} from "./multi-round-call.ts";
import { decodeState, NO_HOLDER, StateSigner, type Answered, type RequestState } from "./request-state.ts";
import { SuspendedCalls } from "./suspended-calls.ts";

/** A client that answers by itself retries within this time, so a closing server waits that long for it. */
const PROMPT_RETRY_MS = 2000;

/** Serves protocol version 2026-07-28, which has no handshake and no sessions. */
export class ModernHandler {
  readonly #runtime: Runtime<Extension>;
  readonly #deps: MultiRoundDeps;
  readonly #forward: Forward;
  /** The token of each open `subscriptions/listen`. */
  readonly #listeners = new Set<Cancellation>();

  constructor(runtime: Runtime<Extension>, methods: MethodTable, admission: AdmissionControl) {
    this.#runtime = runtime;
    this.#deps = {
      runtime,
      methods,
      suspended: new SuspendedCalls(runtime.limits),
      signer: new StateSigner(runtime.store),
    };
    this.#forward = createForwarding(runtime.store.events, admission, (request) => this.#takeSuspended(request));
  }

  serve(exchange: Exchange, principal: Principal): MaybePromise<object> {
    const { request } = exchange;
    const envelope = readEnvelope(request);
    if (request.method === "server/discover") return this.#discover(envelope);

    // Without a request state nothing was asked, so any answers that came along are ignored.
    const isRetry =
      request.params["requestState"] !== undefined &&
      !this.#runtime.extensions.some((extension) => extension.ownsRequestState?.(request));
    if (isRetry) return this.#retry(exchange, envelope, principal);

    const call = new MultiRoundCall(this.#deps, request, envelope, principal);
    if (request.method === "subscriptions/listen") return this.#listen(exchange, call.context);
    return call.start(exchange, envelope);
  }

  /** Whether a request state belongs to a call that is suspended in this process. */
  holds(requestState: unknown): boolean {
    return typeof requestState === "string" && this.#deps.suspended.has(requestState);
  }

  /** Whether a call has only just been suspended, so that its client may be answering by itself. */
  get expectsRetry(): boolean {
    return this.#deps.suspended.youngestAge < PROMPT_RETRY_MS;
  }

  endListeners(): void {
    for (const cancellation of this.#listeners) cancellation.cancel("shutdown");
  }

  close(): void {
    this.#deps.suspended.clear();
  }

  #discover({ revision }: Envelope): object {
    const { catalog } = this.#runtime;
    const result = {
      supportedVersions: modernVersions,
      capabilities: this.#deps.methods.capabilities(revision, catalog),
      instructions: catalog.instructions,
      _meta: { [metaKeys.serverInfo]: serverInfo(catalog) },
      ...cacheHints(revision),
    };
    return completeResult(result, { revision, catalog });
  }

  async #listen(exchange: Exchange, context: MethodContext): Promise<object> {
    this.#listeners.add(exchange.cancellation);
    try {
      return await listen(exchange, context, this.#runtime.extensions);
    } finally {
      this.#listeners.delete(exchange.cancellation);
    }
  }

  /** Delivers a retry's answers: to the call in this process, to the process that holds it, or else to a new run. */
  async #retry(exchange: Exchange, envelope: Envelope, principal: Principal): Promise<object> {
    const { request } = exchange;
    const runtime = this.#runtime;
    const state = decodeState(request.params["requestState"], runtime.limits.messageDepth);
    const responses = objectParam(request.params, "inputResponses");
    if (state.call !== digest(identifyCall(request, principal))) {
      throw invalidParams(
        "The requestState belongs to another call. A retry must come from the same user, and repeat the name and the arguments.",
      );
    }
    const repeatable = isRepeatable(request, runtime, principal);
    const resume = this.#takeSuspended(request);
    if (resume) return resume(exchange);

    // Only a state with a holder was signed with the store's key, so no other has anything to verify.
    const { holder } = state;
    const isVerified =
      typeof holder === "string" && (await this.#deps.signer.verify(stringParam(request.params, "requestState")));
    if (isVerified && holder !== NO_HOLDER && holder !== runtime.store.events.node && !exchange.isOver) {
      const result = await this.#forward(exchange, holder);
      if (result) return result;
    }
    // Nobody would receive the result, so the call must not run.
    if (exchange.isOver) return {};

    const hasExpired = state.expires <= Date.now();
    const mayRun = repeatable || (isVerified && this.#isHeldByConsent(state, request, principal));
    if (hasExpired || !mayRun) {
      return completeResult(refuseRetry(request.method, hasExpired), { ...envelope, catalog: runtime.catalog });
    }
    const isCounted = isVerified && holder === NO_HOLDER && (await this.#isFirstRetry(state));
    if (exchange.isOver) return {};
    const call = new MultiRoundCall(this.#deps, request, envelope, principal);
    return call.start(exchange, envelope, { ...toReplay(state, responses), isCounted });
  }

  /** Returns true only once for a state, across all processes. */
  async #isFirstRetry({ nonce, expires }: RequestState): Promise<boolean> {
    const { calls } = await countCall(this.#runtime.store.query, `retry ${nonce}`, expires - Date.now());
    return calls === 1;
  }

  /**
   * Whether none of the tool's code had run, and a new run has to use up the state's consent ticket before any does.
   * The store gives a ticket out once. Without an answer to it, a remembered consent would let a replayed state run
   * again.
   */
  #isHeldByConsent({ unstarted, tickets }: RequestState, { params }: RpcRequest, principal: Principal): boolean {
    const { rules } = this.#runtime.findTool(stringParam(params, "name"), { principal }).entry;
    const responses = objectParam(params, "inputResponses");
    const isAnswered = Object.keys(tickets).every((key) => getOwn(responses, key) !== undefined);
    return unstarted && isAnswered && Boolean(rules.consent);
  }

  #takeSuspended(request: RpcRequest): Resume | undefined {
    const call = this.#deps.suspended.take(String(request.params["requestState"]));
    if (!call) return undefined;
    return (exchange) => call.resume(exchange, readEnvelope(request), objectParam(request.params, "inputResponses"));
  }
}

function readEnvelope(request: RpcRequest): Envelope {
  const meta = request.params["_meta"];
  const version = claimedVersion(request);
  if (typeof version !== "string") throw invalidParams(`The request needs _meta["${metaKeys.version}"].`, 400);
  const revision = revisions.get(version);
  if (!revision?.modern) throw unsupportedVersion(version);
  const capabilities = getOwn(meta, metaKeys.capabilities);
  if (!isRecord(capabilities)) throw invalidParams(`The request needs _meta["${metaKeys.capabilities}"].`, 400);
  const level = getOwn(meta, metaKeys.logLevel);
  return {
    revision,
    client: toClient(getOwn(meta, metaKeys.clientInfo), capabilities),
    severity: level === undefined ? Infinity : toSeverity(level),
  };
}

function toReplay({ answered, asked, tickets, renewed }: RequestState, responses: Params): Omit<Replay, "isCounted"> {
  const latest = Object.entries(asked).map(([key, question]): Answered => [question, getOwn(responses, key)]);
  const consents = Object.entries(tickets).map(
    ([key, ticket]) => [key, { ticket, answer: getOwn(responses, key) }] as const,
  );
  return {
    answered: [...answered, ...latest.filter(([, answer]) => answer !== undefined)],
    consents: new Map([...Object.entries(renewed ?? {}), ...consents.filter(([, { answer }]) => answer !== undefined)]),
  };
}

function refuseRetry(method: string, hasExpired: boolean): ToolResult {
  const message = hasExpired
    ? "The question expired before this answer came, so the call did not go on. Make the call again."
    : "The call that asked this question is not waiting in this server process: it was already answered, the server " +
      "restarted, or the retry reached another replica. The tool is neither read-only nor idempotent, so it was " +
      "not run again. Check what it has already done before you call it anew.";
  if (method !== "tools/call") throw invalidParams(message);
  return { content: [{ type: "text", text: message }], isError: true };
}
