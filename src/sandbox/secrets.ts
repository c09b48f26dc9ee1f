import { isUtf8 } from "node:buffer";
import { randomBytes } from "node:crypto";
import { MIN_INFIX_LENGTH, ValueSearch, type Target } from "../core/value-search.ts";
import { rewriteBase64 } from "./base64.ts";
import { hasParentSegment } from "./net/rules.ts";

export interface Secret {
  readonly name: string;
  readonly value: string;
  readonly scope: readonly string[];
  /** What scripts get in place of the value. There is none if the operator has revealed the secret to them. */
  readonly standIn?: string | undefined;
}

export type HiddenSecret = Secret & { readonly standIn: string };

/** A shorter value turns up in ordinary text, so looking for it would garble results and block harmless requests. */
export const MIN_SECRET_LENGTH = 4;
/**
 * A shorter value could be guessed. If we looked for it in text that a script chooses, the script could list candidates
 * and see which one is masked or blocked. So it is looked for only in what comes from a server in its scope.
 */
const MIN_UNGUESSABLE_LENGTH = 12;
/** The parts of a URL or a query string that are long enough to be its key. */
const LONG_PART = /[^/?&=#]{16,}/g;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[\w.+@-]+/g;

/**
 * A stand-in is random, so it says nothing about the value and no caller can put it in an argument. It needs no escaping
 * in a URL, a header, JSON or a form. But percent-encoding turns its "@" into "%40", which shows that the script wants
 * the value encoded.
 */
export function createStandIn(): string {
  return `secret${randomBytes(8).toString("hex")}@${randomBytes(8).toString("hex")}`;
}

export function isHidden(secret: Secret): secret is HiddenSecret {
  return secret.standIn !== undefined;
}

export function isShort({ value }: Secret): boolean {
  return value.trim().length < MIN_INFIX_LENGTH;
}

/** Whether the value is several parameters, as a signed URL has them. */
export function isQueryString({ value }: Secret): boolean {
  return /^\??\w+=[^=&\s]+&\w+=\S+$/.test(value);
}

export function isInScope({ scope }: Secret, url: string): boolean {
  return scope.some((pattern) => matchesScope(pattern, url));
}

/** Returns what the operator can do about a script that needs the value itself. */
export function revealAdvice({ name }: Secret): string {
  return `If you trust the manifest with the value, pass --reveal-secret ${name}, or list it in the option revealSecrets.`;
}

interface Searches {
  /** Finds both values and stand-ins. */
  readonly all: ValueSearch<Secret>;
  /** Finds the values that scripts must not see. */
  readonly hidden: ValueSearch<HiddenSecret>;
  readonly hasShort: boolean;
}

/**
 * The secrets of one manifest: where each may go, and where it occurs in a text. The methods take the `origin` of the
 * server that the text comes from, and none for text that a script wrote.
 */
export class Secrets {
  readonly all: readonly Secret[];
  readonly hidden: readonly HiddenSecret[];
  readonly #origins: ReadonlySet<string>;
  readonly #searches = new Map<string | undefined, Searches>();

  constructor(secrets: readonly Secret[]) {
    this.all = secrets;
    this.hidden = secrets.filter(isHidden);
    this.#origins = new Set(secrets.flatMap(({ scope }) => scopeOrigins(scope)));
  }

  find(name: string): Secret | undefined {
    return this.all.find((secret) => secret.name === name);
  }

  /** Whether a secret may be sent to `url`. A value that was given under two names has both scopes. */
  mayGoTo(secret: Secret, url: string): boolean {
    return this.all.some((other) => other.value.trim() === secret.value.trim() && isInScope(other, url));
  }

  /** Returns the secrets whose value or stand-in is in `text`. */
  foundIn(text: string, origin?: string): Secret[] {
    const matches = this.#searchesFor(origin).all.find(text);
    return [...new Set(matches.map(({ key }) => key))];
  }

  /** Replaces each value and stand-in with `[secret NAME]`, for results, errors and logs. */
  mask(text: string, origin?: string): string {
    return this.#searchesFor(origin).all.replace(text, ({ name }) => `[secret ${name}]`);
  }

  /** Replaces each value with its stand-in in text that a script will read, so that its links still work. */
  conceal(text: string, origin?: string): string {
    const { hidden, hasShort } = this.#searchesFor(origin);
    if (!hasShort && hidden.find(text).length === 0) return text;
    const replace = (part: string, inBase64: boolean): string =>
      hidden.replace(part, ({ standIn }) => standIn, { inBase64 });

    // Base64 is rewritten whole where that can be done, so that the script can still decode it.
    const rewritten = rewriteBase64(replace(text, false), (bytes) => {
      if (!isUtf8(bytes)) return undefined;
      const decoded = bytes.toString();
      const concealed = replace(decoded, true);
      return concealed === decoded ? undefined : Buffer.from(concealed);
    });
    const concealed = replace(rewritten, true);
    return concealed === text ? text : this.#quoteNumbers(concealed, text);
  }

  /** Where a value was a number in JSON, its stand-in needs quotes. */
  #quoteNumbers(concealed: string, original: string): string {
    const numeric = this.hidden.filter(({ value }) => Number.isFinite(Number(value)));
    if (numeric.length === 0 || !isJson(original)) return concealed;
    return concealed.replace(JSON_TOKEN, (token) =>
      !token.startsWith('"') && numeric.some(({ standIn }) => token.includes(standIn)) ? `"${token}"` : token,
    );
  }

  #searchesFor(given: string | undefined): Searches {
    const origin = given !== undefined && this.#origins.has(given) ? given : undefined;
    const searches = this.#searches.get(origin) ?? this.#createSearches(origin);
    this.#searches.set(origin, searches);
    return searches;
  }

  #createSearches(origin: string | undefined): Searches {
    const hidden = this.hidden.filter(
      ({ value, scope }) =>
        value.trim().length >= MIN_UNGUESSABLE_LENGTH || (origin !== undefined && scopeOrigins(scope).includes(origin)),
    );
    const revealed = this.all.filter((secret) => !isHidden(secret) && secret.value.trim().length >= MIN_SECRET_LENGTH);
    const standIns = this.hidden.map((key) => ({ key, value: key.standIn }));
    return {
      all: new ValueSearch<Secret>([...[...hidden, ...revealed].flatMap(targetsOf), ...standIns]),
      hidden: new ValueSearch(hidden.flatMap(targetsOf)),
      hasShort: hidden.some(isShort),
    };
  }
}

