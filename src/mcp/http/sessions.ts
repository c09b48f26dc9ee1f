import { personOf, type Principal } from "../../access/principal.ts";
import { asDelay, unref } from "../../core/async.ts";
import type { Quota } from "../../core/capacity.ts";
import type { Client } from "../../core/context.ts";
import { digest, randomId } from "../../core/crypto.ts";
import { expiryAfter } from "../../core/limits.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { SessionRow } from "../../store/sessions.ts";
import { invalidRequest, overloaded, type OneWayMessage, type Params } from "../jsonrpc.ts";
import { sharedSessionStores, type SessionStore } from "../legacy/session-store.ts";
import { Session } from "../legacy/session.ts";
import { negotiate } from "../revisions.ts";
import type { PendingAuth } from "./authentication.ts";
import { SESSION_HEADER, type HttpRequest, type HttpResponse, type HttpResponseWriter } from "./message.ts";

/** A session's last use is written at most this often. */
const TOUCH_INTERVAL_MS = 5000;
/** How many idle sessions a process remembers, to save hashing their ids and reading their handshakes again. */
const MAX_IDLE_SESSIONS = 500;

/** A caller who has named a session. */
export type SessionPrincipal = Principal & { readonly session: string };

/** Adds the session that a request names to its caller. Returns undefined if it names none. */
export function withSession(
  request: HttpRequest,
  { remote, user, token, address, target, urlParams, loopbackUrl }: Principal,
): SessionPrincipal | undefined {
  const session = request.header(SESSION_HEADER);
  if (session === undefined) return undefined;
  // The fields are written out, since a spread here costs as much as the rest of a call. The type lets none be left out.
  const named = { remote, user, token, address, target, urlParams, loopbackUrl, session };
  return named satisfies Record<Exclude<keyof Principal, "via" | "profiles">, unknown>;
}

export function unknownSession(): Error {
  return invalidRequest('The session is unknown or has expired. Send "initialize" again.', 404);
}

/**
 * A message between replicas about a session. `remark` is a forwarded response or cancellation. It keeps that name
 * because replicas of different releases exchange it during a deploy.
 */
type SessionEvent = { readonly key: string } & ({ readonly remark: OneWayMessage } | { readonly end: true });

/** A session as this process has it. */
interface LocalSession {
  readonly session: Session;
  endStream?: (() => void) | undefined;
}

/**
 * The sessions of HTTP clients before protocol version 2026-07-28. They live in the store, and are checked against it for each request, so any
 * replica can serve any of them. A process needs one in memory only while a request or a stream of it is open there.
 */
export class Sessions {
  protected readonly runtime: Runtime;
  readonly #pendingAuth: PendingAuth;
  readonly #streams: Quota;
  readonly #sessionStoreOf: (key: string, principal: Principal) => SessionStore;
  /** The sessions that are in memory, by key. */
  readonly #live = new Map<string, LocalSession>();
  /** The keys of those sessions, by session id. */
  readonly #keys = new Map<string, string>();
  #forgetAt = MAX_IDLE_SESSIONS;

  constructor(runtime: Runtime, pendingAuth: PendingAuth, streams: Quota) {
    this.runtime = runtime;
    this.#pendingAuth = pendingAuth;
    this.#streams = streams;
    this.#sessionStoreOf = sharedSessionStores(runtime);
    runtime.store.events.on<SessionEvent>("session", (event) => {
      if ("remark" in event) this.#live.get(event.key)?.session.take(event.remark);
      else this.#stop(event.key);
    });
  }

