import { personOfKey } from "../../access/principal.ts";
import type { ContentBlock, ResourceContents, TextLimits } from "../../core/content.ts";
import { digest, randomId } from "../../core/crypto.ts";
import { messageOf } from "../../core/errors.ts";
import { ExpiringMap } from "../../core/expiring-map.ts";
import { getOwn } from "../../core/json.ts";
import { expiryAfter, type ResolvedLimits } from "../../core/limits.ts";
import type { Logger } from "../../core/log.ts";
import { encodeText } from "../../core/text.ts";
import { addOverflow, readOverflow } from "../../store/overflow.ts";
import type { Store } from "../../store/store.ts";

const PREFIX = "toolwright://overflow/";
const NEWLINE = 0x0a;
/** The longest character in UTF-8. */
const MAX_CHARACTER_BYTES = 4;

/** Truncates long text to protect a model's context. The result links to the rest, which only its caller can read. */
export class Overflow {
  /** The writes to the store that a result has to wait for, by URI. Each resolves to whether its text can be read. */
  readonly writes: Map<string, Promise<boolean>> = new Map();
  /** This is false if callers have no way to read a resource. The rest of a text is then not kept. */
  isReadable = true;
  readonly #limits: ResolvedLimits;
  readonly #store: Store;
  readonly #log: Logger;
  readonly #isStateless: boolean;
  readonly #kept: ExpiringMap<{ owner: string | undefined; text: Uint8Array }>;

