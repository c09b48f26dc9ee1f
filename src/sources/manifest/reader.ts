import { readFileSync, statSync } from "node:fs";
import { messageOf, SetupError } from "../../core/errors.ts";
import type { Network } from "../../sandbox/net/network.ts";
import { BlockedError } from "../../sandbox/net/rules.ts";
import { isWebUrl } from "../locations.ts";
import { cannotRead, decodeFile, textOrUndefined } from "../text-file.ts";
import { checkServable, labelOf, type FileOrUrl } from "./file-or-url.ts";
import { bomOf } from "./trust.ts";

/** A download failed in a way that may be temporary: no reply came, or the server is busy or failing. */
export class UnreachableError extends SetupError {}

interface ReaderOptions {
  readonly allowHttp?: boolean | undefined;
  /** The limit on the length of a text. The default is 512,000. */
  readonly maxCharacters?: number;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  /** The only origins that get the headers. */
  readonly origins?: readonly string[];
  /** The manifest's folder, if files have to be in its project. */
  readonly confineTo?: string | undefined;
}

/** Reads a manifest, its scripts or its resources, from files or over the network. */
export class Reader {
  readonly #network: Network;
  readonly #options: ReaderOptions & { readonly maxCharacters: number };

  constructor(network: Network, options: ReaderOptions) {
    this.#network = network;
    this.#options = { maxCharacters: 512_000, ...options };
  }

  /** Reads a text as it is hashed: with its BOM if it is a file, and without if it is a download. */
  async text(target: FileOrUrl): Promise<string> {
    const bytes = await this.#bytes(target);
    const text = this.#checked(decodeFile(bytes, labelOf(target)), target);
    return target instanceof URL ? text : bomOf(bytes) + text;
  }

  /** Reads a resource as text, or as bytes if it is binary. */
  async contents(target: FileOrUrl, signal: AbortSignal): Promise<string | Buffer> {
    const bytes = await this.#bytes(target, signal);
    return this.#checked(textOrUndefined(bytes) ?? bytes, target);
  }

  #checked<Contents extends string | Buffer>(contents: Contents, target: FileOrUrl): Contents {
    if (contents.length > this.#options.maxCharacters) throw this.#tooLarge(target);
    return contents;
  }

  #tooLarge(target: FileOrUrl): SetupError {
    return new SetupError(`${labelOf(target)} is too large: the limit is ${this.#options.maxCharacters} characters.`);
  }

  async #bytes(target: FileOrUrl, signal?: AbortSignal): Promise<Buffer> {
    // No character takes more than three bytes for each of its UTF-16 units.
    const maxBytes = this.#options.maxCharacters * 3;
    return target instanceof URL ? this.#download(target, maxBytes, signal) : this.#readFile(target, maxBytes);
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
        throw new (error instanceof BlockedError ? SetupError : UnreachableError)(`${failed} ${messageOf(error)}`);
      });
    if (status >= 200 && status < 300) return bytes;
    const isWithheld = headers !== given && Object.keys(given).length > 0;
    const hint = isWithheld
      ? ` Your headers were not sent there. To send them, pass --header-origin ${url.origin}`
      : "";
    const answer = `${status} ${statusText}`.trim();
    const mayPass = status >= 500 || status === 408 || status === 429;
    throw new (mayPass ? UnreachableError : SetupError)(`${failed} The server answered ${answer}.${hint}`);
  }
}

/**
 * Returns the origins that get the user's download headers, which a manifest must not be able to choose. They are those
 * that the user names, and the manifest's own. For a local manifest, that is the one that all its `locations` share.
 */
export function headerOrigins(
  manifest: FileOrUrl,
  locations: readonly string[],
  named: readonly string[] = [],
): string[] {
  const wrong = named.find((origin) => !isWebUrl(origin) || !URL.canParse(origin));
  if (wrong !== undefined) throw new SetupError(`"${wrong}" is not an origin. Write one as https://example.com.`);
  const chosen = named.map((origin) => new URL(origin).origin);
  if (manifest instanceof URL) return [manifest.origin, ...chosen];
  if (chosen.length > 0) return chosen;
  const urls = locations.filter((location) => isWebUrl(location) && URL.canParse(location));
  const origins = new Set(urls.map((url) => new URL(url).origin));
  return origins.size === 1 ? [...origins] : [];
}
