import { userKey } from "../../access/principal.ts";
import { SetupError } from "../../core/errors.ts";
import { disconnectAll } from "../../features/accounts/connections.ts";
import { listGrants, revokeGrants, type Grant } from "../../features/sign-in/grants.ts";
import { withApps, type OpenStore, type StoreFlags } from "../open/store.ts";
import { formatExpiry, plural, print, printJson, printNote, printTables, toIsoTime } from "../terminal.ts";

export async function list(flags: StoreFlags & { user?: string; json?: boolean }): Promise<void> {
  const { results, where } = await withApps(flags, (open) => grantsIn(open, flags.user));
  const grants = results.flatMap(({ value, app }) =>
    value.map(({ id, user, email, client, scopes, createdAt, expiresAt }) => {
      const times = { createdAt: toIsoTime(createdAt), expiresAt: formatExpiry(expiresAt) };
      return { id, user, email, client, scopes, ...times, app };
    }),
  );
  if (grants.length === 0) printNote(`No grants${flags.user === undefined ? "" : ` of ${flags.user}`} in ${where}.`);
  if (flags.json) return printJson({ grants });
  printTables([
    ["GRANT", "USER", "EMAIL", "CLIENT", "SCOPES", "SINCE"],
    ...grants.map(({ id, user, email = "", client, scopes, createdAt, app }) => {
      return [id, app === undefined ? user : `${user} (${app})`, email, client, scopes.join(" "), createdAt];
    }),
  ]);
}

export async function revoke(user: string, flags: StoreFlags & { grant?: string }): Promise<void> {
  const { results, where } = await withApps(flags, async (open) => {
    const grants = (await grantsIn(open, user)).filter(({ id }) => id === (flags.grant ?? id));
    if (grants.length > 0) await revokeGrants(open.store, grants);
    for (const grant of grants)
      open.audit?.(
        { event: "consent", kind: "sign-in", name: grant.client, outcome: "revoked" },
        { operatorFor: userKey(grant.user) },
      );
    return grants.length;
  });
  const count = results.reduce((sum, { value }) => sum + value, 0);
  if (count === 0) throw new SetupError(`${user} has no such grant in ${where}. See: toolwright sign-in list`);
  print(`Revoked ${plural(count, "grant")} of ${user}. They can sign in again unless allow() refuses them.`);
}

export async function disconnect(user: string, flags: StoreFlags): Promise<void> {
  const { results, where } = await withApps(flags, async ({ store, audit }) => {
    const names = store.mayHaveData ? await disconnectAll(store, user) : [];
    for (const name of names)
      audit?.({ event: "account", name, outcome: "disconnected" }, { operatorFor: userKey(user) });
    return names;
  });
  const names = results.flatMap(({ value }) => value);
  if (names.length === 0) throw new SetupError(`The user with the id ${user} has no connected account in ${where}.`);
  print(`Deleted the tokens of ${user} for: ${names.join(", ")}`);
}

async function grantsIn({ store }: OpenStore, user: string | undefined): Promise<Grant[]> {
  return store.mayHaveData ? listGrants(store, user) : [];
}