  /** If `isStateless`, nothing in memory outlives its request. */
  constructor(limits: ResolvedLimits, store: Store, log: Logger, isStateless: boolean) {
    this.#limits = limits;
    this.#store = store;
    this.#log = log;
    this.#isStateless = isStateless;
    this.#kept = new ExpiringMap({
      ttl: limits.overflowTtl,
      capacity: limits.overflowBytes,
      weigh: ({ text }) => text.length + 1024,
    });
  }

  /**
   * Returns `blocks` with their text, taken together, cut to the limits. Other content is left in place. Only `owner`,
   * which is a `callerKey`, can read the rest.
   */
  cap(blocks: ContentBlock[], owner: string | undefined, limits: Required<TextLimits> = this.#limits): ContentBlock[] {
    const { overflowBytes, overflowTtl } = this.#limits;
    const { textLines, textBytes } = limits;
    const room = { lines: textLines, bytes: textBytes };
    const shown: ContentBlock[] = [];
    const rest: string[] = [];
    for (const block of blocks) {
      if (block.type !== "text") {
        shown.push(block);
      } else if (rest.length > 0) {
        rest.push(block.text);
      } else {
        const bytes = encodeText(block.text);
        const end = takeHead(bytes, room);
        const head = end === bytes.length ? block.text : decodePart(bytes, 0, end);
        if (head === block.text || end > 0) shown.push({ ...block, text: head });
        if (end < bytes.length) rest.push(block.text.slice(head.length));
      }
    }
    if (rest.length === 0) return blocks;

    const whole = encodeText(rest.join("\n"));
    const truncated = `Truncated: ${whole.length} more bytes did not fit in ${textLines} lines and ${textBytes} bytes.`;
    if (!this.isReadable) return [...shown, { type: "text", text: `[${truncated} Ask for less at a time.]` }];
    if (this.#isStateless && !this.#store.isShared) {
      const advice = "This server has no store to keep the rest in, so ask for less at a time.";
      return [...shown, { type: "text", text: `[${truncated} ${advice}]` }];
    }
    const text = whole.length > overflowBytes ? whole.slice(0, boundary(whole, overflowBytes)) : whole;
    const uri = PREFIX + randomId();
    this.#keep(uri, owner, text);
    const kept = text === whole ? "The rest" : `The next ${text.length} bytes`;
    const notice = `[${truncated} ${kept} can be read for ${Math.ceil(overflowTtl / 60_000)} min as the resource ${uri}]`;
    return [
      ...shown,
      { type: "text", text: notice },
      { type: "resource_link", uri, name: "Rest of the result", mimeType: "text/plain", size: text.length },
    ];
  }

  /**
   * Waits until other replicas can read the texts that a result links to, wherever in it the links are. Returns the
   * result without its links to texts that could not be kept.
   */
  async whenStored(result: object): Promise<object> {
    const json = JSON.stringify(result);
    let checked = result;
    for (const [uri, write] of this.writes) {
      if (!json.includes(uri)) continue;
      const isReadable = await write;
      if (!isReadable) checked = withoutLink(checked, uri);
    }
    return checked;
  }

  /** Reads the rest of a text. Returns undefined if `uri` is unknown, has expired, or belongs to someone else. */
  async read(
    uri: string,
    reader: string | undefined,
    partBytes = this.#limits.dataBytes,
  ): Promise<ResourceContents[] | undefined> {
    const [, key = "", from = "0"] = /^([^?]*)(?:\?from=(\d{1,12}))?$/.exec(uri) ?? [];
    if (!key.startsWith(PREFIX)) return undefined;
    // The text is sent in parts, because clients drop a connection that brings a very large message.
    const bytes = await this.#readBytes(key, reader, Number(from), partBytes + MAX_CHARACTER_BYTES);
    if (!bytes) return undefined;
    const end = boundary(bytes, partBytes);
    const part = { uri, mimeType: "text/plain", text: decodePart(bytes, 0, end) };
    if (end >= bytes.length) return [part];
    return [part, { ...part, text: `[Continued in the resource ${key}?from=${Number(from) + end}]` }];
  }

  clear(): void {
    this.#kept.clear();
  }

  #keep(uri: string, owner: string | undefined, text: Uint8Array): void {
    const person = personOfKey(owner);
    if (!this.#isStateless) this.#kept.set(uri, { owner, text }, person);
    if (!this.#store.isShared) return;
    const row = { ...storedKey(uri, owner), person, text, expires_at: expiryAfter(this.#limits.overflowTtl) };
    const write = addOverflow(this.#store.query, row, this.#limits.overflowBytes)
      .then(() => true)
      .catch((error: unknown) => {
        this.#log("error", `Could not store the rest of a long text: ${messageOf(error)}`);
        return !this.#isStateless;
      });
    this.writes.set(uri, write);
    void write.then((isReadable) => isReadable && this.writes.delete(uri));
  }

  async #readBytes(
    uri: string,
    reader: string | undefined,
    start: number,
    length: number,
  ): Promise<Uint8Array | undefined> {
    const kept = this.#kept.get(uri);
    if (kept) return kept.owner === reader ? kept.text.subarray(start, start + length) : undefined;
    if (!this.#store.isShared) return undefined;
    return readOverflow(this.#store.query, storedKey(uri, reader), start, length);
  }
}

/** Only digests are stored, since a URI and a session's id are each all that their holder needs. */
function storedKey(uri: string, owner: string | undefined): { id: string; owner: string } {
  return { id: digest(uri), owner: digest(owner ?? null) };
}

/** Copies a result. The copy lacks the link to `uri`, and its notice says that the rest is lost. */
function withoutLink(result: object, uri: string): object {
  const offer = new RegExp(`The (rest|next \\d+ bytes) can be read for \\S+ min as the resource ${uri}`);
  return JSON.parse(JSON.stringify(result), (_key, value: unknown) => {
    if (Array.isArray(value)) return value.filter((block) => getOwn(block, "uri") !== uri);
    if (typeof value !== "string") return value;
    return value.replace(offer, "The server could not store the rest, so ask for less at a time.");
  }) as object;
}

/** Returns the URI of the rest, if `cap` has truncated these blocks. */
export function restOf(capped: readonly ContentBlock[]): string | undefined {
  const last = capped.at(-1);
  return last?.type === "resource_link" && last.uri.startsWith(PREFIX) ? last.uri : undefined;
}

/** Returns how many bytes of `text` fit in `room`, and subtracts them. It takes whole lines unless that wastes most of it. */
function takeHead(text: Uint8Array, room: { lines: number; bytes: number }): number {
  let end = 0;
  while (end < text.length && room.lines > 0) {
    const next = text.indexOf(NEWLINE, end) + 1 || text.length;
    if (next > room.bytes) return end > room.bytes / 2 ? end : boundary(text, room.bytes);
    end = next;
    room.lines--;
  }
  room.bytes -= end;
  return end;
}

/** Returns the last index up to `end` that is not inside a UTF-8 character. */
function boundary(text: Uint8Array, end: number): number {
  if (end >= text.length) return text.length;
  while (end > 0 && (text[end]! & 0xc0) === 0x80) end--;
  return end;
}

/** Decodes a part of a text that was encoded here. A BOM at its start is one of the text's characters, and stays. */
function decodePart(text: Uint8Array, start: number, end: number): string {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(text.subarray(start, end));
}
