import { ExpiringMap } from "../../core/expiring-map.ts";
import { member } from "../../core/json.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { checkSubscriptions, listNames, toNotification } from "../changes.ts";
import { capabilities, encodeResult, serverInfo, uncacheable, type Dialect } from "../encode.ts";
import type { Exchange, Peer } from "../exchange.ts";
import { invalidParams, invalidRequest, objectParam } from "../jsonrpc.ts";
import { metaKeys, modernVersions } from "../revisions.ts";
import { Conversation, identify, isRepeatable, type Parking } from "./conversation.ts";
import { readEnvelope, type Envelope } from "./envelope.ts";
import { decodeState, digest, type Answered } from "./request-state.ts";

/** Serves 2026-07-28, where every request stands alone. */
export class ModernEra {
  readonly #runtime: Runtime;
  readonly #parking: Parking;
  /** For each open `subscriptions/listen`, a function that ends it. */
  readonly #listeners = new Set<() => void>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#parking = new ExpiringMap({
      ttl: runtime.limits.questionTtl,
      capacity: runtime.limits.openQuestions,
      onEvict: (conversation) => conversation.cancel("its question was not answered"),
    });
  }

  /** Gives the result, unless it is sent later through the exchange. */
  serve(exchange: Exchange, peer: Peer): string | void {
    const { request } = exchange;
    const envelope = readEnvelope(request);
    const dialect = { revision: envelope.revision, catalogue: this.#runtime.catalogue };
    if (request.method === "server/discover") return discover(dialect);
    if (request.method === "subscriptions/listen") return this.#listen(exchange, dialect);
    // Without a request state nothing was asked, so any answers that came along are ignored.
    const isRetry = request.params["requestState"] !== undefined;
    if (isRetry) return this.#retry(exchange, envelope, peer, dialect);
    new Conversation(this.#runtime, this.#parking, request, envelope, peer).start(exchange, envelope);
  }

  /** Whether a request carries on a call that is parked here. */
  holds(requestState: unknown): boolean {
    return typeof requestState === "string" && this.#parking.get(requestState) !== undefined;
  }

  endListeners(): void {
    for (const end of this.#listeners) end();
  }

  close(): void {
    this.#parking.clear();
  }

  #retry(exchange: Exchange, envelope: Envelope, peer: Peer, dialect: Dialect): string | void {
    const { request } = exchange;
    const text = request.params["requestState"] as string;
    const state = decodeState(text);
    const responses = objectParam(request.params, "inputResponses");
    if (state.call !== digest(JSON.parse(identify(request)))) {
      throw invalidParams("The requestState belongs to another call. A retry must repeat the name and the arguments.");
    }

    const parked = this.#parking.get(text);
    if (parked && parked.id === peer.id) {
      this.#parking.delete(text);
      return parked.resume(exchange, envelope, responses);
    }

    const expired = state.expires <= Date.now();
    if (!expired && isRepeatable(request, this.#runtime, peer)) {
      const latest = Object.entries(state.asked).map(([key, question]): Answered => [question, member(responses, key)]);
      const replay = [...state.answered, ...latest.filter(([, answer]) => answer !== undefined)];
      return new Conversation(this.#runtime, this.#parking, request, envelope, peer).start(exchange, envelope, replay);
    }
    const message = expired
      ? "The question expired before this answer came, so the call did not go on. Make the call again."
      : "The call that asked this question is not waiting in this server process: it was already answered, the server " +
        "restarted, or the retry reached another replica. The tool is neither read-only nor idempotent, so it was " +
        "not run again. Check what it has already done before you call it anew.";
    if (request.method !== "tools/call") throw invalidParams(message);
    return encodeResult(dialect, { content: [{ type: "text", text: message }], isError: true });
  }

  #listen(exchange: Exchange, dialect: Dialect): void {
    if (!exchange.streams) throw invalidRequest("subscriptions/listen needs Accept: text/event-stream.", 406);
    const filter = objectParam(exchange.request.params, "notifications");
    const uris = filter["resourceSubscriptions"];
    if (uris !== undefined && !(Array.isArray(uris) && uris.every((uri) => typeof uri === "string"))) {
      throw invalidParams('"resourceSubscriptions" must be a list of URIs.');
    }
    const lists = listNames.filter((list) => filter[`${list}ListChanged`] === true);
    const interest = { lists, resources: new Set(uris) };
    checkSubscriptions(interest.resources);
    for (const uri of interest.resources) this.#runtime.watch(uri);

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
