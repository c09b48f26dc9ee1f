import { personOf, type Principal } from "../../access/principal.ts";
import { ANONYMOUS_SHARE, Quota } from "../../core/capacity.ts";
import type { Client } from "../../core/context.ts";
import { expiryAfter } from "../../core/limits.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { overloaded, type OneWayMessage } from "../jsonrpc.ts";
import type { Revision } from "../revisions.ts";

/** How many answers and cancellations may be on their way to the other replicas. */
const MAX_FORWARDED = 200;

/** Where a session's settings are kept between requests. */
export interface SessionStore {
  open(revision: Revision, client: Client, severity: number): Promise<void>;
  setSeverity(severity: number): Promise<void>;
  subscriptions(): Promise<readonly string[]>;
  editSubscriptions(edit: (uris: readonly string[]) => string[]): Promise<void>;
  /** Forwards a response or cancellation to the other replicas when no local request matches it. */
  forward(message: OneWayMessage): void;
}

/** Makes the store of a session that lasts as long as its connection. */
export function memorySessionStore(): SessionStore {
  let uris: readonly string[] = [];
  return {
    async open() {},
    async setSeverity() {},
    subscriptions: async () => uris,
    async editSubscriptions(edit) {
      uris = edit(uris);
    },
    forward() {},
  };
}

/** Returns a function that makes the `SessionStore` of an HTTP session. It lives in the store, where any replica finds it. */
export function sharedSessionStores(runtime: Runtime): (key: string, principal: Principal) => SessionStore {
  const { store, limits } = runtime;
  const forwarded = new Quota(MAX_FORWARDED);
  // The two kinds are counted separately, because only a user's new session may evict another user's.
  const created = { anonymous: 0, user: 0 };

  async function trimPeriodically(owner: string, latest: number): Promise<void> {
    if (!Number.isFinite(limits.sessions)) return;
    const kind = owner === ANONYMOUS_SHARE ? "anonymous" : "user";
    const period = Math.ceil(limits.sessions / 100);
    // A runtime that serves one request cannot count, so chance decides.
    const isDue = runtime.isStateless ? Math.random() * period < 1 : created[kind] % period === 0;
    created[kind]++;
    if (isDue) await store.sessions.trim(limits.sessions, latest, owner);
  }

  return (key, principal) => {
    const owner = personOf(principal);
    const share = runtime.shareOf(principal);
    return {
      async open(revision, client, severity) {
        const handshake = JSON.stringify([revision.version, client]);
        const expires_at = expiryAfter(limits.sessionTtl);
        await store.sessions.add(key, { owner, handshake, severity, subscriptions: "[]", expires_at });
        await trimPeriodically(owner, expires_at);
      },
      setSeverity: (severity) => store.sessions.set(key, "severity", severity),
      subscriptions: async () => JSON.parse((await store.sessions.get(key))?.subscriptions ?? "[]") as string[],
      editSubscriptions: (edit) =>
        store.sessions.editSubscriptions(key, (text) => JSON.stringify(edit(JSON.parse(text) as string[]))),
      forward(message) {
        if (!forwarded.hasRoom(share)) throw overloaded();
        forwarded.add(share);
        store.events.publish("session", { key, remark: message });
        void store.events.flush().then(() => forwarded.remove(share));
      },
    };
  };
}
