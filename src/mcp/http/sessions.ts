import type { Client } from "../../core/context.ts";
import { asDelay, expiryAfter } from "../../core/limits.ts";
import { randomId } from "../../core/random.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { digest } from "../../store/digest.ts";
import type { SessionRow } from "../../store/sessions.ts";
import type { Peer } from "../exchange.ts";
import { invalidRequest } from "../jsonrpc.ts";
import { negotiate } from "../revisions.ts";
import { Session, type Keeper, type Remark } from "../session.ts";
import type { HttpResponse } from "./message.ts";
import type { HttpOutlet } from "./outlet.ts";

/** A session's last use is written at most this often. */
const TOUCH = 5000;

type SessionEvent = { readonly key: string } & ({ readonly remark: Remark } | { readonly end: true });

/** A peer that has named its session. */
export type SessionPeer = Peer & { readonly session: string };

/**
 * The sessions of 2025-era HTTP clients. They live in the store, and are read from it for each request, so any replica
 * can serve any of them. A process holds one in memory only while a request or a stream of it is open there.
 */
export class Sessions {
  readonly #runtime: Runtime;
  readonly #live = new Map<string, { readonly session: Session; row?: SessionRow; endStream?: () => void }>();
  #created = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    runtime.store.events.on<SessionEvent>("session", (event) => {
      if ("remark" in event) this.#live.get(event.key)?.session.take(event.remark);
      else this.#stop(event.key);
    });
  }

  /** It is stored once its handshake has succeeded. */
  create(peer: Peer): { peer: SessionPeer; session: Session } {
    const named = { ...peer, session: randomId() };
    return { peer: named, session: new Session(this.#runtime, this.#keeperOf(keyOf(named), named)) };
  }

  /** Throws the 404 that tells a client to start anew, also for a session that is somebody else's. */
  async use(peer: SessionPeer, work: (session: Session) => Promise<void> | void): Promise<void> {
    const { store, limits } = this.#runtime;
    const key = keyOf(peer);
    // An answer or a cancellation may reach another replica.
    await store.events.start();
    const row = await store.sessions.get(key);
    if (row?.owner !== ownerOf(peer))
      throw invalidRequest('The session is unknown or has expired. Send "initialize" again.', 404);
    const expiry = expiryAfter(limits.sessionTtl);
    // A store that cannot be written, as on a full disk, must not fail a call that needs no write.
    if (row.expires_at < expiry - Math.min(TOUCH, limits.sessionTtl / 10))
      await store.sessions.set(key, "expires_at", expiry).catch(() => {});

    const live = this.#live.get(key) ?? { session: new Session(this.#runtime, this.#keeperOf(key, peer)) };
    if (live.row !== row) {
      const [version, client] = JSON.parse(row.handshake) as [string, Client];
      live.session.restore(negotiate(version), client, row.severity);
      live.row = row;
    }
    this.#live.set(key, live);
    try {
      return work(live.session);
    } finally {
      this.#release(key);
    }
  }

  /** Opens the session's stream of change notifications, in place of any that it has in this process. */
  stream(peer: SessionPeer, outlet: HttpOutlet, response: HttpResponse): Promise<void> {
    const { store, limits } = this.#runtime;
    const key = keyOf(peer);
    const keepFor = (ttl: number): Promise<void> =>
      store.sessions.set(key, "expires_at", expiryAfter(ttl)).catch(() => {});
    return this.use(peer, async (session) => {
      const live = this.#live.get(key)!;
      const stopForwarding = session.forwardChanges(outlet);
      const renewal = setInterval(() => void keepFor(2 * limits.sessionTtl), asDelay(limits.sessionTtl)).unref();
      const endStream = (): void => {
        stopForwarding();
        clearInterval(renewal);
        outlet.end(undefined, 200);
        if (live.endStream !== endStream) return;
        delete live.endStream;
        this.#release(key);
        void keepFor(limits.sessionTtl);
      };
      const earlier = live.endStream;
      live.endStream = endStream;
      earlier?.();
      // A stream shows a live client. With a later expiry than any idle session, no flood of those can evict it.
      await keepFor(2 * limits.sessionTtl);
      if (live.endStream !== endStream) return;
      outlet.open();
      response.onLeave(() => live.endStream === endStream && endStream());
    });
  }

  async end(peer: SessionPeer): Promise<void> {
    const { store } = this.#runtime;
    const key = keyOf(peer);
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

  #release(key: string): void {
    const live = this.#live.get(key);
    if (live && live.session.isIdle && !live.endStream) this.#live.delete(key);
  }

  #keeperOf(key: string, peer: Peer): Keeper {
    const { store, limits } = this.#runtime;
    const { sessions } = store;
    return {
      open: async (revision, client, severity) => {
        const handshake = JSON.stringify([revision.version, client]);
        await sessions.add(key, {
          owner: ownerOf(peer),
          handshake,
          severity,
          subscriptions: "[]",
          expires_at: expiryAfter(limits.sessionTtl),
        });
        if (Number.isFinite(limits.sessions) && this.#created++ % Math.ceil(limits.sessions / 100) === 0)
          await sessions.trim(limits.sessions);
      },
      setSeverity: (severity) => sessions.set(key, "severity", severity),
      subscriptions: async () => JSON.parse((await sessions.get(key))?.subscriptions ?? "[]") as string[],
      editSubscriptions: (edit) =>
        sessions.editSubscriptions(key, (text) => JSON.stringify(edit(JSON.parse(text) as string[]))),
      passOn(remark) {
        if (store.events.isCongested) throw invalidRequest("The server is overloaded. Try again.", 503);
        store.events.publish("session", { key, remark });
      },
      onIdle: () => this.#release(key),
    };
  }
}

/** The store never holds a session's id itself, which is as good as a password for an anonymous one. */
function keyOf({ session }: SessionPeer): string {
  return digest(session);
}

function ownerOf({ user }: Peer): string {
  return user ? JSON.stringify(String(user.id)) : "null";
}