  /** Creates a session. It is stored once its handshake has succeeded. */
  create(principal: Principal, _handshake: Params): { principal: SessionPrincipal; session: Session } {
    const named = { ...principal, session: randomId() };
    return {
      principal: named,
      session: new Session(this.runtime, this.#sessionStoreOf(this.#keyOf(named), principal)),
    };
  }

  /** Runs `work` with the caller's session. Throws a 404, which makes a client initialize again, if it has no such session. */
  async use(principal: SessionPrincipal, work: (session: Session) => Promise<void> | void, size = 0): Promise<void> {
    const key = this.#keyOf(principal);
    const row = await this.#pendingAuth.wait(this.runtime.shareOf(principal), () => this.#read(key, principal), size);
    const { session } = this.#live.get(key) ?? this.#restore(key, principal, row);
    session.severity = row.severity;
    return work(session);
  }

  /** Opens the session's stream of change notifications, in place of any that it has in this process. */
  stream(principal: SessionPrincipal, writer: HttpResponseWriter, response: HttpResponse): Promise<void> {
    const { store, limits } = this.runtime;
    const streams = this.#streams;
    const share = this.runtime.shareOf(principal);
    const key = this.#keyOf(principal);
    const keepFor = (ttl: number): Promise<void> =>
      store.sessions.set(key, "expires_at", expiryAfter(ttl)).catch(() => {});
    return this.use(principal, async (session) => {
      const live = this.#live.get(key)!;
      const earlier = live.endStream;
      if (!earlier && !streams.hasRoom(share)) throw overloaded();
      streams.add(share);
      const stopForwarding = session.forwardChanges(writer);
      const renewal = unref(setInterval(() => void keepFor(2 * limits.sessionTtl), asDelay(limits.sessionTtl)));
      const endStream = (): void => {
        streams.remove(share);
        stopForwarding();
        clearInterval(renewal);
        writer.end(undefined, 200);
        if (live.endStream !== endStream) return;
        live.endStream = undefined;
        void keepFor(limits.sessionTtl);
      };
      live.endStream = endStream;
      earlier?.();
      // An open stream means that the client is alive. Its expiry is later than any idle session's, so it is never
      // trimmed.
      await keepFor(2 * limits.sessionTtl);
      if (live.endStream !== endStream) return;
      writer.open();
      response.onDisconnect(() => {
        if (live.endStream === endStream) endStream();
      });
    });
  }

  async end(principal: SessionPrincipal): Promise<void> {
    const { store } = this.runtime;
    const key = this.#keyOf(principal);
    await this.use(principal, () => store.sessions.remove(key));
    await this.runtime.endSession(principal);
    store.events.publish("session", { key, end: true });
    this.#stop(key);
  }

  /** Ends the streams. The sessions stay in the store for the next process. */
  close(): void {
    for (const { endStream } of this.#live.values()) endStream?.();
  }

  #stop(key: string): void {
    const live = this.#live.get(key);
    live?.session.close("session-ended");
    live?.endStream?.();
  }

  /** Returns a session's key in the store. The id is not stored, since it acts as the password of an anonymous session. */
  #keyOf({ session }: SessionPrincipal): string {
    return this.#keys.get(session) ?? digest(session);
  }

  async #read(key: string, principal: Principal): Promise<SessionRow> {
    const { store, limits } = this.runtime;
    // An answer or a cancellation may reach another replica.
    await store.events.start();
    const row = await store.sessions.get(key);
    if (row?.owner !== personOf(principal)) throw unknownSession();
    const expiry = expiryAfter(limits.sessionTtl);
    // A store that cannot be written, as on a full disk, must not fail a call that needs no write.
    if (row.expires_at < expiry - Math.min(TOUCH_INTERVAL_MS, limits.sessionTtl / 10))
      await store.sessions.set(key, "expires_at", expiry).catch(() => {});
    return row;
  }

  #restore(key: string, principal: SessionPrincipal, { handshake, severity }: SessionRow): LocalSession {
    if (this.#live.size >= this.#forgetAt) this.#forgetIdle();
    const live = { session: new Session(this.runtime, this.#sessionStoreOf(key, principal)) };
    const [version, client] = JSON.parse(handshake) as [string, Client];
    live.session.restore(negotiate(version), client, severity);
    this.#live.set(key, live);
    this.#keys.set(principal.session, key);
    return live;
  }

  #forgetIdle(): void {
    for (const [key, { session, endStream }] of this.#live) if (session.isIdle && !endStream) this.#live.delete(key);
    for (const [id, key] of this.#keys) if (!this.#live.has(key)) this.#keys.delete(id);
    this.#forgetAt = this.#live.size + MAX_IDLE_SESSIONS;
  }
}
