import { isUtf8 } from "node:buffer";
import {
  backslashEscapes,
  entityEscapes,
  escapeJson,
  escapePercent,
  escapeXml,
  percentEscapes,
  unescape,
} from "../../core/encodings.ts";
import { isRecord } from "../../core/json.ts";
import { ValueSearch } from "../../core/value-search.ts";
import { rewriteBase64 } from "../base64.ts";
import { BlockedError } from "../net/rules.ts";
import type { CarriedSecret, ScriptRequest } from "../protocol.ts";
import {
  isHidden,
  isJson,
  isQueryString,
  isShort,
  outOfScope,
  revealAdvice,
  type HiddenSecret,
  type Secrets,
} from "../secrets.ts";

/** Writes a secret's value for one place in a request. `before` is the character in front of it. */
type Escape = (secret: HiddenSecret, before: string) => string;
type Header = [name: string, value: string];

/** The "@" of a stand-in as it is, percent-encoded, and percent-encoded twice. */
const SEPARATORS = ["@", "%40", "%2540"];
/** A URL that starts with a stand-in is parsed with this origin in front of it. */
const NO_ORIGIN = "https://origin.invalid/";
const INVALID_IN_HEADER = /[^\t -~\x80-\xff]/;

const asPlain: Escape = ({ value }) => value;
const asJson: Escape = ({ value }) => escapeJson(value);
const asXml: Escape = ({ value }) => escapeXml(value);
/** Escapes a value for a path, but keeps its slashes, as a webhook needs. An encoded stand-in escapes them too. */
const asPath: Escape = ({ value }) => escapePercent(value).replace(/%(2F|3A|40|2B|3D)/g, decodeURIComponent);
const asParameter: Escape = (secret, before) =>
  before !== "=" && isQueryString(secret) ? secret.value.replaceAll("#", "%23") : escapePercent(secret.value);

/** Puts the values of secrets in place of their stand-ins, in requests that are within their scope. */
export class Substitution {
  readonly #secrets: Secrets;
  /** The random halves of the stand-ins. One that is left in a request was changed by the script. */
  readonly #halves: ValueSearch<HiddenSecret>;

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
    this.#halves = new ValueSearch(
      secrets.hidden.flatMap((key) => key.standIn.match(/[\da-f]{16}/g)!.map((value) => ({ key, value }))),
    );
  }

  /** Fills in a request, whose options are given as `json`. A request that is refused keeps its stand-ins. */
  apply(url: string, json: string): ScriptRequest {
    let carried: CarriedSecret[] = [];
    if (this.#secrets.all.length === 0) return { url, options: json, carried };
    try {
      const options: unknown = JSON.parse(json);
      const given = isRecord(options) ? options : {};
      const headers = headersOf(given["headers"]);
      const body = typeof given["body"] === "string" ? given["body"] : undefined;
      carried = this.#findCarried(url, headers, body);
      const filledUrl = this.#fillUrl(url);
      this.#checkScopes(carried, filledUrl, url);
      // Only what has passed that check may be filled in.
      const secrets = this.#secrets.hidden.filter(({ name }) => carried.some(({ secret }) => secret === name));
      const type = headers.find(([name]) => name.toLowerCase() === "content-type")?.[1] ?? "";
      const filledBody = body === undefined ? undefined : fillBody(body, type, secrets);
      const filledHeaders = headers
        .filter(([name]) => filledBody === body || name.toLowerCase() !== "content-length")
        .map(([name, value]): Header => [name, fillHeader(value, secrets)]);
      this.#checkNoneLeft([filledUrl, ...filledHeaders.flat(), filledBody ?? ""]);
      if (secrets.length === 0) return { url, options: json, carried };
      const filled = { ...given, headers: filledHeaders, body: filledBody ?? given["body"] };
      return { url: filledUrl, options: JSON.stringify(filled), carried };
    } catch (error) {
      if (!(error instanceof BlockedError)) throw error;
      return { url, options: json, carried, refusal: error.message };
    }
  }

  #findCarried(url: string, headers: readonly Header[], body = ""): CarriedSecret[] {
    const namesIn = (text: string): string[] => this.#secrets.foundIn(text).map(({ name }) => name);
    return [
      // The parser drops tabs and line breaks, which can join the parts of a value.
      ...namesIn(`${url} ${normalizeUrl(url)}`).map((secret) => ({ secret, place: "url" }) as const),
      ...namesIn(body).map((secret) => ({ secret, place: "body" }) as const),
      ...headers.flatMap(([name, value]) =>
        namesIn(`${name} ${value}`).map((secret) => ({ secret, place: "header", header: name.toLowerCase() }) as const),
      ),
    ];
  }

  /** The URL is parsed first, so that a ".." after a stand-in cannot cut a part off the value. */
  #fillUrl(url: string): string {
    const secrets = this.#secrets.foundIn(url).filter(isHidden);
    if (secrets.length === 0) return url;
    const href = normalizeUrl(url);
    // The secret may be a whole URL, such as a webhook's.
    const leading = secrets.find(({ standIn }) => href.startsWith(standIn));
    const rest = href.slice(leading?.standIn.length ?? 0);
    const pathEnd = rest.search(/[?#]|$/);
    const path = fill(rest.slice(0, pathEnd), secrets, asPath, true);
    const query = fill(rest.slice(pathEnd), secrets, asParameter, true);
    return `${leading?.value ?? ""}${path}${query}`;
  }

  /** The message quotes the URL as the script wrote it, since the script gets to read it. */
  #checkScopes(carried: readonly CarriedSecret[], filledUrl: string, url: string): void {
    for (const name of new Set(carried.map(({ secret }) => secret))) {
      if (!this.#secrets.mayGoTo(this.#secrets.find(name)!, filledUrl)) throw new BlockedError(outOfScope(name, url));
    }
  }

  #checkNoneLeft(texts: readonly string[]): void {
    for (const text of texts) {
      const [match] = this.#halves.find(text);
      if (match) throw cannotFill(match.key, "was changed, or is in a place where it cannot be replaced");
    }
  }
}

