import type { Client } from "../../core/client.ts";
import { asDelay, expiryAfter } from "../../core/limits.ts";
import { randomId } from "../../core/random.ts";
import { personOf } from "../../runtime/call/request.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { digest } from "../../store/digest.ts";
import type { SessionRow } from "../../store/sessions.ts";
import { overloaded, type Quota } from "../admission-control.ts";
import type { Peer } from "../exchange.ts";
import { invalidRequest } from "../jsonrpc.ts";
import { storeKeepers, type SessionStore, type OneWayMessage } from "../legacy/session-store.ts";
import { Session } from "../legacy/session.ts";
import { negotiate } from "../revisions.ts";
import type { HttpResponse } from "./message.ts";
import type { SessionPeer } from "./peer.ts";
import type { PendingAuth } from "./pending-auth.ts";
import type { HttpResponseWriter } from "./response-writer.ts";

/** A session's last use is written at most this often. */
const TOUCH = 5000;
/** How many idle sessions a process remembers, to save hashing their ids and reading their handshakes again. */
const REMEMBERED = 500;

type SessionEvent = { readonly key: string } & ({ readonly remark: OneWayMessage } | { readonly end: true });

/** A session as this process has it. */
interface Live {
  readonly session: Session;
  endStream?: (() => void) | undefined;
}

/**
 * The sessions of 2025-era HTTP clients. They live in the store, and are checked against it for each request, so any
 * replica can serve any of them. A process needs one in memory only while a request or a stream of it is open there.
 */
export class Sessions {
  readonly #runtime: Runtime;
  readonly #pendingAuth: PendingAuth;
  readonly #streams: Quota;
  readonly #keeperOf: (key: string, peer: Peer) => SessionStore;
  /** By key. */
  readonly #live = new Map<string, Live>();
  /** The keys of those, by id. */
  readonly #keys = new Map<string, string>();
  #forgetAt = REMEMBERED;

  constructor(runtime: Runtime, pendingAuth: PendingAuth, streams: Quota) {
    this.#runtime = runtime;
    this.#pendingAuth = pendingAuth;
    this.#streams = streams;
    this.#keeperOf = storeKeepers(runtime);
    runtime.store.events.on<SessionEvent>("session", (event) => {
      if ("remark" in event) this.#live.get(event.key)?.session.take(event.remark);
      else this.#stop(event.key);
    });
  }

  /** It is stored once its handshake has succeeded. */
  create(peer: Peer): { peer: SessionPeer; session: Session } {
    const named = { ...peer, session: randomId() };
    return { peer: named, session: new Session(this.#runtime, this.#keeperOf(this.#keyOf(named), peer)) };
  }

  /** Throws the 404 that tells a client to start anew, also for a session that is somebody else's. */
  async use(peer: SessionPeer, work: (session: Session) => Promise<void> | void, size = 0): Promise<void> {
    const key = this.#keyOf(peer);
    const row = await this.#pendingAuth.wait(this.#runtime.shareOf(peer), () => this.#read(key, peer), size);
    const { session } = this.#live.get(key) ?? this.#restore(key, peer, row);
    session.severity = row.severity;
    return work(session);
  }

  /** Opens the session's stream of change notifications, in place of any that it has in this process. */
  stream(peer: SessionPeer, writer: HttpResponseWriter, response: HttpResponse): Promise<void> {
    const { store, limits } = this.#runtime;
    const streams = this.#streams;
    const share = this.#runtime.shareOf(peer);
    const key = this.#keyOf(peer);
    const keepFor = (ttl: number): Promise<void> =>
      store.sessions.set(key, "expires_at", expiryAfter(ttl)).catch(() => {});
    return this.use(peer, async (session) => {
      const live = this.#live.get(key)!;
      const earlier = live.endStream;
      if (!earlier && !streams.hasRoom(share)) throw overloaded();
      streams.add(share);
      const stopForwarding = session.forwardChanges(writer);
      const renewal = setInterval(() => void keepFor(2 * limits.sessionTtl), asDelay(limits.sessionTtl)).unref();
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
      // A stream shows a live client. With a later expiry than any idle session can have, it is never trimmed.
      await keepFor(2 * limits.sessionTtl);
      if (live.endStream !== endStream) return;
      writer.open();
      response.onLeave(() => live.endStream === endStream && endStream());
    });
  }

  async end(peer: SessionPeer): Promise<void> {
    const { store } = this.#runtime;
    const key = this.#keyOf(peer);
    await this.use(peer, () => store.sessions.remove(key));
    await this.#runtime.endSession(peer);
    store.events.publish("session", { key, end: true });
    this.#stop(key);
  }

  /** The sessions themselves stay, for the next process. */
  close(): void {
    for (const { endStream } of this.#live.values()) endStream?.();
  }

  #stop(key: string): void {
    const live = this.#live.get(key);
    live?.session.close("the client ended its session");
    live?.endStream?.();
  }

  /** The store never holds a session's id itself, which is as good as a password for an anonymous one. */
  #keyOf({ session }: SessionPeer): string {
    return this.#keys.get(session) ?? digest(session);
  }

  async #read(key: string, peer: Peer): Promise<SessionRow> {
    const { store, limits } = this.#runtime;
    // An answer or a cancellation may reach another replica.
    await store.events.start();
    const row = await store.sessions.get(key);
    if (row?.owner !== personOf(peer))
      throw invalidRequest('The session is unknown or has expired. Send "initialize" again.', 404);
    const expiry = expiryAfter(limits.sessionTtl);
    // A store that cannot be written, as on a full disk, must not fail a call that needs no write.
    if (row.expires_at < expiry - Math.min(TOUCH, limits.sessionTtl / 10))
      await store.sessions.set(key, "expires_at", expiry).catch(() => {});
    return row;
  }

  #restore(key: string, peer: SessionPeer, { handshake, severity }: SessionRow): Live {
    if (this.#live.size >= this.#forgetAt) this.#forgetIdle();
    const live = { session: new Session(this.#runtime, this.#keeperOf(key, peer)) };
    const [version, client] = JSON.parse(handshake) as [string, Client];
    live.session.restore(negotiate(version), client, severity);
    this.#live.set(key, live);
    this.#keys.set(peer.session, key);
    return live;
  }

  #forgetIdle(): void {
    for (const [key, { session, endStream }] of this.#live) if (session.isIdle && !endStream) this.#live.delete(key);
    for (const [id, key] of this.#keys) if (!this.#live.has(key)) this.#keys.delete(id);
    this.#forgetAt = this.#live.size + REMEMBERED;
  }
}
