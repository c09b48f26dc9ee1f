import { ANONYMOUS_SHARE } from "../../core/capacity.ts";
import type { Client } from "../../core/client.ts";
import { expiryAfter } from "../../core/limits.ts";
import { personOf } from "../../runtime/call/request.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { overloaded, Quota } from "../admission-control.ts";
import type { Peer } from "../exchange.ts";
import type { Message } from "../jsonrpc.ts";
import type { Revision } from "../revisions.ts";

/** How many answers and cancellations may be on their way to the other replicas. */
const MAX_FORWARDED = 200;

/** A message that needs no answer. */
export type OneWayMessage = Exclude<Message, { type: "request" }>;

/** Where a session's settings are kept between requests. */
export interface SessionStore {
  open(revision: Revision, client: Client, severity: number): Promise<void>;
  setSeverity(severity: number): Promise<void>;
  subscriptions(): Promise<readonly string[]>;
  editSubscriptions(edit: (uris: readonly string[]) => string[]): Promise<void>;
  /** Gets a remark that is for nothing in this process to the others. */
  passOn(message: OneWayMessage): void;
}

/** For a session that lasts as long as its connection. */
export function inMemory(): SessionStore {
  let uris: readonly string[] = [];
  return {
    async open() {},
    async setSeverity() {},
    subscriptions: async () => uris,
    async editSubscriptions(edit) {
      uris = edit(uris);
    },
    passOn() {},
  };
}

/** Makes the keepers of sessions that live in the store, where any replica finds them. */
export function storeKeepers(runtime: Runtime): (key: string, peer: Peer) => SessionStore {
  const { store, limits } = runtime;
  const forwarded = new Quota(MAX_FORWARDED, Infinity);
  // Counted apart, because only a user's new session may make another user's go.
  const created = { anonymous: 0, user: 0 };

  async function trimNowAndThen(owner: string, latest: number): Promise<void> {
    if (!Number.isFinite(limits.sessions)) return;
    const kind = owner === ANONYMOUS_SHARE ? "anonymous" : "user";
    const isDue = created[kind] % Math.ceil(limits.sessions / 100) === 0;
    created[kind]++;
    if (isDue) await store.sessions.trim(limits.sessions, latest, owner);
  }

  return (key, peer) => {
    const owner = personOf(peer);
    const share = runtime.shareOf(peer);
    return {
      async open(revision, client, severity) {
        const handshake = JSON.stringify([revision.version, client]);
        const expires_at = expiryAfter(limits.sessionTtl);
        await store.sessions.add(key, { owner, handshake, severity, subscriptions: "[]", expires_at });
        await trimNowAndThen(owner, expires_at);
      },
      setSeverity: (severity) => store.sessions.set(key, "severity", severity),
      subscriptions: async () => JSON.parse((await store.sessions.get(key))?.subscriptions ?? "[]") as string[],
      editSubscriptions: (edit) =>
        store.sessions.editSubscriptions(key, (text) => JSON.stringify(edit(JSON.parse(text) as string[]))),
      passOn(message) {
        if (!forwarded.hasRoom(share)) throw overloaded();
        forwarded.add(share);
        store.events.publish("session", { key, remark: message });
        void store.events.flush().then(() => forwarded.remove(share));
      },
    };
  };
}
