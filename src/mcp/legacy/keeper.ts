import type { Client } from "../../core/context.ts";
import type { Message } from "../jsonrpc.ts";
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
