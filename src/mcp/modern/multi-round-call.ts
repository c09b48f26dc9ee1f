import type { ConsentReply } from "../../access/consent.ts";
import { personOf, type Principal } from "../../access/principal.ts";
import { Cancellation } from "../../core/cancellation.ts";
import type { Share } from "../../core/capacity.ts";
import type { Client, Progress } from "../../core/context.ts";
import { digest, randomId } from "../../core/crypto.ts";
import { ToolError } from "../../core/errors.ts";
import type { MaybePromise } from "../../core/infer.ts";
import { copyJson, getOwn } from "../../core/json.ts";
import { expiryAfter } from "../../core/limits.ts";
import type { LogEntry } from "../../core/log.ts";
import { WAITED } from "../../runtime/call/links.ts";
import type { CallRequest, InputRequest } from "../../runtime/call/request.ts";
import { isSafeToRepeat } from "../../runtime/catalog/entries.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { completeResult, toClientRequest } from "../convert.ts";
import type { Exchange } from "../exchange.ts";
import type { MethodContext } from "../extension.ts";
import { metaOf, stringParam, type Params, type RpcRequest } from "../jsonrpc.ts";
import type { MethodTable } from "../methods.ts";
import { Reporter } from "../notifications.ts";
import type { Revision } from "../revisions.ts";
import { NO_HOLDER, type Answered, type StateSigner } from "./request-state.ts";
import type { SuspendedCalls } from "./suspended-calls.ts";

/** The methods during which MCP allows a server to ask for input. */
const METHODS_THAT_MAY_ASK = new Set(["tools/call", "prompts/get", "resources/read"]);

/** What a request of protocol version 2026-07-28 says in its `_meta`, in place of a handshake. */
export interface Envelope {
  readonly revision: Revision;
  readonly client: Client;
  /** The lowest severity of log message to send. It is `Infinity` if the request asked for no logs. */
  readonly severity: number;
}

/** The answers that a call brings along when it is run again, from the process that began it. */
export interface Replay {
  readonly answered: Answered[];
  readonly consents: Map<string, ConsentReply>;
  /** Whether the run that asked has been counted against the rate limits, and no other retry has claimed that. */
  readonly isCounted: boolean;
}

/** What all the calls of one server share. */
export interface MultiRoundDeps {
  readonly runtime: Runtime;
  readonly methods: MethodTable;
  readonly suspended: SuspendedCalls<MultiRoundCall>;
  readonly signer: StateSigner;
}

/** The request that a call is answering at the moment. */
interface Round {
  readonly exchange: Exchange;
  readonly envelope: Envelope;
  readonly resolve: (result: MaybePromise<object>) => void;
  readonly reject: (error: unknown) => void;
  reporter?: Reporter;
}

/** Returns what makes a retry the same call. It is a copy, since a tool may change the arguments that it is given. */
export function identifyCall({ method, params }: RpcRequest, principal: Principal): unknown[] {
  return [personOf(principal), method, params["name"] ?? params["uri"], copyJson(params["arguments"] ?? {})];
}

/** Returns what makes a question the same one in another run of its call. That run may have made a link of its own. */
function identifyInput(input: InputRequest): string {
  return digest(input.kind === "link" ? [input.kind, input.key] : input);
}

function isBeforeExecute(input: InputRequest): boolean {
  return "isBeforeExecute" in input && input.isBeforeExecute;
}

/** Whether running the request a second time can do no harm. Throws if the caller can no longer see its tool. */
export function isRepeatable({ method, params }: RpcRequest, runtime: Runtime, principal: Principal): boolean {
  if (method !== "tools/call") return true;
  return isSafeToRepeat(runtime.findTool(stringParam(params, "name"), { principal }).listing);
}

/**
 * One call with protocol version 2026-07-28, across all of its requests. An input request ends the current request with
 * `input_required`. The call then stays suspended until a retry brings the answer, so the code before it runs only once.
 */
