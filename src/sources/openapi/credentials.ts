// Works out what the operator adds to a request: credentials, headers and fixed values. Nothing comes from the caller's own request.
import type { Context } from "../../core/context.ts";
import { SetupError, ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { OpenApiLocation } from "../../core/location.ts";
import { didYouMean } from "../../core/spelling.ts";
import { createMasker, MASK } from "../../core/value-search.ts";
import { MIN_SECRET_LENGTH } from "../../sandbox/secrets.ts";
import { checkHeaders } from "../locations.ts";
import { listOf, partOf, textOf, type ApiDocument, type Part } from "./document.ts";
import type { Operation, Parameter } from "./operations.ts";
import type { Addition, Supplied } from "./request.ts";

/** One of a document's security schemes. */
interface Scheme extends Omit<Addition, "value"> {
  readonly id: string;
  /** The environment variable that has its value, unless the config gives one. */
  readonly variable: string;
  /** Whether the config names it. The variable is then not read. */
  readonly isInConfig: boolean;
  /** The word before the value in an `Authorization` header. */
  readonly word: string | undefined;
  /** Its value, or a function of the user that gives one. */
  readonly setting: unknown;
}

/** The ways to be let into an operation. Each needs all of its schemes. */
export type Security = readonly (readonly Scheme[])[];

/** What a setting that is a function learns of a call. */
export type Caller = Pick<Context, "user" | "account">;

export interface Resolved extends Supplied {
  /** The values that no result may show. */
  readonly secrets: readonly string[];
}

/** A header or a fixed value is a secret if its name says so. Masking one such as a version would garble replies. */
const SECRET_NAME =
  /auth(?!or\b|or[_-])|token|secret|passw|cookie|session|signature|credential|(^|^x-.*|api|access|private|subscription)[_-]?key/i;

export class Credentials {
  readonly #document: ApiDocument;
  readonly #headers: Readonly<Record<string, unknown>>;
  readonly #schemes = new Map<string, Scheme>();
  readonly #hasRequirements: boolean;

  /** Call it inside `withFiles`. */
  constructor(
    document: ApiDocument,
    operations: readonly Operation[],
    { credentials = {}, headers = {}, prefix }: OpenApiLocation & { prefix?: string },
  ) {
    this.#document = document;
    this.#headers = headers;
    this.#hasRequirements = operations.some(({ fields }) => listOf(fields["security"]).length > 0);
    checkHeaders(constantHeaders(headers));
    const { components, securityDefinitions } = document.root;
    const declared = document.resolve(getOwn(components, "securitySchemes") ?? securityDefinitions);
    for (const [id, given] of Object.entries(declared)) {
      const variable = ["OPENAPI_AUTH", prefix, id].filter(Boolean).join("_").replace(/\W/g, "_").toUpperCase();
      const isInConfig = Object.hasOwn(credentials, id);
      const setting = isInConfig ? credentials[id] : process.env[variable];
      const place = placeOf(document.resolve(given));
      if (place)
        this.#schemes.set(id, {
          ...place,
          id,
          variable,
          isInConfig,
          setting: typeof setting === "string" ? textOf(setting) : setting,
        });
    }
    const unknown = Object.keys(credentials).find((id) => !this.#schemes.has(id));
    if (unknown === undefined) return;
    const ids = [...this.#schemes.keys()];
    const hint = ids.length > 0 ? didYouMean(unknown, ids) || ` It has: ${ids.join(", ")}.` : ' Use "headers".';
    throw new SetupError(`"credentials" names "${unknown}", which is no security scheme of the document.${hint}`);
  }

  /** The environment variables that give this document a credential. */
  get variables(): string[] {
    const isRead = ({ setting, variable }: Scheme): boolean =>
      setting !== undefined && setting === textOf(process.env[variable]);
    return [...this.#schemes.values()].filter(isRead).map(({ variable }) => variable);
  }

  securityOf({ fields }: Operation): Security {
    const requirements = fields["security"] ?? this.#document.root["security"];
    // Some documents declare a scheme, and require it nowhere. A key that the operator has set is then still sent.
    if (requirements === undefined && !this.#hasRequirements)
      return [...[...this.#schemes.values()].map((scheme) => [scheme]), []];
    const ways = listOf(requirements).map((way) => Object.keys(partOf(way)).map((id) => this.#schemes.get(id)));
    return ways.filter((way): way is Scheme[] => !way.includes(undefined));
  }

  /** Whether a credential or a header of the config takes a parameter's place. */
  replaces(security: Security, parameter: Parameter): boolean {
    const headers = Object.keys(this.#headers).map((name) => ({ in: "header", name }));
    const places = [...headers, ...security.filter(isSet).flat()];
    return places.some((one) => one.in === parameter.in && one.name.toLowerCase() === parameter.name.toLowerCase());
  }

  /** Returns the variables or settings to set, if an operation needs a credential and has none. */
  missing(security: Security): string | undefined {
    const headers = Object.keys(this.#headers).map((name) => name.toLowerCase());
    const lacks = ({ setting, name }: Scheme): boolean =>
      setting === undefined && !headers.includes(name.toLowerCase());
    const toSet = ({ id, variable, isInConfig }: Scheme): string => (isInConfig ? `"credentials.${id}"` : variable);
    const lacking = security.map((way) => way.filter(lacks).map(toSet));
    if (lacking.length === 0 || lacking.some((way) => way.length === 0)) return undefined;
    return [...new Set(lacking.map((way) => way.join(" and ")))].join(" or ");
  }

  /** `fixed` has the settings of the operation's fixed values. With `isMasked`, the request is only to be shown. */
  async resolve(
    security: Security,
    fixed: ReadonlyMap<string, unknown>,
    caller: Caller,
    isMasked = false,
  ): Promise<Resolved> {
    const secrets: string[] = [];
    const additions: Addition[] = [];
    const read = async (name: string, setting: unknown): Promise<unknown> => {
      const value = await valueOf(setting, caller);
      if (value === undefined || value === null) throw new ToolError(`The server has no ${name} for this caller.`);
      if (typeof value !== "string" || !SECRET_NAME.test(name)) return value;
      secrets.push(value, value.replace(/^\w+ /, ""));
      return isMasked ? MASK : value;
    };
    for (const [name, setting] of Object.entries(this.#headers))
      additions.push({ in: "header", name, value: String(await read(name, setting)) });
    const values = new Map<string, unknown>();
    for (const [name, setting] of fixed) values.set(name, await read(name, setting));

    for (const way of security.filter(isSet)) {
      const keys = await Promise.all(way.map(async ({ setting }) => textOf(await valueOf(setting, caller))));
      if (!keys.every((key) => key !== undefined)) continue;
      for (const [index, scheme] of way.entries()) {
        const key = keys[index]!;
        secrets.push(key, key.replace(/^\w+ /, ""), ...(scheme.word === "Basic" ? [secretOfPair(key)] : []));
        additions.push({ in: scheme.in, name: scheme.name, value: writeCredential(scheme, key, isMasked) });
      }
      break;
    }
    return { additions, secrets, fixed: (name, place) => values.get(findFixed([...values.keys()], name, place)!) };
  }
}

/** Returns which of the config's fixed `names` is that of a parameter. A header's name has no case. */
export function findFixed(names: readonly string[], name: string, place: string): string | undefined {
  return names.find((one) => (place === "header" ? one.toLowerCase() === name.toLowerCase() : one === name));
}

/** Returns the headers that are not functions of the user. */
export function constantHeaders(headers: Readonly<Record<string, unknown>>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(headers).filter(([, value]) => typeof value !== "function"));
}

/** Returns a function that hides the secrets in a text, also where they are escaped or in base64. */
export function masker(secrets: readonly string[], minLength = MIN_SECRET_LENGTH): (text: string) => string {
  return createMasker(secrets.filter(({ length }) => length >= minLength));
}

/** Returns the keys that a base URL has in its query. */
export function secretsInQuery({ searchParams }: URL): string[] {
  return [...searchParams].filter(([name]) => SECRET_NAME.test(name)).map(([, value]) => value);
}

/** Replies may show the user name of `user:password`. With no password, the name is the key. */
function secretOfPair(pair: string): string {
  const [name = "", ...password] = pair.split(":");
  return password.join(":") || name;
}

function isSet(way: readonly Scheme[]): boolean {
  return way.length > 0 && way.every(({ setting }) => setting !== undefined);
}

async function valueOf(setting: unknown, { user, account }: Caller): Promise<unknown> {
  return typeof setting === "function" ? ((await setting(user, { account })) as unknown) : setting;
}

/** Returns undefined for a scheme that is not a value in a request, such as mutual TLS. */
function placeOf({ type, scheme, name, in: place }: Part): Pick<Scheme, "in" | "name" | "word"> | undefined {
  if (type === "apiKey") {
    const isPlace = place === "header" || place === "query" || place === "cookie";
    return isPlace && typeof name === "string" ? { in: place, name, word: undefined } : undefined;
  }
  const words = { http: textOf(scheme), basic: "basic", oauth2: "bearer", openIdConnect: "bearer" };
  const word = getOwn(words, textOf(type) ?? "") as string | undefined;
  if (word === undefined) return undefined;
  return { in: "header", name: "Authorization", word: word[0]!.toUpperCase() + word.slice(1).toLowerCase() };
}

function writeCredential({ word }: Scheme, key: string, isMasked: boolean): string {
  if (word === undefined) return isMasked ? MASK : key;
  if (isMasked) return `${word} ${MASK}`;
  if (key.toLowerCase().startsWith(`${word.toLowerCase()} `)) return key;
  if (word !== "Basic") return `${word} ${key}`;
  return `Basic ${Buffer.from(key.includes(":") ? key : `${key}:`).toString("base64")}`;
}
