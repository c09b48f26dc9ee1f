import type { Client } from "../../core/client.ts";
import { expiryAfter } from "../../core/limits.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Message } from "../jsonrpc.ts";
import { overloaded } from "../ledger.ts";
import type { Revision } from "../revisions.ts";

/** A message that needs no answer. */
export type Remark = Exclude<Message, { type: "request" }>;

/** Where a session's settings are kept between requests. */
export interface Keeper {
  open(revision: Revision, client: Client, severity: number): Promise<void>;
  setSeverity(severity: number): Promise<void>;
  subscriptions(): Promise<readonly string[]>;
  editSubscriptions(edit: (uris: readonly string[]) => string[]): Promise<void>;
  /** Gets a remark that is for nothing in this process to the others. */
  passOn(remark: Remark): void;
}

/** For a session that lasts as long as its connection. */
export function inMemory(): Keeper {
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
export function storeKeepers({ store, limits }: Runtime): (key: string, owner: string) => Keeper {
  let created = 0;
  return (key, owner) => ({
    async open(revision, client, severity) {
      const handshake = JSON.stringify([revision.version, client]);
      const expires_at = expiryAfter(limits.sessionTtl);
      await store.sessions.add(key, { owner, handshake, severity, subscriptions: "[]", expires_at });
      if (Number.isFinite(limits.sessions) && created++ % Math.ceil(limits.sessions / 100) === 0)
        await store.sessions.trim(limits.sessions, expires_at);
    },
    setSeverity: (severity) => store.sessions.set(key, "severity", severity),
    subscriptions: async () => JSON.parse((await store.sessions.get(key))?.subscriptions ?? "[]") as string[],
    editSubscriptions: (edit) =>
      store.sessions.editSubscriptions(key, (text) => JSON.stringify(edit(JSON.parse(text) as string[]))),
    passOn(remark) {
      if (store.events.isCongested) throw overloaded();
      store.events.publish("session", { key, remark });
    },
  });
}