export class MultiRoundCall implements CallRequest {
  readonly principal: Principal;
  readonly client: Client;
  readonly meta: CallRequest["meta"];
  readonly cancellation = new Cancellation();
  readonly context: MethodContext;
  readonly #deps: MultiRoundDeps;
  readonly #request: RpcRequest;
  readonly #identity: unknown[];
  /** It is undefined while the call is suspended. */
  #round: Round | undefined;
  /** The method's result, once it has settled. */
  #result: Promise<object> | undefined;
  #open: Map<string, { input: InputRequest; resolve: (answer: unknown) => void }> | undefined;
  /** A digest of each input request in the last round, by key. Only these can be answered. */
  #shown: Record<string, string> = {};
  #answered: Answered[] = [];
  #expected: Set<object> | undefined;
  #replay: Replay | undefined;
  /** Whether its retries can be forwarded from other processes. That is so once it has asked, if they share a store. */
  #isReachable = false;
  /** For each consent that this run has used up, the function that gives the next run a new ticket. */
  #renewals: Map<string, () => Promise<ConsentReply>> | undefined;
  #renewed: Record<string, ConsentReply> | undefined;

  constructor(deps: MultiRoundDeps, request: RpcRequest, { revision, client }: Envelope, principal: Principal) {
    this.principal = principal;
    this.client = client;
    this.meta = metaOf(request);
    this.context = { runtime: deps.runtime, catalog: deps.runtime.catalog, revision, request: this };
    this.#deps = deps;
    this.#request = request;
    this.#identity = identifyCall(request, principal);
  }

  get size(): number {
    return this.#request.size;
  }

  get isCounted(): boolean {
    return this.#replay?.isCounted ?? false;
  }

  get share(): Share {
    return this.#deps.runtime.shareOf(this.principal);
  }

  /** Runs the call from the top, and resolves with the first round's result. What `replay` answers is not asked again. */
  start(exchange: Exchange, envelope: Envelope, replay?: Replay): Promise<object> {
    this.#replay = replay;
    const round = this.#beginRound(exchange, envelope);
    const result = this.#deps.methods.call(this.#request.method, this.#request.params, this.context);
    const settle = (): void => {
      this.#result = result;
      this.#round?.resolve(result);
      this.#round = undefined;
    };
    result.then(settle, settle);
    return round;
  }

  /** Gives the call a retry's answers, and resolves with the next round's result. */
  resume(exchange: Exchange, envelope: Envelope, responses: Params): Promise<object> {
    if (this.#result) return this.#result;
    const round = this.#beginRound(exchange, envelope);
    for (const [key, shown] of Object.entries(this.#shown)) {
      const answer = getOwn(responses, key);
      const open = this.#open?.get(key);
      if (answer === undefined || !open || identifyInput(open.input) !== shown) continue;
      this.#open!.delete(key);
      this.#answered.push([shown, answer]);
      open.resolve(answer);
    }
    this.#scheduleSuspension();
    return round;
  }

  progress(update: Progress): void {
    this.#reporter?.progress(update);
  }

  log(entry: LogEntry): void {
    this.#reporter?.log(entry);
  }

  redeem(key: string): ConsentReply | undefined {
    const consent = this.#replay?.consents.get(key);
    this.#replay?.consents.delete(key);
    const onUsed = (renew: () => Promise<ConsentReply>): void => {
      this.#renewals ??= new Map();
      this.#renewals.set(key, renew);
    };
    return consent && { ...consent, onUsed };
  }

  expectInput(): () => void {
    const token = {};
    this.#expected ??= new Set();
    this.#expected.add(token);
    return () => {
      const wasExpected = this.#expected!.delete(token);
      if (wasExpected) this.#scheduleSuspension();
    };
  }

  async ask(input: InputRequest, withdrawn: AbortSignal): Promise<unknown> {
    const { runtime, signer, suspended } = this.#deps;
    const { method } = this.#request;
    if (!METHODS_THAT_MAY_ASK.has(method)) throw new Error(`MCP allows no questions during ${method}.`);
    const replayed = input.kind === "consent" ? undefined : this.#takeReplayed(input);
    if (replayed) return this.#hasWaitedFor(input) ? WAITED : replayed[1];
    if (runtime.isStateless) {
      await this.#prepareRerun(input).finally(this.expectInput());
      withdrawn.throwIfAborted();
    } else if (input.kind === "consent" || runtime.store.isShared) {
      try {
        await Promise.all([runtime.store.events.start(), signer.useStoreKey()]).finally(this.expectInput());
        this.#isReachable = true;
      } catch (error) {
        // Only consent needs the store. While that is down, any other answer can still come to this process.
        if (input.kind === "consent") throw error;
      }
      withdrawn.throwIfAborted();
    }
    // A call that is already suspended has been counted, and needs no more room.
    if (this.#round && !suspended.hasRoomFor(this)) {
      throw new ToolError("The server holds too many calls that wait for an answer. Try again later.", {
        reason: "busy",
      });
    }
    return new Promise((resolve) => {
      this.#open ??= new Map();
      const open = this.#open;
      open.set(input.key, { input, resolve });
      withdrawn.addEventListener("abort", () => open.delete(input.key));
      this.#scheduleSuspension();
    });
  }

  get #reporter(): Reporter | undefined {
    const round = this.#round;
    if (round) round.reporter ??= new Reporter(round.exchange, metaOf(round.exchange.request), round.envelope);
    return round?.reporter;
  }

  /** Where no call outlives its request, the answer starts a new run. This refuses the question unless that is safe. */
  async #prepareRerun(input: InputRequest): Promise<void> {
    const { runtime, signer } = this.#deps;
    const isUnstarted = isBeforeExecute(input);
    if (!isUnstarted && !isRepeatable(this.#request, runtime, this.principal)) {
      const message =
        `${String(this.#request.params["name"])} cannot ask a question on this host, because it would have to run again to get ` +
        "the answer, and it is neither readOnly nor idempotent. It stopped at the question. Check what it has already done.";
      throw new ToolError(message, { reason: "unsupported" });
    }
    if (!runtime.store.isShared) return;
    await signer.useStoreKey();
    this.#isReachable = true;
    const renewals = this.#renewals ?? [];
    this.#renewals = undefined;
    for (const [key, renew] of renewals) {
      const reply = await renew();
      this.#renewed = { ...this.#renewed, [key]: reply };
    }
  }

  /** Uses up the answer that this very request got in the process that began the call, if it got one. */
  #takeReplayed(input: InputRequest): Answered | undefined {
    if (!this.#replay) return undefined;
    const asked = identifyInput(input);
    const { answered } = this.#replay;
    const index = answered.findIndex(([earlier]) => earlier === asked);
    if (index < 0) return undefined;
    this.#answered.push(...answered.splice(index, 1));
    return this.#answered.at(-1);
  }

  /** Whether a link was asked for again after the answer that has just been replayed, so that its wait is over. */
  #hasWaitedFor(input: InputRequest): boolean {
    return input.kind === "link" && this.#replay!.answered.some(([asked]) => asked === identifyInput(input));
  }

