// A connection is one user's tokens for one of the app's `accounts`. It is encrypted in the store.
import { userKey } from "../../access/principal.ts";
import type { User } from "../../core/access.ts";
import { digest, sign } from "../../core/crypto.ts";
import { ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { Provider } from "../../core/provider.ts";
import { linkTo } from "../../core/public-url.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { EncryptedRecords, secretsOf } from "../../store/encryption.ts";
import { Records, withLock } from "../../store/records.ts";
import type { Store } from "../../store/store.ts";
import { settingsOf } from "../sign-in/provider-settings.ts";
import { refreshTokens, UpstreamError, type UpstreamTokens } from "../sign-in/upstream.ts";

const KIND = "account";
/** A token is refreshed this long before it expires, so that a call has time to use it. */
const REFRESH_MARGIN_MS = 60_000;

/** One user's account at one provider, whether or not it is connected. */
export interface Account {
  readonly name: string;
  readonly provider: Provider;
  /** The key of its user. */
  readonly owner: string;
  /** The key of its record, which is also the id that its waiting calls share. */
  readonly id: string;
}

interface Connection {
  readonly tokens: UpstreamTokens;
  /** The provider's address and our client's id there, at the time of connecting. */
  readonly client: string;
  /** The scopes that the user was asked for. */
  readonly scopes: readonly string[];
}

export class Connections {
  readonly #runtime: Runtime;
  readonly #records: EncryptedRecords;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#records = new EncryptedRecords(runtime.store, KIND, runtime.log);
  }

  /** Encrypts every connection under the current key. Throws if the store has no key. */
  reencrypt(): Promise<void> {
    return this.#records.reencrypt();
  }

  /** Returns undefined if the app has no account of that name. */
  accountOf(user: User, name: string): Account | undefined {
    const provider = getOwn(this.#runtime.catalog.app.config.accounts, name) as Provider | undefined;
    const owner = userKey(user.id);
    return provider && { name, provider, owner, id: `${name}:${digest(owner)}` };
  }

  /** Returns the address of an account's page. Its tag says whose link it is, without naming that user or signing anyone in. */
  async linkFor(account: Account): Promise<string> {
    const [tag] = await this.tagsOf(account);
    return linkTo(this.#runtime.catalog.app.config.url!, `accounts/${account.name}?for=${tag}`);
  }

  /** Returns the account's tag under each of the store's keys, the current one first. */
  async tagsOf({ id }: Account): Promise<string[]> {
    const secrets = await secretsOf(this.#runtime.store);
    return secrets.map((secret) => sign(`account link ${id}`, secret).slice(0, 22));
  }

  async isConnected(account: Account): Promise<boolean> {
    return (await this.#read(account)) !== undefined;
  }

  /**
   * Returns a token that can be used, or undefined if the user has to connect the account. `rejected` is a token that the
   * provider's API has refused.
   */
  async accessToken(account: Account, rejected: string | undefined): Promise<string | undefined> {
    const isGood = ({ accessToken, expiresAt = Infinity }: UpstreamTokens, margin = REFRESH_MARGIN_MS): boolean =>
      accessToken !== rejected && expiresAt > Date.now() + margin;
    const seen = await this.#read(account);
    if (!seen || isGood(seen.tokens)) return seen?.tokens.accessToken;

    // A provider may revoke a grant whose refresh token is used twice, so only one call on any replica refreshes it.
    return whileLocked(this.#runtime.store, account.id, async () => {
      const connection = await this.#read(account);
      if (!connection || connection.tokens.accessToken !== seen.tokens.accessToken)
        return connection?.tokens.accessToken;
      try {
        const tokens = await refreshTokens(account.provider, connection.tokens);
        await this.#write(account, { ...connection, tokens });
        return tokens.accessToken;
      } catch (error) {
        if (!(error instanceof UpstreamError)) throw error;
        const isOutage = error.kind === "unavailable";
        if (isOutage) this.#runtime.log("warn", `Cannot refresh an account "${account.name}". ${error.message}`);
        if (isGood(connection.tokens, 0)) return connection.tokens.accessToken;
        if (isOutage)
          throw new ToolError(`${account.provider.title} cannot renew the user's access now. Try again later.`);
        await this.#records.delete(account.id);
        return undefined;
      }
    });
  }

  connect(account: Account, tokens: UpstreamTokens): Promise<void> {
    const { scopes = [] } = settingsOf(account.provider);
    return whileLocked(this.#runtime.store, account.id, () =>
      this.#write(account, { tokens, client: clientOf(account), scopes }),
    );
  }

  disconnect(account: Account): Promise<void> {
    return whileLocked(this.#runtime.store, account.id, () => this.#records.delete(account.id));
  }

  /** A connection does not count once the app names another provider or client, or needs scopes that were not asked for. */
  async #read(account: Account): Promise<Connection | undefined> {
    const record = await this.#records.get(account.id);
    if (!record) return undefined;
    const connection = JSON.parse(record.value) as Connection;
    const { scopes = [] } = settingsOf(account.provider);
    const fits = connection.client === clientOf(account) && scopes.every((scope) => connection.scopes.includes(scope));
    return fits ? connection : undefined;
  }

  #write({ id, owner }: Account, { tokens, ...rest }: Connection): Promise<void> {
    // The ID token's claims are personal data that nothing here needs.
    const value = JSON.stringify({ ...rest, tokens: { ...tokens, claims: undefined } });
    return this.#records.put({ key: id, owner, value, expiresAt: Infinity });
  }
}

/** Deletes all of a user's connections, and returns their names. It needs neither the app's config nor its key. */
export async function disconnectAll(store: Store, userId: string): Promise<string[]> {
  const records = new Records(store, KIND);
  const keys = (await records.list({ owner: userKey(userId) })).map(({ key }) => key);
  for (const key of keys) await whileLocked(store, key, () => records.delete(key));
  return keys.map((key) => key.split(":")[0]!);
}

function whileLocked<Result>(store: Store, id: string, work: () => Promise<Result>): Promise<Result> {
  return withLock(store, `${KIND} ${id}`, work);
}

function clientOf({ provider }: Account): string {
  const { issuer, clientId } = settingsOf(provider);
  return `${issuer} ${clientId}`;
}
