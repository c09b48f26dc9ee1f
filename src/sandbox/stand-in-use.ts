import { isRecord } from "../core/json.ts";
import { ScriptError } from "./errors.ts";
import type { OnEvent } from "./events.ts";
import type { ScriptRequest } from "./protocol.ts";
import { isInScope, revealAdvice, type HiddenSecret, type Secrets } from "./secrets.ts";

/** What a script did with the stand-in of one secret. */
interface Use {
  readonly secret: HiddenSecret;
  /** It read the stand-in character by character. */
  isRead: boolean;
  /** It put the stand-in in a request. */
  isSent: boolean;
  /** The statuses of the replies to its requests in the secret's scope. */
  readonly statuses: number[];
}

const SIGNING_WORDS = /hmac|sha-?(1|256|384|512)|md5|digest|signature|\bsign|totp|jwt/i;

/**
 * Notices that one call needed the value of a secret, and says which flag gives it. The evidence is a stand-in that the
 * script asked for and never sent. A signature that was made from a stand-in is wrong, so it must not pass as a result.
 */
export class StandInTracker {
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

  /** The error of a call that failed, with advice if a stand-in may be the cause. */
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