function cannotFill(secret: HiddenSecret, reason: string): BlockedError {
  return new BlockedError(`Blocked: the stand-in for the secret ${secret.name} ${reason}. ${revealAdvice(secret)}`);
}

function normalizeUrl(url: string): string {
  if (URL.canParse(url)) return new URL(url).href;
  return new URL(NO_ORIGIN + url).href.slice(NO_ORIGIN.length);
}

/** Returns the pairs that `new Headers()` would read. Whether they are valid is checked when the request is sent. */
function headersOf(given: unknown): Header[] {
  const pairs: unknown[] = Array.isArray(given) ? given : Object.entries(given ?? {});
  return pairs.map((pair) => {
    if (!Array.isArray(pair) || pair.length !== 2) throw new BlockedError("Each header must be a name and a value.");
    return [String(pair[0]), String(pair[1])];
  });
}

function fillHeader(value: string, secrets: readonly HiddenSecret[]): string {
  // The error for an invalid header quotes it, so it gets no value.
  if (INVALID_IN_HEADER.test(value.trim())) return value;
  const escape = isJson(value) ? asJson : asPlain;
  return fill(value, secrets, (secret, before) => {
    const written = escape(secret, before);
    if (!INVALID_IN_HEADER.test(written)) return written;
    throw new BlockedError(
      `Blocked: the secret ${secret.name} has a line break or another character that no header can hold.`,
    );
  });
}

function fillBody(body: string, contentType: string, secrets: readonly HiddenSecret[]): string {
  if (secrets.length === 0) return body;
  const type = contentType.split(";")[0]!;
  if (/x-www-form-urlencoded/i.test(type)) return fill(body, secrets, asParameter, true);
  if (/json/i.test(type) || isJson(body)) return fill(body, secrets, asJson);
  return fill(body, secrets, /xml/i.test(type) ? asXml : asPlain);
}

/** Replaces the stand-ins in `text`, and in any base64 in it, such as that of Basic authentication. */
function fill(text: string, secrets: readonly HiddenSecret[], escape: Escape, isInUrl = false): string {
  if (secrets.length === 0) return text;
  const rewritten = rewriteBase64(text, (bytes) => fillBytes(bytes, secrets), isInUrl);
  return fillText(rewritten, secrets, escape);
}

/** The script's own bytes stay as they are, and the value is written in UTF-8. */
function fillBytes(bytes: Buffer, secrets: readonly HiddenSecret[]): Buffer | undefined {
  const text = bytes.toString("latin1");
  const present = secrets.filter(({ standIn }) => text.includes(standIn.split("@")[0]!));
  // A short value would not be recognised in an echo of bytes that are not text.
  if (present.length === 0 || (present.some(isShort) && !isUtf8(bytes))) return undefined;
  const escape = isJson(text) ? asJson : asPlain;
  const filled = fillText(text, present, (secret, before) => Buffer.from(escape(secret, before)).toString("latin1"));
  return Buffer.from(filled, "latin1");
}

function fillText(text: string, secrets: readonly HiddenSecret[], escape: Escape): string {
  for (const secret of secrets.filter(isShort)) checkSetApart(text, secret);
  const bySpelling = new Map(
    secrets.flatMap((secret) =>
      SEPARATORS.map((separator, depth) => [secret.standIn.replace("@", separator), { secret, depth }] as const),
    ),
  );
  const pattern = new RegExp([...bySpelling.keys()].join("|"), "g");
  return text.replace(pattern, (spelling, index: number) => {
    const { secret, depth } = bySpelling.get(spelling)!;
    if (depth === 0) return escape(secret, text.charAt(index - 1));
    const encoded = escapePercent(secret.value);
    return depth === 1 ? encoded : escapePercent(encoded);
  });
}

/** In a reply, a short value is recognised only as a whole word. So it has to be sent as one. */
function checkSetApart(text: string, secret: HiddenSecret): void {
  const decoded = [percentEscapes, percentEscapes, backslashEscapes, entityEscapes].reduce(unescape, text);
  if (!new RegExp(`[a-z\\d]${secret.standIn}|${secret.standIn}[a-z\\d]`, "i").test(decoded)) return;
  throw cannotFill(secret, "adjoins a letter or digit, where so short a value could not be masked in a reply");
}
