// Chooses where an operation's requests go, and keeps them to the origins that the operator has accepted.
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { OpenApiLocation } from "../../core/location.ts";
import { isSecureUrl } from "../../core/public-url.ts";
import { isWebUrl } from "../locations.ts";
import { listOf, partOf, textOf, Unsupported, type ApiDocument, type Part } from "./document.ts";
import type { Operation } from "./operations.ts";
import { toText } from "./styles.ts";

/** An operation has no server that may be used. */
export class NoServer extends Unsupported {}

const BASE_URL_HINT = 'Give the address of the API with --base-url, or as "baseUrl" in the config.';

export class Servers {
  readonly #document: ApiDocument;
  readonly #baseUrl: URL | undefined;
  /** The origins that the operator has named. */
  readonly #named: ReadonlySet<string>;

  constructor(document: ApiDocument, { baseUrl, origins = [] }: OpenApiLocation) {
    this.#document = document;
    this.#baseUrl = baseUrl === undefined ? undefined : toUrl(String(baseUrl), "The base URL");
    const named = [...origins.map((origin) => toUrl(origin, 'Each of "origins"')), this.#baseUrl, document.url];
    this.#named = new Set(named.filter((url) => url !== undefined).map(({ origin }) => origin));
  }

  /** The operation's own servers come before those of its path, and those before the document's. */
  of({ fields, pathItem }: Operation): URL {
    if (this.#baseUrl) return this.#baseUrl;
    const document = this.#document;
    const lists = [fields, pathItem, document.root].map(({ servers }) => listOf(servers));
    const servers = lists.find(({ length }) => length > 0) ?? [{ url: swaggerUrl(document, fields) }];
    const urls = servers.map((server) => this.#urlOf(partOf(server))).filter((url) => url !== undefined);
    const [first] = urls;
    if (!first) throw new NoServer(`The document names no server. ${BASE_URL_HINT}`);
    // A later server may be another system, such as production, so only the operator can choose it.
    const chosen = urls.find((url) => url.href === first.href.replace(/^http:/, "https:")) ?? first;
    if (document.isLocal(servers) || this.#named.has(chosen.origin)) return chosen;
    throw new NoServer(
      `A document on the web cannot choose the server ${chosen.origin}. To accept it, pass --base-url ${chosen.href} or list it in "origins".`,
    );
  }

  /** Whether a secret may go to `server`. Plain HTTP has to be to localhost, or to an origin that the operator has named. */
  takesSecrets(server: URL): boolean {
    return isSecureUrl(server.href) || this.#named.has(server.origin);
  }

  #urlOf({ url, variables }: Part): URL | undefined {
    const filled = textOf(url)?.replace(/\{([^{}]*)\}/g, (whole, name: string) =>
      toText(getOwn(getOwn(variables, name), "default") ?? whole),
    );
    if (filled === undefined || filled.includes("{") || !URL.canParse(filled, this.#document.url.href))
      return undefined;
    const resolved = new URL(filled, this.#document.url);
    return isWebUrl(resolved) ? resolved : undefined;
  }
}

/** With no host, the server is the one that the document came from. */
function swaggerUrl({ root, url }: ApiDocument, fields: Part): string {
  const path = (textOf(root["basePath"]) ?? "").replace(/^\/?/, "/");
  const host = textOf(root["host"]);
  if (host === undefined) return path;
  const schemes = listOf(fields["schemes"] ?? root["schemes"] ?? [url.protocol.slice(0, -1)]);
  return `${schemes.includes("http") && !schemes.includes("https") ? "http" : "https"}://${host}${path}`;
}

function toUrl(text: string, subject: string): URL {
  if (!isWebUrl(text) || !URL.canParse(text)) throw new SetupError(`${subject} must start with http:// or https://.`);
  const url = new URL(text);
  if (url.username || url.password)
    throw new SetupError(`${subject} cannot hold a password. Use a credential or a header.`);
  return url;
}
