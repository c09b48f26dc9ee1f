// Reads the one file of a multipart/form-data body as it arrives. `Request.formData()` would hold all of it in memory.
import { encodeText } from "../../core/text.ts";

/** How many bytes a body may have around its file: headers, boundaries and other fields. */
export const MAX_FRAMING_BYTES: number = 16 * 1024;
const CARRIAGE_RETURN = 0x0d;

/** The body is not a form with one whole file. The message is for the person who sent it. */
export class BadForm extends Error {}

export interface FilePart {
  /** The file's name as it was sent. It is empty if no file was chosen. */
  readonly name: string;
  readonly mimeType: string;
  /** It ends only once the rest of the body has been read, and found sound. */
  readonly content: AsyncIterable<Uint8Array>;
}

export async function readFilePart(contentType: string, body: AsyncIterable<Uint8Array>): Promise<FilePart> {
  const boundary = /^multipart\/form-data *;.*?\bboundary="?([ !#-:<-~]{1,70})/i.exec(contentType)?.[1];
  if (boundary === undefined) throw new BadForm("The file has to be sent as multipart/form-data.");
  const delimiter = encodeText(`\r\n--${boundary.trimEnd()}`);
  const scanner = new Scanner(body);

  const file = await nextFile(scanner, delimiter);
  if (!file) throw new BadForm("No file was chosen.");
  async function* content(): AsyncGenerator<Uint8Array> {
    yield* scanner.upTo(delimiter);
    scanner.putBack(delimiter);
    if (await nextFile(scanner, delimiter)) throw new BadForm("Only one file can be sent.");
    // Some hosts reset a connection whose request has not been read to its end.
    await scanner.skipRest();
  }
  return { ...file, content: content() };
}

/** Skips to the content of the next file. Returns undefined at the form's end. */
async function nextFile(scanner: Scanner, delimiter: Uint8Array): Promise<Omit<FilePart, "content"> | undefined> {
  for (;;) {
    await scanner.textUpTo(delimiter);
    if (await scanner.startsWithDashes()) return undefined;
    const headers = await scanner.textUpTo(encodeText("\r\n\r\n"));
    const name = /^content-disposition:.*;\s*filename=(?:"([^"]*)"|([^;\r]*))/im.exec(headers);
    const mimeType = /^content-type:(.*)/im.exec(headers)?.[1]?.trim() ?? "";
    // A browser escapes only these three characters in a name.
    if (name) return { name: (name[1] ?? name[2]!).replace(/%(22|0D|0A)/g, decodeURIComponent), mimeType };
  }
}

/** Reads a stream up to one marker after another. Each marker starts with a carriage return. */
class Scanner {
  readonly #chunks: AsyncIterator<Uint8Array>;
  /** What has arrived, and has not been passed on. The line break lets the first boundary look like the others. */
  #pending: Uint8Array = encodeText("\r\n");
  #framingLeft = MAX_FRAMING_BYTES;

  constructor(body: AsyncIterable<Uint8Array>) {
    this.#chunks = body[Symbol.asyncIterator]();
  }

  /** Yields the bytes before the marker, and skips the marker. */
  async *upTo(marker: Uint8Array): AsyncGenerator<Uint8Array> {
    for (;;) {
      const pending = this.#pending;
      const at = findMarker(pending, marker);
      const isWhole = at + marker.length <= pending.length;
      this.#pending = pending.subarray(isWhole ? at + marker.length : at);
      if (at > 0) yield pending.subarray(0, at);
      if (isWhole) return;
      await this.#readMore();
    }
  }

  async textUpTo(marker: Uint8Array): Promise<string> {
    const decoder = new TextDecoder();
    let text = "";
    this.#spend(marker.length);
    for await (const bytes of this.upTo(marker)) {
      this.#spend(bytes.length);
      text += decoder.decode(bytes, { stream: true });
    }
    return text;
  }

  async startsWithDashes(): Promise<boolean> {
    while (this.#pending.length < 2) await this.#readMore();
    return String.fromCharCode(...this.#pending.subarray(0, 2)) === "--";
  }

  async skipRest(): Promise<void> {
    for await (const bytes of { [Symbol.asyncIterator]: () => this.#chunks }) this.#spend(bytes.length);
  }

  putBack(bytes: Uint8Array): void {
    this.#pending = join(bytes, this.#pending);
  }

  #spend(bytes: number): void {
    this.#framingLeft -= bytes;
    if (this.#framingLeft < 0) throw new BadForm("The form has too much in it beside the file.");
  }

  async #readMore(): Promise<void> {
    const next = await this.#chunks.next().catch(() => undefined);
    if (!next || next.done) throw new BadForm("The upload was interrupted before the end of the file.");
    this.#pending = join(this.#pending, next.value);
  }
}

/** Returns where the marker begins, or where `bytes` end with a start of it. If neither, it returns their length. */
function findMarker(bytes: Uint8Array, marker: Uint8Array): number {
  for (let at = bytes.indexOf(CARRIAGE_RETURN); at !== -1; at = bytes.indexOf(CARRIAGE_RETURN, at + 1)) {
    const length = Math.min(marker.length, bytes.length - at);
    let matched = 1;
    while (matched < length && bytes[at + matched] === marker[matched]) matched++;
    if (matched === length) return at;
  }
  return bytes.length;
}

function join(first: Uint8Array, second: Uint8Array): Uint8Array {
  if (first.length === 0) return second;
  const joined = new Uint8Array(first.length + second.length);
  joined.set(first);
  joined.set(second, first.length);
  return joined;
}