  #beginRound(exchange: Exchange, envelope: Envelope): Promise<object> {
    exchange.cancellation.onCancel((reason) => this.cancellation.cancel(reason));
    return new Promise((resolve, reject) => {
      this.#round = { exchange, envelope, resolve, reject };
    });
  }

  /** Suspends the call after the pending microtasks, so that input requests which are made together are sent together. */
  #scheduleSuspension(): void {
    setTimeout(() => {
      const round = this.#round;
      if (!round || !this.#open?.size || this.#expected?.size) return;
      this.#round = undefined;
      try {
        round.resolve(this.#suspend());
      } catch (error) {
        round.reject(error);
        this.cancellation.cancel("unanswered");
      }
    });
  }

  /** Keeps the call for its retry, and returns the `input_required` result. */
  #suspend(): object {
    const { runtime, signer, suspended } = this.#deps;
    const inputs = [...this.#open!.values()].map(({ input }) => input);
    const consents = inputs.filter((input) => input.kind === "consent");
    this.#shown = Object.fromEntries(inputs.map((input) => [input.key, identifyInput(input)]));
    const unstarted = inputs.some(isBeforeExecute);
    const mayRerun = unstarted || isRepeatable(this.#request, runtime, this.principal);
    const holder = runtime.isStateless ? NO_HOLDER : runtime.store.events.node;
    const requestState = signer.encode({
      nonce: randomId(),
      call: digest(this.#identity),
      expires: expiryAfter(runtime.limits.questionTtl),
      asked: mayRerun ? this.#shown : {},
      answered: mayRerun ? [...this.#answered, ...(this.#replay?.answered ?? [])] : [],
      tickets: Object.fromEntries(consents.map(({ key, ticket }) => [key, ticket])),
      unstarted,
      holder: this.#isReachable ? holder : undefined,
      renewed: this.#renewed,
    });
    suspended.add(requestState, this);
    const requests = inputs.map((input) => [input.key, toClientRequest(input, this.context.revision)]);
    const result = { resultType: "input_required", inputRequests: Object.fromEntries(requests), requestState };
    return completeResult(result, this.context);
  }
}
