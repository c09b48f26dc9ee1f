import type { Share } from "../../core/capacity.ts";
import type { Client } from "../../core/client.ts";
import type { Progress } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { copyJson, getOwn } from "../../core/json.ts";
import { expiryAfter } from "../../core/limits.ts";
import { randomId } from "../../core/random.ts";
import { personOf, type Caller, type LogEntry, type InputRequest, type Running } from "../../runtime/call/request.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { digest } from "../../store/digest.ts";
import { toClientRequest } from "../client.ts";
import type { Exchange, Peer } from "../exchange.ts";
import { stringParam, type Params, type RpcRequest } from "../jsonrpc.ts";
import { callMethod } from "../methods.ts";
import { Reporter } from "../reporter.ts";
import { encodeResult } from "../results.ts";
import type { Scope } from "../scope.ts";
import type { Envelope } from "./envelope.ts";
import type { Answered, StateSigner } from "./request-state.ts";
import type { SuspendedCalls } from "./suspended-calls.ts";

const mayAsk = new Set(["tools/call", "prompts/get", "resources/read"]);

/** What a call that is run again brings along from the process that began it. */
export interface Replay {
  readonly answered: Answered[];
  readonly consents: Map<string, { ticket: string; answer: unknown }>;
}

/** What all the calls of one server share. */
export interface ConversationServices {
  readonly runtime: Runtime;
  readonly suspended: SuspendedCalls<MultiRoundCall>;
  readonly signer: StateSigner;
}

/** What makes a retry the same call. It is a copy, since a tool may change the arguments that it is given. */
export function identify({ method, params }: RpcRequest, peer: Peer): unknown[] {
  return [personOf(peer), method, params["name"] ?? params["uri"], copyJson(params["arguments"] ?? {})];
}

/** Whether running the request a second time can do no harm. Throws if its tool is no longer offered to `peer`. */
export function isRepeatable({ method, params }: RpcRequest, runtime: Runtime, peer: Peer): boolean {
  if (method !== "tools/call") return true;
  const { annotations } = runtime.findTool(stringParam(params, "name"), peer).listing;
  return Boolean(annotations?.readOnlyHint || annotations?.idempotentHint);
}

/**
 * One call on 2026-07-28, across all of its requests. A question ends the current request with `input_required`, and
 * the call stays parked where it is until a retry brings the answer, so the code before the question runs only once.
 */
export class MultiRoundCall implements Caller {
  readonly client: Client;
  readonly remote: boolean;
  readonly user: Peer["user"];
  readonly session: Peer["session"];
  readonly address: Peer["address"];
  readonly target: Peer["target"];
  readonly scope: Scope;
  readonly #suspended: SuspendedCalls<MultiRoundCall>;
  readonly #signer: StateSigner;
  readonly #request: RpcRequest;
  readonly #identity: unknown[];
  #current: { exchange: Exchange; reporter: Reporter } | undefined;
  #running: Running<string> | undefined;
  /** How to answer the next request, if the call ended while it was parked. */
  #outcome: ((exchange: Exchange) => void) | undefined;
  #open: Map<string, { question: InputRequest; resolve: (answer: unknown) => void }> | undefined;
  /** A digest of each question in the last round, by key. Only these can be answered. */
  #shown: Record<string, string> = {};
  #answered: Answered[] = [];
  #expected: Set<object> | undefined;
  #replay: Replay | undefined;
  /** Once it has asked for consent, its retries may reach any process that shares the store. */
  #isReachable = false;

  constructor(
    { runtime, suspended, signer }: ConversationServices,
    request: RpcRequest,
    envelope: Envelope,
    peer: Peer,
  ) {
    this.client = envelope.client;
    this.remote = peer.remote;
    this.user = peer.user;
    this.session = peer.session;
    this.address = peer.address;
    this.target = peer.target;
    this.scope = { runtime, catalog: runtime.catalog, revision: envelope.revision, caller: this };
    this.#suspended = suspended;
    this.#signer = signer;
    this.#request = request;
    this.#identity = identify(request, peer);
  }

  get size(): number {
    return this.#request.size;
  }

  get share(): Share {
    return this.scope.runtime.shareOf(this);
  }

