import { member } from "../../core/json.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { digest } from "../../store/digest.ts";
import { capabilitiesOf, encodeResult, serverInfo, uncacheable, type Dialect } from "../encode.ts";
import type { Exchange, Peer } from "../exchange.ts";
import { invalidParams, objectParam, type Params, type RpcRequest } from "../jsonrpc.ts";
import type { Ledger } from "../ledger.ts";
import { metaKeys, modernVersions } from "../revisions.ts";
import type { Scope } from "../scope.ts";
import { taskOfState } from "../task/call.ts";
import { Conversation, identify, isRepeatable, type Replay } from "./conversation.ts";
import { readEnvelope, type Envelope } from "./envelope.ts";
import { Forwarding, type Claim } from "./forwarding.ts";
import { listen } from "./listen.ts";
import { Parking } from "./parking.ts";
import { decodeState, type Answered, type RequestState } from "./request-state.ts";

const PROMPT_RETRY = 2000;

/** Serves 2026-07-28, where every request stands alone. */
export class ModernEra {
  readonly #runtime: Runtime;
  readonly #parking: Parking<Conversation>;
  readonly #forwarding: Forwarding;
  /** For each open `subscriptions/listen`, a function that ends it. */
  readonly #listeners = new Set<() => void>();

  constructor(runtime: Runtime, ledger: Ledger) {
    this.#runtime = runtime;
    this.#parking = new Parking(runtime.limits);
    this.#forwarding = new Forwarding(runtime.store.events, ledger, (request) => this.#claim(request));
  }

  /** Gives the result, unless it is sent later through the exchange. */
  serve(exchange: Exchange, peer: Peer): string | void {
    const { request } = exchange;
    const envelope = readEnvelope(request);
    const dialect = { revision: envelope.revision, catalogue: this.#runtime.catalogue };
    if (request.method === "server/discover") return discover(dialect);
    // Without a request state nothing was asked, so any answers that came along are ignored.
    const state = request.params["requestState"];
    const isForTask = request.method === "tools/call" && taskOfState(state) !== undefined;
    if (state !== undefined && !isForTask) return this.#retry(exchange, envelope, peer, dialect);
    const conversation = new Conversation(this.#runtime, this.#parking, request, envelope, peer);
    if (request.method === "subscriptions/listen") return this.#listen(exchange, conversation.scope);
    conversation.start(exchange, envelope);
  }

  /** Whether a request carries on a call that is parked here. */
  holds(requestState: unknown): boolean {
    return typeof requestState === "string" && this.#parking.holds(requestState);
  }

  /** Whether a call has only just been parked, so that its client may be answering by itself. */
  get expectsRetry(): boolean {
    return this.#parking.youngestAge < PROMPT_RETRY;
  }

  endListeners(): void {
    for (const end of this.#listeners) end();
  }

  close(): void {
    this.#parking.clear();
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

    const runAgain = (): string | void => {
      const expired = state.expires <= Date.now();
      if (expired || !(repeatable || state.unstarted)) return refuseRetry(request.method, expired, dialect);
      const replay = toReplay(state, responses, repeatable);
      new Conversation(this.#runtime, this.#parking, request, envelope, peer).start(exchange, envelope, replay);
    };
    if (typeof state.holder !== "string" || state.holder === this.#runtime.store.events.node) return runAgain();
    this.#forwarding.forward(exchange, state.holder).then(
      (isTaken) => isTaken || exchange.answer(runAgain),
      (error: unknown) => exchange.reject(error),
    );
  }

  /** Takes the call that `request` retries out of its parking, if it is parked here. */
  #claim(request: RpcRequest): ReturnType<Claim> {
    const parked = this.#parking.take(String(request.params["requestState"]));
    if (!parked) return undefined;
    return (exchange) => parked.resume(exchange, readEnvelope(request), objectParam(request.params, "inputResponses"));
  }

  #listen(exchange: Exchange, scope: Scope): void {
    const end = listen(exchange, scope, () => this.#listeners.delete(end));
    this.#listeners.add(end);
  }
}

function discover(dialect: Dialect): string {
  const { instructions } = dialect.catalogue;
  const _meta = { [metaKeys.serverInfo]: serverInfo(dialect.catalogue) };
  return encodeResult(
    dialect,
    { supportedVersions: modernVersions, capabilities: capabilitiesOf(dialect), instructions, _meta },
    uncacheable,
  );
}

function toReplay({ answered, asked, tickets }: RequestState, responses: Params, repeatable: boolean): Replay {
  const latest = Object.entries(asked).map(([key, question]): Answered => [question, member(responses, key)]);
  const consents = Object.entries(tickets).map(
    ([key, ticket]) => [key, { ticket, answer: member(responses, key) }] as const,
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
