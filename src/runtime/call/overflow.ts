import { personOfKey } from "../../access/principal.ts";
import type { ContentBlock, ResourceContents, TextLimits } from "../../core/content.ts";
import { randomId } from "../../core/crypto.ts";
import { ExpiringMap } from "../../core/expiring-map.ts";
import type { ResolvedLimits } from "../../core/limits.ts";
import { encodeText } from "../../core/text.ts";

const PREFIX = "toolwright://overflow/";
const NEWLINE = 0x0a;

/** Truncates long text to protect a model's context. The result links to the rest, which only its caller can read. */
export class Overflow {
  readonly #limits: ResolvedLimits;
  readonly #kept: ExpiringMap<{ owner: string | undefined; text: Uint8Array }>;

  constructor(limits: ResolvedLimits) {
    this.#limits = limits;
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
    const text = whole.length > overflowBytes ? whole.slice(0, boundary(whole, overflowBytes)) : whole;
    const uri = PREFIX + randomId();
    this.#kept.set(uri, { owner, text }, personOfKey(owner));
    const kept = text === whole ? "The rest" : `The next ${text.length} bytes`;
    const notice =
      `[Truncated: ${whole.length} more bytes did not fit in ${textLines} lines and ${textBytes} bytes. ` +
      `${kept} can be read for ${Math.ceil(overflowTtl / 60_000)} min as the resource ${uri}]`;
    return [
      ...shown,
      { type: "text", text: notice },
      { type: "resource_link", uri, name: "Rest of the result", mimeType: "text/plain", size: text.length },
    ];
  }

  /** Reads the rest of a text. Returns undefined if `uri` is unknown, has expired, or belongs to someone else. */
  read(uri: string, reader: string | undefined): ResourceContents[] | undefined {
    const [, key = "", from = "0"] = /^([^?]*)(?:\?from=(\d{1,12}))?$/.exec(uri) ?? [];
    const kept = this.#kept.get(key);
    if (!kept || kept.owner !== reader) return undefined;
    // The text is sent in parts, because clients drop a connection that brings a very large message.
    const end = boundary(kept.text, Number(from) + this.#limits.dataBytes);
    const part = { uri, mimeType: "text/plain", text: decodePart(kept.text, Number(from), end) };
    if (end >= kept.text.length) return [part];
    return [part, { ...part, text: `[Continued in the resource ${key}?from=${end}]` }];
  }

  clear(): void {
    this.#kept.clear();
  }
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
