import { challengeFor } from "../../access/authenticate.ts";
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

/** Returns the user who sent a request. For a refusal, it sets `WWW-Authenticate` and rejects with a 401, 403 or 503. */
export type Authenticate = (request: HttpRequest, response: HttpResponse) => Promise<User | undefined>;

/** The requests that wait to be authenticated, and the credentials that decide which queue a request joins. */
export class AuthQueues {
  readonly recognised: PendingAuth;
  readonly unrecognised: PendingAuth;
  /** The fingerprint of each user's latest credentials, by share. The oldest is first. */
  readonly fingerprints: Map<string, string> = new Map();
  /** The same pairs, by fingerprint. */
  readonly shares: Map<string, string> = new Map();

  constructor(limits: ResolvedLimits) {
    this.recognised = new PendingAuth(limits);
    this.unrecognised = new PendingAuth(limits);
  }
}

/**
 * Authenticates requests, and bounds how many of them wait for that.
 *
 * While a request waits, its user is not known. So credentials that a user was last seen with count against that user's
 * share, and all others wait in a queue of their own, where a flood of made-up ones cannot keep those users out.
 */
export function createAuthentication(runtime: Runtime, queues: AuthQueues): Authenticate {
  const { recognised, unrecognised, fingerprints, shares } = queues;

  return (request, response) => {
    const { users } = runtime;
    if (users.isImmediate) return admit(users, request, response);
    const fingerprint = users.fingerprintOf(request);
    const share = fingerprint === undefined ? undefined : shares.get(fingerprint);
    if (share !== undefined) return recognised.wait(share, () => admit(users, request, response));
    return unrecognised.wait(fingerprint ?? ANONYMOUS_SHARE, async () => {
      const user = await admit(users, request, response);
      if (user && fingerprint !== undefined) remember(personOf({ remote: true, user }), fingerprint);
      return user;
    });
  };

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

async function admit(users: Users, request: HttpRequest, response: HttpResponse): Promise<User | undefined> {
  const admission = await users.admit(request);
  if (!admission.refusal) return admission.user;
  const { status, message } = admission.refusal;
  const challenge = challengeFor(admission.refusal, users.authenticator?.resource);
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
