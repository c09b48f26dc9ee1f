import { listNames } from "../../core/context.ts";
import { ExpiringMap } from "../../core/expiring-map.ts";
import { member } from "../../core/json.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { digest } from "../../store/digest.ts";
import { checkSubscriptions, toNotification } from "../changes.ts";
import { capabilities, encodeResult, serverInfo, uncacheable, type Dialect } from "../encode.ts";
import type { Exchange, Ledger, Peer } from "../exchange.ts";
import { invalidParams, invalidRequest, objectParam, type Params, type RpcRequest } from "../jsonrpc.ts";
import { metaKeys, modernVersions } from "../revisions.ts";
import { Conversation, identify, isRepeatable, type Parking, type Replay } from "./conversation.ts";
import { readEnvelope, type Envelope } from "./envelope.ts";
import { Forwarding, type Claim } from "./forwarding.ts";
import { decodeState, type Answered, type RequestState } from "./request-state.ts";

const PROMPT_RETRY = 2000;

/** Serves 2026-07-28, where every request stands alone. */
export class ModernEra {
  readonly #runtime: Runtime;
  readonly #parking: Parking;
  readonly #forwarding: Forwarding;
  /** For each open `subscriptions/listen`, a function that ends it. */
  readonly #listeners = new Set<() => void>();

  constructor(runtime: Runtime, ledger: Ledger) {
    this.#runtime = runtime;
    this.#parking = new ExpiringMap({
      ttl: runtime.limits.questionTtl,
      capacity: runtime.limits.openQuestions,
      onEvict: (conversation) => conversation.cancel("its question was not answered"),
    });
    this.#forwarding = new Forwarding(runtime.store.events, ledger, (request) => this.#claim(request));
  }

  /** Gives the result, unless it is sent later through the exchange. */
  serve(exchange: Exchange, peer: Peer): string | void {
    const { request } = exchange;
    const envelope = readEnvelope(request);
    const dialect = { revision: envelope.revision, catalogue: this.#runtime.catalogue };
    if (request.method === "server/discover") return discover(dialect);
    if (request.method === "subscriptions/listen") return this.#listen(exchange, peer, dialect);
    // Without a request state nothing was asked, so any answers that came along are ignored.
    const isRetry = request.params["requestState"] !== undefined;
    if (isRetry) return this.#retry(exchange, envelope, peer, dialect);
    new Conversation(this.#runtime, this.#parking, request, envelope, peer).start(exchange, envelope);
  }

  /** Whether a request carries on a call that is parked here. */
  holds(requestState: unknown): boolean {
    return typeof requestState === "string" && this.#parking.get(requestState) !== undefined;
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
    const state = decodeState(request.params["requestState"]);
    const responses = objectParam(request.params, "inputResponses");
    if (state.call !== digest(JSON.parse(identify(request, peer)))) {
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
    const state = String(request.params["requestState"]);
    const parked = this.#parking.get(state);
    if (!parked) return undefined;
    this.#parking.delete(state);
    return (exchange) => parked.resume(exchange, readEnvelope(request), objectParam(request.params, "inputResponses"));
  }

  #listen(exchange: Exchange, peer: Peer, dialect: Dialect): void {
    if (!exchange.streams) throw invalidRequest("subscriptions/listen needs Accept: text/event-stream.", 406);
    const filter = objectParam(exchange.request.params, "notifications");
    const uris = filter["resourceSubscriptions"];
    if (uris !== undefined && !(Array.isArray(uris) && uris.every((uri) => typeof uri === "string"))) {
      throw invalidParams('"resourceSubscriptions" must be a list of URIs.');
    }
    const lists = listNames.filter((list) => filter[`${list}ListChanged`] === true);
    const watched = checkSubscriptions(uris ?? []).filter((uri) => this.#runtime.watch(uri, peer));
    const interest = { lists, resources: new Set(watched) };

    const _meta = { [metaKeys.subscriptionId]: exchange.request.id };
    const agreed = {
      ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
      resourceSubscriptions: uris,
    };
    exchange.notify("notifications/subscriptions/acknowledged", { _meta, notifications: agreed });
    const unsubscribe = this.#runtime.subscribe((change) => {
      const notification = toNotification(change, interest);
      if (notification) exchange.notify(notification.method, { ...notification.params, _meta });
    });
    const end = (): void => {
      unsubscribe();
      this.#listeners.delete(end);
      exchange.resolve(encodeResult(dialect, { _meta }));
    };
    this.#listeners.add(end);
    exchange.onAbandon = end;
  }
}

function discover(dialect: Dialect): string {
  const { instructions } = dialect.catalogue;
  const _meta = { [metaKeys.serverInfo]: serverInfo(dialect.catalogue) };
  return encodeResult(dialect, { supportedVersions: modernVersions, capabilities, instructions, _meta }, uncacheable);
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
