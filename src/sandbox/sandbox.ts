import type { Share } from "../core/capacity.ts";
import { isRecord } from "../core/json.ts";
import { mapNumerals, toNumeral } from "../core/numerals.ts";
import { keepContext } from "../core/telemetry.ts";
import { Call, CallQueue, type CallHost } from "./call.ts";
import { fetchForScript } from "./fetch.ts";
import type { Network } from "./net/network.ts";
import { Pool } from "./pool.ts";
import { ScriptError, type OnEvent, type SandboxSetup, type Script, type ScriptRequest } from "./protocol.ts";
import { isInScope, revealAdvice, Secrets, type HiddenSecret } from "./secrets.ts";

/** Runs the scripts of one manifest, each call in a new instance. No thread is started before the first call. */
export class Sandbox {
  readonly #setup: SandboxSetup;
  readonly #network: Network;
  readonly #secrets: Secrets;
  readonly #pool: Pool;
  readonly #queue: CallQueue<Call>;
  #isClosed = false;

  constructor(setup: SandboxSetup, network: Network) {
    this.#setup = setup;
    this.#network = network;
    this.#secrets = new Secrets(setup.secrets);
    this.#pool = new Pool(setup);
    this.#queue = new CallQueue(setup.limits);
  }

  /**
   * Calls the script's default export, at most once. Returns what it returned, cut to the limits and with secrets masked.
   * Rejects with a `ScriptError` if the script is at fault.
   */
  async run(script: Script, input: unknown, signal: AbortSignal, onEvent: OnEvent, share?: Share): Promise<unknown> {
    signal.throwIfAborted();
    if (this.#isClosed) throw new Error("The sandbox has been closed.");
    this.#queue.checkCapacity(share);

    const first = { kind: "start", script, input: JSON.stringify(mapNumerals(input, toNumeral)) } as const;
    const standIns = new StandInTracker(this.#secrets);
    // A thread's messages arrive in the trace of the call that started the thread, so this call's is restored.
    const within = keepContext();
    const context = { network: this.#network, secrets: this.#secrets, limits: this.#setup.limits, onEvent };
    const host: CallHost = {
      async fetch(pending, fetchSignal) {
        standIns.onRequest(pending.request);
        const reply = await within(() => fetchForScript(pending, { ...context, signal: fetchSignal }));
        standIns.onReply(pending.request.url, reply.head.status);
        return reply;
      },
      report(activity) {
        if (activity.kind === "stand-in-read") return standIns.onRead(activity.name);
        const { event } = activity;
        if (event.event === "secret-access" && event.status === "allowed") standIns.onGiven(event.secretName);
        within(() => onEvent(event));
      },
    };
    const call = new Call(first, this.#pool, this.#setup.limits, host);
    const cancel = (): void => call.fail(signal.reason);
    signal.addEventListener("abort", cancel);
    let result: unknown;
    try {
      this.#queue.add(call, share);
      result = JSON.parse(await call.result);
    } catch (error) {
      throw standIns.explain(error);
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#queue.remove(call, share);
    }
    standIns.check(result, script.source, onEvent);
    return result;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const call of this.#queue.calls) call.fail(new Error("The sandbox has been closed."));
    await this.#pool.close();
  }
}

/** What a script did with the stand-in of one secret. */
interface Use {
  readonly secret: HiddenSecret;
  /** Whether the script read the stand-in character by character. */
  isRead: boolean;
  /** Whether the script put the stand-in in a request. */
  isSent: boolean;
  /** The statuses of the replies to the script's requests in the secret's scope. */
  readonly statuses: number[];
}

const SIGNING_WORDS = /hmac|sha-?(1|256|384|512)|md5|digest|signature|\bsign|totp|jwt/i;

/**
 * Notices that one call needed the value of a secret, and says which flag gives it. The evidence is a stand-in that the
 * script asked for and never sent. A signature that was made from a stand-in is wrong, so it must not pass as a result.
 */
class StandInTracker {
  readonly #secrets: Secrets;
  readonly #uses = new Map<string, Use>();

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  onGiven(name: string): void {
    const secret = this.#secrets.hidden.find((hidden) => hidden.name === name);
    if (secret && !this.#uses.has(name)) this.#uses.set(name, { secret, isRead: false, isSent: false, statuses: [] });
  }

  onRead(name: string): void {
    const use = this.#uses.get(name);
    if (use) use.isRead = true;
  }

  onRequest({ carried }: ScriptRequest): void {
    for (const { secret } of carried) {
      const use = this.#uses.get(secret);
      if (use) use.isSent = true;
    }
  }

  onReply(url: string, status: number): void {
    for (const use of this.#unsent()) if (isInScope(use.secret, url)) use.statuses.push(status);
  }

  /** Returns the error of a call that failed, with advice if a stand-in may be the cause. */
  explain(error: unknown): unknown {
    const [use] = this.#unsent();
    if (!use || !(error instanceof ScriptError)) return error;
    return new ScriptError(`${error.message}\n${unsentStandInHint(use.secret)}`);
  }

  /** Throws if the script computed with a stand-in. If it only may have, the result or the log says so. */
  check(result: unknown, source: string, onEvent: OnEvent): void {
    for (const { secret, isRead, statuses } of this.#unsent()) {
      if (isRead && (statuses.length > 0 || SIGNING_WORDS.test(source))) {
        const cause = `The action computed with the secret ${secret.name}, of which it has only a stand-in.`;
        throw new ScriptError(`${cause} ${revealAdvice(secret)}`);
      }
      const message = unsentStandInHint(secret);
      const wasRefused = statuses.some((status) => status === 401 || status === 403);
      if (wasRefused && isRecord(result)) (result["content"] as unknown[]).push({ type: "text", text: message });
      else if (isRead) onEvent({ event: "action-log", status: "warn", details: { message } });
    }
  }

  #unsent(): Use[] {
    return [...this.#uses.values()].filter(({ isSent }) => !isSent);
  }
}

function unsentStandInHint(secret: HiddenSecret): string {
  const cause = `The action got a stand-in for the secret ${secret.name}, and did not send it.`;
  return `${cause} It cannot sign with a stand-in, or take one apart. ${revealAdvice(secret)}`;
}
