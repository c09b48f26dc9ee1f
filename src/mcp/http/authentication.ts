import { networkOf } from "../../access/addresses.ts";
import { challengeFor, type Admission, type Caller } from "../../access/authenticate.ts";
import type { RequestHead } from "../../access/credentials.ts";
import { personOf } from "../../access/principal.ts";
import { asDelay, sleep, type Timer } from "../../core/async.ts";
import { ANONYMOUS_SHARE, Quota, type Share } from "../../core/capacity.ts";
import type { ResolvedLimits } from "../../core/limits.ts";
import { codes } from "../../core/protocol.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { overloaded, RpcError, unavailable } from "../jsonrpc.ts";
import { FailedSignIns } from "./failed-sign-ins.ts";
import type { HttpResponse } from "./message.ts";

const REMEMBERED_USERS = 10_000;

/** Returns the user who sent a request. For a refusal, it sets `WWW-Authenticate` and rejects with a 401, 403 or 503. */
export type Authenticate = (
  request: RequestHead,
  response: Pick<HttpResponse, "setHeader">,
  options?: { readonly needsUser: true },
) => Promise<Caller>;

/** The requests that wait to be authenticated, and the credentials that decide which queue a request joins. */
export class AuthQueues {
  readonly recognised: PendingAuth;
  readonly unrecognised: PendingAuth;
  /** The refusals that are being held back, and the passwords that wait for their turn. */
  readonly delayed: PendingAuth;
  readonly failures: FailedSignIns;
  /** The fingerprint of each user's latest credentials, by share. The oldest is first. */
  readonly fingerprints: Map<string, string> = new Map();
  /** The same pairs, by fingerprint. */
  readonly shares: Map<string, string> = new Map();

  constructor(limits: ResolvedLimits) {
    this.recognised = new PendingAuth(limits);
    this.unrecognised = new PendingAuth(limits);
    this.delayed = new PendingAuth(limits);
    this.failures = new FailedSignIns(limits.failedSignIns);
  }

  /** Counts wrong credentials, and resolves when their refusal may be sent. */
  async holdBack(address: string | undefined, fingerprint: string | undefined): Promise<void> {
    const delay = this.failures.add(address, fingerprint);
    if (delay > 0) await this.delayed.wait(networkOf(address), () => sleep(delay));
  }
}

/**
 * Authenticates requests, bounds how many of them wait for that, and slows an address that keeps failing.
 *
 * While a request waits, its user is not known. So credentials that a user was last seen with count against that user's
 * share, and all others wait in a queue of their own, where a flood of made-up ones cannot keep those users out.
 */
export function createAuthentication(runtime: Runtime, queues: AuthQueues): Authenticate {
  const { recognised, unrecognised, delayed, failures, fingerprints, shares } = queues;

  return async (request, response, options) => {
    const { users } = runtime;
    const admit = (): Promise<Admission> => users.admit(request, options?.needsUser);
    const admission = await (users.isImmediate(request) ? admit() : inTurn(request, response, admit));
    if (!admission.refusal) return admission;

    const { outcome, status, message } = admission.refusal;
    if (outcome === "invalid-token") await queues.holdBack(request.address, users.fingerprintOf(request));
    const challenge = challengeFor(admission.refusal, users.authenticator?.resource);
    if (challenge !== undefined) response.setHeader("www-authenticate", challenge);
    throw new RpcError(codes.notAdmitted, message, { status });
  };

  async function inTurn(
    request: RequestHead,
    response: Pick<HttpResponse, "setHeader">,
    admit: () => Promise<Admission>,
  ): Promise<Admission> {
    const { address } = request;
    const fingerprint = runtime.users.fingerprintOf(request);
    if (fingerprint === undefined || !runtime.users.isGuessable(request)) return inQueue(fingerprint, admit);
    const wait = failures.takeTurn(address, fingerprint);
    if (wait === undefined) {
      response.setHeader("retry-after", "3");
      const message = "Too many wrong credentials have come from this address. Try again.";
      throw new RpcError(codes.notAdmitted, message, { status: 429 });
    }
    if (wait > 0) await delayed.wait(networkOf(address), () => sleep(wait));
    const admission = await inQueue(fingerprint, admit);
    if (!admission.refusal) failures.accept(address, fingerprint);
    return admission;
  }

  function inQueue(fingerprint: string | undefined, admit: () => Promise<Admission>): Promise<Admission> {
    const share = fingerprint === undefined ? undefined : shares.get(fingerprint);
    if (share !== undefined) return recognised.wait(share, admit);
    return unrecognised.wait(fingerprint ?? ANONYMOUS_SHARE, async () => {
      const admission = await admit();
      const user = admission.refusal ? undefined : admission.user;
      if (user && fingerprint !== undefined) remember(personOf({ remote: true, user }), fingerprint);
      return admission;
    });
  }

  function remember(share: string, fingerprint: string): void {
    forget(share);
    fingerprints.set(share, fingerprint);
    shares.set(fingerprint, share);
    if (fingerprints.size > REMEMBERED_USERS) forget(fingerprints.keys().next().value!);
  }

  function forget(share: string): void {
    const fingerprint = fingerprints.get(share);
    if (fingerprint !== undefined) shares.delete(fingerprint);
    fingerprints.delete(share);
  }
}

/** Bounds the HTTP messages that wait for `authenticate`, or for their session to be read. */
export class PendingAuth {
  readonly #quota: Quota;
  readonly #timeout: number;

  constructor({ openRequests, requestBytes, timeout }: ResolvedLimits) {
    this.#quota = new Quota(openRequests, requestBytes);
    this.#timeout = asDelay(timeout);
  }

  /** Settles as `work` does. It rejects with a 503 if there is no room to start the work, or if that takes too long. */
  wait<Result>(share: Share, work: () => Promise<Result>, bytes = 0): Promise<Result> {
    if (!this.#quota.hasRoom(share, bytes)) return Promise.reject(overloaded());
    this.#quota.add(share, bytes);
    let timer: Timer;
    return new Promise<Result>((resolve, reject) => {
      // Without a time-out, requests to a back end that hangs would fill the quota for good.
      const giveUp = (): void => reject(unavailable("The server took too long to check the request. Try again."));
      timer = setTimeout(giveUp, this.#timeout);
      work().then(resolve, reject);
    }).finally(() => {
      clearTimeout(timer);
      this.#quota.remove(share, bytes);
    });
  }
}
