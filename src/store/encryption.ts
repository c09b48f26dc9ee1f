import { fromUint8Array, toUint8Array } from "js-base64";
import { sign } from "../core/crypto.ts";
import { SetupError } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import { decodeText, encodeText } from "../core/text.ts";
import { Records, type NewRecord, type StoredRecord } from "./records.ts";
import type { Store } from "./store.ts";

const NONCE_BYTES = 12;
const MIN_SECRET_LENGTH = 32;
const HOW_TO_MAKE = "`openssl rand -base64 32` makes one.";

/**
 * Encrypts a text with AES-256-GCM, under a key that is derived from a random `secret`. The result is `KEY_ID.NONCE.DATA`, and
 * can be decrypted only with the same `context`, so that it is of no use in another row.
 */
export async function encrypt(text: string, secret: string, context: string): Promise<string> {
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const algorithm = { name: "AES-GCM", iv, additionalData: encodeText(context) };
  const data = await crypto.subtle.encrypt(algorithm, await keyOf(secret), encodeText(text));
  return `${keyIdOf(secret)}.${fromUint8Array(iv, true)}.${fromUint8Array(new Uint8Array(data), true)}`;
}

/** Reverses `encrypt`. Returns undefined if none of the secrets fits, or if the text or its context was changed. */
export async function decrypt(text: string, secrets: readonly string[], context: string): Promise<string | undefined> {
  const [id, iv = "", data = ""] = text.split(".");
  const secret = secrets.find((candidate) => keyIdOf(candidate) === id);
  if (secret === undefined) return undefined;
  try {
    const algorithm = { name: "AES-GCM", iv: toUint8Array(iv), additionalData: encodeText(context) };
    return decodeText(new Uint8Array(await crypto.subtle.decrypt(algorithm, await keyOf(secret), toUint8Array(data))));
  } catch {
    return undefined;
  }
}

function keyOf(secret: string): ReturnType<typeof crypto.subtle.importKey> {
  return crypto.subtle.importKey("raw", toUint8Array(sign("key", secret)), "AES-GCM", false, ["encrypt", "decrypt"]);
}

function keyIdOf(secret: string): string {
  return sign("id", secret).slice(0, 8);
}

function isUnder(secret: string, { value }: StoredRecord): boolean {
  return value.startsWith(`${keyIdOf(secret)}.`);
}

/** Returns the secrets that encrypt a store's values. The first encrypts, and any of them decrypts. */
export async function secretsOf(store: Store): Promise<[string, ...string[]]> {
  return parseSecrets(await store.secrets());
}

/** Reads a list of secrets, such as the value of TOOLWRIGHT_SECRET. Throws if it has none, or one that is too short. */
export function parseSecrets(list: string): [string, ...string[]] {
  const [first, ...others] = list.split(/[\s,]+/).filter((secret) => secret !== "");
  if (first === undefined) {
    throw new SetupError(
      `Users' accounts need an encryption key, and this store has no key file. Set TOOLWRIGHT_SECRET to the same random text on every replica. ${HOW_TO_MAKE}`,
    );
  }
  if ([first, ...others].some((secret) => secret.length < MIN_SECRET_LENGTH))
    throw new SetupError(`Each key in TOOLWRIGHT_SECRET needs ${MIN_SECRET_LENGTH} characters or more. ${HOW_TO_MAKE}`);
  return [first, ...others];
}

/** Records whose values are encrypted under the app's secret, which is never in the store. */
export class EncryptedRecords {
  /** The same records as they are stored, for what needs no value, such as deleting an owner's. */
  readonly stored: Records;
  readonly #store: Store;
  readonly #kind: string;
  readonly #log: Logger | undefined;

  constructor(store: Store, kind: string, log?: Logger) {
    this.stored = new Records(store, kind);
    this.#store = store;
    this.#kind = kind;
    this.#log = log;
  }

  /** Encrypts anew whatever an earlier key encrypted, so that key can be dropped. Throws if there is no key. */
  async reencrypt(): Promise<void> {
    const [current, ...earlier] = await secretsOf(this.#store);
    if (earlier.length === 0) return;
    let page = await this.stored.list();
    for (; page.length > 0; page = await this.stored.list({ after: page.at(-1)!.key }))
      for (const record of page) if (!isUnder(current, record)) await this.#readAndRenew(record);
    this.#log?.("info", `Each stored ${this.#kind} that could be read is now encrypted under the first key.`);
  }

  async get(key: string): Promise<StoredRecord | undefined> {
    const record = await this.stored.get(key);
    return record && this.#readAndRenew(record);
  }

  async put(record: NewRecord): Promise<void> {
    await this.stored.put(await this.#encrypted(record));
  }

  async take(key: string): Promise<StoredRecord | undefined> {
    const record = await this.stored.take(key);
    return record && this.#decrypted(record);
  }

  delete(key: string): Promise<void> {
    return this.stored.delete(key);
  }

  async #readAndRenew(stored: StoredRecord): Promise<StoredRecord | undefined> {
    const record = await this.#decrypted(stored);
    const [current] = await secretsOf(this.#store);
    if (record && !isUnder(current, stored)) await this.stored.replace(await this.#encrypted(record), stored.value);
    return record;
  }

  async #encrypted(record: NewRecord): Promise<NewRecord> {
    const [secret] = await secretsOf(this.#store);
    return { ...record, value: await encrypt(record.value, secret, this.#contextOf(record)) };
  }

  /** A record that cannot be read counts as absent. It stays in the store, and can be read again once its key is back. */
  async #decrypted(record: StoredRecord): Promise<StoredRecord | undefined> {
    const value = await decrypt(record.value, await secretsOf(this.#store), this.#contextOf(record));
    if (value !== undefined) return { ...record, value };
    const fix = "Give every replica the same TOOLWRIGHT_SECRET, with the earlier key after a comma.";
    this.#log?.("error", `A stored ${this.#kind} was encrypted under a key that this process does not have. ${fix}`);
    return undefined;
  }

  #contextOf({ key, owner = "" }: NewRecord): string {
    return JSON.stringify([this.#kind, key, owner]);
  }
}
