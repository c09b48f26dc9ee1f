import { readFileSync, statSync } from "node:fs";
import { messageOf, SetupError } from "../../core/errors.ts";
import type { Network } from "../../sandbox/net/network.ts";
import { Refused } from "../../sandbox/net/rules.ts";
import { cannotRead, decodeFile, textOrUndefined } from "../text-file.ts";
import { bomOf } from "./hash.ts";
import { checkServable, labelOf, type Place } from "./place.ts";

/** A download failed in a way that may pass: no reply came, or the server is busy or in trouble. */
export class Unreachable extends SetupError {}

interface ReaderOptions {
  readonly allowHttp?: boolean | undefined;
  /** The longest text; 512,000 unless given. */
  readonly maxCharacters?: number;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  /** The only origins that get the headers. */
  readonly origins?: readonly string[];
  /** The manifest's folder, if files have to be in its project. */
  readonly confineTo?: string | undefined;
}

/** Reads one kind of thing that a manifest is made of, from a file or through the guard. */
export class Reader {
  readonly #network: Network;
  readonly #options: ReaderOptions;
  readonly #maxCharacters: number;

  constructor(network: Network, options: ReaderOptions) {
    this.#network = network;
    this.#options = options;
    this.#maxCharacters = options.maxCharacters ?? 512_000;
  }

  /** The text as it is hashed: a BOM counts in a file, but not in a download. */
  async text(place: Place): Promise<string> {
    const bytes = await this.#bytes(place);
    const text = this.#checked(decodeFile(bytes, labelOf(place)), place);
    return place instanceof URL ? text : bomOf(bytes) + text;
  }

  /** Text if it is text, and else the bytes. */
  async contents(place: Place, signal: AbortSignal): Promise<string | Buffer> {
    const bytes = await this.#bytes(place, signal);
    return this.#checked(textOrUndefined(bytes) ?? bytes, place);
  }

  #checked<Contents extends string | Buffer>(contents: Contents, place: Place): Contents {
    if (contents.length > this.#maxCharacters) throw this.#tooLarge(place);
    return contents;
  }

  #tooLarge(place: Place): SetupError {
    return new SetupError(`${labelOf(place)} is too large: the limit is ${this.#maxCharacters} characters.`);
  }

  async #bytes(place: Place, signal?: AbortSignal): Promise<Buffer> {
    // No character takes more than three bytes for each of its UTF-16 units.
    const maxBytes = this.#maxCharacters * 3;
    return place instanceof URL ? this.#download(place, maxBytes, signal) : this.#readFile(place, maxBytes);
  }

  #readFile(path: string, maxBytes: number): Buffer {
    try {
      const stats = statSync(path);
      if (!stats.isFile()) throw new Error("it is not a file.");
      if (this.#options.confineTo !== undefined) checkServable(path, this.#options.confineTo);
      if (stats.size <= maxBytes) return readFileSync(path);
    } catch (error) {
      throw cannotRead(labelOf(path), error);
    }
    throw this.#tooLarge(path);
  }

  async #download(url: URL, maxBytes: number, signal: AbortSignal | undefined): Promise<Buffer> {
    const { allowHttp, origins = [], headers: given = {} } = this.#options;
    const headers = origins.includes(url.origin) ? given : {};
    const failed = `Cannot download ${labelOf(url)}.`;
    const { status, statusText, bytes } = await this.#network
      .fetch(url.href, { headers, allowHttp, maxBytes, signal })
      .catch((error: unknown) => {
        throw new (error instanceof Refused ? SetupError : Unreachable)(`${failed} ${messageOf(error)}`);
      });
    if (status >= 200 && status < 300) return bytes;
    const isWithheld = headers !== given && Object.keys(given).length > 0;
    const hint = isWithheld
      ? ` Your headers were not sent there. To send them, pass --header-origin ${url.origin}`
      : "";
    const answer = `${status} ${statusText}`.trim();
    const mayPass = status >= 500 || status === 408 || status === 429;
    throw new (mayPass ? Unreachable : SetupError)(`${failed} The server answered ${answer}.${hint}`);
  }
}