/** A server takes a URL or a query string apart, and may echo only the part that is the key. */
function targetsOf<Key extends Secret>(key: Key): Target<Key>[] {
  const afterOrigin = /^https?:\/\/[^/?]+(.*)$/i.exec(key.value)?.[1];
  const divisible = afterOrigin ?? (isQueryString(key) ? key.value : "");
  const parts = (divisible.match(LONG_PART) ?? []).filter((part) => /\d/.test(part) || /[a-z][A-Z]/.test(part));
  return [key.value, ...parts].map((value) => ({ key, value }));
}

/** Whether `text` is an object or a list in JSON. */
export function isJson(text: string): boolean {
  if (!/^\s*[[{]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Whether a scope covers `url`. The only wildcard is a final `/*`, and queries and fragments are ignored. */
export function matchesScope(pattern: string, url: string): boolean {
  const base = baseOf(pattern);
  if (!base || !URL.canParse(url)) return false;
  const { origin, pathname } = new URL(url);
  if (origin !== base.origin) return false;
  if (pathname === base.pathname) return true;
  if (!pattern.endsWith("/*")) return false;
  return base.pathname === "/" || (pathname.startsWith(`${base.pathname}/`) && !hasParentSegment(pathname));
}

/** Returns the reason why a pattern will not match what its author meant, if there is one. */
export function scopeFault(pattern: string): string | undefined {
  const base = baseOf(pattern);
  if (!base) return "it is not an http or https URL";
  return `${base.host}${base.pathname}`.includes("*") ? "the only wildcard is a final /*" : undefined;
}

/** Returns the origins that the patterns can match, each once. */
export function scopeOrigins(patterns: readonly string[]): string[] {
  const bases = patterns.map(baseOf).filter((base) => base !== undefined);
  return [...new Set(bases.map(({ origin }) => origin))];
}

/** Returns the message for a request outside a secret's scope. The URL's query is left out. */
export function outOfScope(secretName: string, url: string): string {
  const place = url.replace(/[?#].*/s, "");
  return `Blocked: the request carries the secret ${secretName}, and ${place} is outside its scope.`;
}

function baseOf(pattern: string): URL | undefined {
  const base = pattern.replace(/\/\*$/, "");
  const url = URL.canParse(base) ? new URL(base) : undefined;
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}
