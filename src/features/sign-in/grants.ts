// A grant is one user's sign-in with one client. This file lists and revokes them, and needs only the store.
import { sleep } from "../../core/async.ts";
import { digest } from "../../core/crypto.ts";
import { withLock } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import { recordsOf, TOKEN_LEASE_MS } from "./storage.ts";

/** What is stored with a grant in the clear, for the operator. */
export interface GrantMetadata {
  readonly user: string;
  readonly email?: string | undefined;
  readonly client: string;
}

export interface GrantName {
  /** Stands for the user in tokens, which must not show the user's own id. */
  readonly userKey: string;
  readonly id: string;
}

export interface Grant extends GrantName, GrantMetadata {
  readonly scopes: readonly string[];
  readonly createdAt: number;
  readonly expiresAt: number;
}

/** The fields that are read of the library's record. */
interface StoredGrant {
  readonly id: string;
  readonly scope: string[];
  readonly createdAt: number;
  readonly metadata: GrantMetadata;
}

export function userKeyOf(providerIssuer: string, id: string): string {
  return digest([providerIssuer, id]).slice(0, 22);
}

/** Returns the grant that a code or a token says it belongs to. */
export function grantOf(token: string): GrantName {
  const [userKey = "", id = ""] = token.split(":");
  return { userKey, id };
}

/** Runs `work` while nothing else, on any replica, changes the grant. */
export function withGrant<Result>(store: Store, grant: GrantName, work: () => Promise<Result>): Promise<Result> {
  return withLock(store, `sign-in ${digest([grant.userKey, grant.id])}`, work);
}

export async function isGranted(store: Store, { userKey, id }: GrantName): Promise<boolean> {
  return (await recordsOf(store, "grant").get(`grant:${userKey}:${id}`)) !== undefined;
}

/** Lists the grants, the oldest first. With `user`, it lists only those of the user with that id or email address. */
export async function listGrants(store: Store, user?: string): Promise<Grant[]> {
  const records = recordsOf(store, "grant");
  const grants: Grant[] = [];
  for (let page = await records.list(); page.length > 0; page = await records.list({ after: page.at(-1)!.key })) {
    for (const { owner, value, expiresAt } of page) {
      const { id, scope, createdAt, metadata } = JSON.parse(value) as StoredGrant;
      if (user !== undefined && metadata.user !== user && metadata.email !== user.toLowerCase()) continue;
      grants.push({ id, userKey: owner, ...metadata, scopes: scope, createdAt: createdAt * 1000, expiresAt });
    }
  }
  return grants.toSorted((a, b) => a.createdAt - b.createdAt);
}

/** Revokes grants, and signs their users out of the server's pages. Once it resolves, no replica accepts their tokens. */
export async function revokeGrants(store: Store, grants: readonly GrantName[]): Promise<void> {
  for (const grant of grants) {
    await withGrant(store, grant, () => deleteGrant(store, grant));
    await recordsOf(store, "browser").deleteAll({ owner: grant.userKey });
  }
  await sleep(TOKEN_LEASE_MS);
}

/** Deletes a grant and its tokens. The caller holds the grant's lock, and afterwards waits for `TOKEN_LEASE_MS`. */
export async function deleteGrant(store: Store, { userKey, id }: GrantName): Promise<void> {
  // The tokens go first, so that after a failure the grant is still listed, and can be revoked again.
  await recordsOf(store, "token").deleteAll({ prefix: `token:${userKey}:${id}:` });
  await recordsOf(store, "grant").delete(`grant:${userKey}:${id}`);
  await recordsOf(store, "used-token").deleteAll({ owner: `${userKey}:${id}` });
}
