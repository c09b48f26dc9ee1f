import { personOf } from "../../access/principal.ts";
import type { User } from "../../core/access.ts";
import { asDelay, type Timer } from "../../core/async.ts";
import { ANONYMOUS_SHARE, Quota, type Share } from "../../core/capacity.ts";
import type { ResolvedLimits } from "../../core/limits.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Users } from "../../runtime/users.ts";
import { overloaded, RpcError, unavailable } from "../jsonrpc.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";

/** This code is outside the range that JSON-RPC and MCP reserve. Clients act on the HTTP status. */
const NOT_ADMITTED = -31_001;

const REMEMBERED_USERS = 10_000;

/**
 * Authenticates requests, and bounds how many of them wait for that.
 *
 * While a request waits, its user is not known. So credentials that a user was last seen with count against that user's
 * share, and all others wait in a queue of their own, where a flood of made-up ones cannot keep those users out.
 */
export class Authentication {
  readonly #runtime: Runtime;
  readonly #recognised: PendingAuth;
  readonly #unrecognised: PendingAuth;
  /** The fingerprint of each user's latest credentials, by share. The oldest is first. */
  readonly #fingerprints = new Map<string, string>();
  /** The same pairs, by fingerprint. */
  readonly #shares = new Map<string, string>();

  constructor(runtime: Runtime, pendingAuth: PendingAuth) {
    this.#runtime = runtime;
    this.#recognised = pendingAuth;
    this.#unrecognised = new PendingAuth(runtime.limits);
  }

  /** Returns the user who sent a request. For a refusal, it sets `WWW-Authenticate` and rejects with a 401, 403 or 503. */
  userOf(request: HttpRequest, response: HttpResponse): Promise<User | undefined> {
    const { users } = this.#runtime;
    if (users.isImmediate) return admit(users, request, response);
    const fingerprint = users.fingerprintOf(request);
    const share = fingerprint === undefined ? undefined : this.#shares.get(fingerprint);
    if (share !== undefined) return this.#recognised.wait(share, () => admit(users, request, response));
    return this.#unrecognised.wait(fingerprint ?? ANONYMOUS_SHARE, async () => {
      const user = await admit(users, request, response);
      if (user && fingerprint !== undefined) this.#remember(personOf({ remote: true, user }), fingerprint);
      return user;
    });
  }

  #remember(share: string, fingerprint: string): void {
    this.#forget(share);
    this.#fingerprints.set(share, fingerprint);
    this.#shares.set(fingerprint, share);
    if (this.#fingerprints.size > REMEMBERED_USERS) this.#forget(this.#fingerprints.keys().next().value!);
  }

  #forget(share: string): void {
    const fingerprint = this.#fingerprints.get(share);
    if (fingerprint !== undefined) this.#shares.delete(fingerprint);
    this.#fingerprints.delete(share);
  }
}

async function admit(users: Users, request: HttpRequest, response: HttpResponse): Promise<User | undefined> {
  const admission = await users.admit(request);
  if (!admission.refusal) return admission.user;
  const { status, message } = admission.refusal;
  const challenge = users.challengeFor(admission.refusal);
  if (challenge !== undefined) response.setHeader("www-authenticate", challenge);
  throw new RpcError(NOT_ADMITTED, message, { status });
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
