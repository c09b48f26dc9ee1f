import { getOwn } from "../../core/json.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { digest } from "../../store/digest.ts";
import type { AdmissionControl } from "../admission-control.ts";
import type { Exchange, Peer } from "../exchange.ts";
import { invalidParams, objectParam, stringParam, type Params, type RpcRequest } from "../jsonrpc.ts";
import { capabilitiesOf, encodeResult, serverInfo, uncacheable, type Dialect } from "../results.ts";
import { metaKeys, modernVersions } from "../revisions.ts";
import type { Scope } from "../scope.ts";
import { taskOfState } from "../task/call.ts";
import { readEnvelope, type Envelope } from "./envelope.ts";
import { Forwarding, type Claim } from "./forwarding.ts";
import { listen } from "./listen.ts";
import { MultiRoundCall, identify, isRepeatable, type ConversationServices, type Replay } from "./multi-round-call.ts";
import { decodeState, StateSigner, type Answered, type RequestState } from "./request-state.ts";
import { SuspendedCalls } from "./suspended-calls.ts";

const PROMPT_RETRY = 2000;

/** Serves 2026-07-28, where every request stands alone. */
export class ModernEra {
  readonly #runtime: Runtime;
  readonly #suspended: SuspendedCalls<MultiRoundCall>;
  readonly #services: ConversationServices;
  readonly #forwarding: Forwarding;
  /** For each open `subscriptions/listen`, a function that ends it. */
  readonly #listeners = new Set<() => void>();

  constructor(runtime: Runtime, admission: AdmissionControl) {
    this.#runtime = runtime;
    this.#suspended = new SuspendedCalls(runtime.limits);
    this.#services = { runtime, suspended: this.#suspended, signer: new StateSigner(runtime.store) };
    this.#forwarding = new Forwarding(runtime.store.events, admission, (request) => this.#claim(request));
  }

  /** Gives the result, unless it is sent later through the exchange. */
  serve(exchange: Exchange, peer: Peer): string | void {
    const { request } = exchange;
    const envelope = readEnvelope(request);
    const dialect = { revision: envelope.revision, catalog: this.#runtime.catalog };
    if (request.method === "server/discover") return discover(dialect);
    // Without a request state nothing was asked, so any answers that came along are ignored.
    const state = request.params["requestState"];
    const isForTask = request.method === "tools/call" && taskOfState(state) !== undefined;
    if (state !== undefined && !isForTask) return this.#retry(exchange, envelope, peer, dialect);
    const conversation = new MultiRoundCall(this.#services, request, envelope, peer);
    if (request.method === "subscriptions/listen") return this.#listen(exchange, conversation.scope);
    conversation.start(exchange, envelope);
  }

  /** Whether a request carries on a call that is parked here. */
  holds(requestState: unknown): boolean {
    return typeof requestState === "string" && this.#suspended.holds(requestState);
  }

  /** Whether a call has only just been parked, so that its client may be answering by itself. */
  get expectsRetry(): boolean {
    return this.#suspended.youngestAge < PROMPT_RETRY;
  }

  endListeners(): void {
    for (const end of this.#listeners) end();
  }

  close(): void {
    this.#suspended.clear();
  }

  #retry(exchange: Exchange, envelope: Envelope, peer: Peer, dialect: Dialect): string | void {
    const { request } = exchange;
    const state = decodeState(request.params["requestState"], this.#runtime.limits.messageDepth);
    const responses = objectParam(request.params, "inputResponses");
    if (state.call !== digest(identify(request, peer))) {
      throw invalidParams(
        "The requestState belongs to another call. A retry must come from the same user, and repeat the name and the arguments.",
      );
    }
    const repeatable = isRepeatable(request, this.#runtime, peer);

    const resume = this.#claim(request);
    if (resume) return resume(exchange);

    const runAgain = (isVerified: boolean): string | void => {
      const expired = state.expires <= Date.now();
      const mayRun = repeatable || (isVerified && this.#isHeldByConsent(state, request, peer));
      if (expired || !mayRun) return refuseRetry(request.method, expired, dialect);
      const replay = toReplay(state, responses, repeatable);
      new MultiRoundCall(this.#services, request, envelope, peer).start(exchange, envelope, replay);
    };
    const { holder } = state;
    // Only a call that has asked for consent has a holder, and only such a call has anything to verify.
    if (typeof holder !== "string") return runAgain(false);
    const goOn = async (): Promise<void> => {
      const isVerified = await this.#services.signer.verify(stringParam(request.params, "requestState"));
      if (exchange.isOver) return;
      const isElsewhere = isVerified && holder !== this.#runtime.store.events.node;
      const isTaken = isElsewhere && (await this.#forwarding.forward(exchange, holder));
      if (!isTaken && !exchange.isOver) exchange.answer(() => runAgain(isVerified));
    };
    goOn().catch((error: unknown) => exchange.reject(error));
  }

  /**
   * Whether none of the tool's code had run, and a new run has to use up the state's consent ticket before any does.
   * The store gives a ticket out once. Without an answer to it, a remembered yes would let a replayed state run again.
   */
  #isHeldByConsent({ unstarted, tickets }: RequestState, { params }: RpcRequest, peer: Peer): boolean {
    const { rules } = this.#runtime.findTool(stringParam(params, "name"), peer).entry;
    const responses = objectParam(params, "inputResponses");
    const isAnswered = Object.keys(tickets).every((key) => getOwn(responses, key) !== undefined);
    return unstarted && isAnswered && Boolean(rules.consent);
  }

  /** Takes the call that `request` retries out of its parking, if it is parked here. */
  #claim(request: RpcRequest): ReturnType<Claim> {
    const parked = this.#suspended.take(String(request.params["requestState"]));
    if (!parked) return undefined;
    return (exchange) => parked.resume(exchange, readEnvelope(request), objectParam(request.params, "inputResponses"));
  }

  #listen(exchange: Exchange, scope: Scope): void {
    const end = listen(exchange, scope, () => this.#listeners.delete(end));
    this.#listeners.add(end);
  }
}

function discover(dialect: Dialect): string {
  const { instructions } = dialect.catalog;
  const _meta = { [metaKeys.serverInfo]: serverInfo(dialect.catalog) };
  return encodeResult(
    dialect,
    { supportedVersions: modernVersions, capabilities: capabilitiesOf(dialect), instructions, _meta },
    uncacheable,
  );
}

function toReplay({ answered, asked, tickets }: RequestState, responses: Params, repeatable: boolean): Replay {
  const latest = Object.entries(asked).map(([key, question]): Answered => [question, getOwn(responses, key)]);
  const consents = Object.entries(tickets).map(
    ([key, ticket]) => [key, { ticket, answer: getOwn(responses, key) }] as const,
  );
  return {
    answered: repeatable ? [...answered, ...latest.filter(([, answer]) => answer !== undefined)] : [],
    consents: new Map(consents.filter(([, { answer }]) => answer !== undefined)),
  };
}

function refuseRetry(method: string, expired: boolean, dialect: Dialect): string {
  const message = expired
    ? "The question expired before this answer came, so the call did not go on. Make the call again."
    : "The call that asked this question is not waiting in this server process: it was already answered, the server " +
      "restarted, or the retry reached another replica. The tool is neither read-only nor idempotent, so it was " +
      "not run again. Check what it has already done before you call it anew.";
  if (method !== "tools/call") throw invalidParams(message);
  return encodeResult(dialect, { content: [{ type: "text", text: message }], isError: true });
}