  /** Runs the call from the top. A question that is in `replay` gets its answer from there. */
  start(exchange: Exchange, envelope: Envelope, replay?: Replay): void {
    this.#replay = replay;
    this.#attach(exchange, envelope);
    const outcome = callMethod(this.#request.method, this.#request.params, this.scope);
    if (typeof outcome === "string") return exchange.resolve(outcome);
    this.#running = outcome;
    outcome.result.then(
      (result) => this.#settle((last) => last.resolve(result)),
      (error: unknown) => this.#settle((last) => last.reject(error)),
    );
  }

  resume(exchange: Exchange, envelope: Envelope, responses: Params): void {
    if (this.#outcome) return this.#outcome(exchange);
    this.#attach(exchange, envelope);
    for (const [key, question] of Object.entries(this.#shown)) {
      const answer = getOwn(responses, key);
      const open = this.#open?.get(key);
      if (answer === undefined || !open || digest(open.question) !== question) continue;
      this.#open!.delete(key);
      this.#answered.push([question, answer]);
      open.resolve(answer);
    }
    this.#scheduleRound();
  }

  cancel(why: string): void {
    this.#running?.cancel(why);
  }

  progress(update: Progress): void {
    this.#current?.reporter.progress(update);
  }

  log(entry: LogEntry): void {
    this.#current?.reporter.log(entry);
  }

  redeem(key: string): { ticket: string; answer: unknown } | undefined {
    const consent = this.#replay?.consents.get(key);
    this.#replay?.consents.delete(key);
    return consent;
  }

  expectQuestion(): () => void {
    const token = {};
    (this.#expected ??= new Set()).add(token);
    return () => {
      if (this.#expected?.delete(token)) this.#scheduleRound();
    };
  }

  async ask(question: InputRequest, withdrawn: AbortSignal): Promise<unknown> {
    if (!mayAsk.has(this.#request.method)) throw new Error(`MCP allows no questions during ${this.#request.method}.`);
    if (question.kind === "consent") {
      const { events } = this.scope.runtime.store;
      await Promise.all([events.start(), this.#signer.useStoreKey()]).finally(this.expectQuestion());
      withdrawn.throwIfAborted();
      this.#isReachable = true;
    } else {
      const replayed = this.#takeReplayed(question);
      if (replayed) return replayed[1];
    }
    // One that is parked already has its room.
    if (this.#current && !this.#suspended.hasRoomFor(this))
      throw new ToolError("The server holds too many calls that wait for an answer. Try again later.", {
        reason: "busy",
      });
    return new Promise((resolve) => {
      this.#open ??= new Map();
      const open = this.#open;
      open.set(question.key, { question, resolve });
      withdrawn.addEventListener("abort", () => open.delete(question.key));
      this.#scheduleRound();
    });
  }

  /** Uses up the answer that this very question got in the process that began the call, if it got one. */
  #takeReplayed(question: InputRequest): Answered | undefined {
    if (!this.#replay) return undefined;
    const asked = digest(question);
    const { answered } = this.#replay;
    const index = answered.findIndex(([earlier]) => earlier === asked);
    if (index < 0) return undefined;
    this.#answered.push(...answered.splice(index, 1));
    return this.#answered.at(-1);
  }

  #attach(exchange: Exchange, envelope: Envelope): void {
    this.#current = { exchange, reporter: new Reporter(exchange, envelope) };
    exchange.onAbandon = (why) => this.cancel(why);
  }

  #settle(answer: (exchange: Exchange) => void): void {
    if (this.#current) answer(this.#current.exchange);
    else this.#outcome = answer;
    this.#current = undefined;
  }

  /** After the pending microtasks, so that questions asked together travel together. */
  #scheduleRound(): void {
    setImmediate(() => {
      if (this.#current && this.#open?.size && !this.#expected?.size) this.#current.exchange.answer(() => this.#park());
    });
  }

  #park(): string {
    const { runtime, revision } = this.scope;
    const open = [...this.#open!];
    const consents = open.flatMap(([, { question }]) => (question.kind === "consent" ? question : []));
    this.#shown = Object.fromEntries(open.map(([key, { question }]) => [key, digest(question)]));
    const repeatable = isRepeatable(this.#request, runtime, this);
    const requestState = this.#signer.encode({
      nonce: randomId(),
      call: digest(this.#identity),
      expires: expiryAfter(runtime.limits.questionTtl),
      asked: repeatable ? this.#shown : {},
      answered: repeatable ? this.#answered : [],
      tickets: Object.fromEntries(consents.map(({ key, ticket }) => [key, ticket])),
      unstarted: consents.some(({ isGate }) => isGate),
      holder: this.#isReachable ? runtime.store.events.node : undefined,
    });
    this.#current = undefined;
    this.#suspended.park(requestState, this);
    const inputRequests = open.map(([key, { question }]) => [key, toClientRequest(question, revision)]);
    const result = { resultType: "input_required", inputRequests: Object.fromEntries(inputRequests), requestState };
    return encodeResult(this.scope, result);
  }
}
