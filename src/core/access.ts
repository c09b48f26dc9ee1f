import { SetupError } from "./errors.ts";
import { checkFields, is, type FieldRule } from "./fields.ts";
import type { MaybePromise } from "./infer.ts";
import { getOwn, isRecord } from "./json.ts";
import { readDuration, type Duration } from "./units.ts";

/** An authenticated caller. An app adds the fields that it needs, such as roles or an organisation. */
export interface User {
  /** Identifies the user. Grants, rate limits and tasks are stored under it. */
  readonly id: string | number;
}

const periods = { second: 1000, minute: 60_000, hour: 3_600_000, day: 86_400_000 } as const;

/** How often one caller may call one tool. */
export interface RateLimit {
  /** How many calls are allowed in one window. */
  readonly calls: number;
  /** The length of the window: a unit such as "minute", or a duration such as "15m". */
  readonly per: Duration | keyof typeof periods;
}

/** Returns a rate limit's window in milliseconds, or undefined if `per` is not valid. */
export function readPeriod(per: unknown): number | undefined {
  return (getOwn(periods, String(per)) as number | undefined) ?? readDuration(per);
}

/** The fields that say who may see and use a tool, prompt or resource. */
export interface AccessFields<AppUser = User> {
  /** `true` hides the definition from anonymous callers, and refuses their calls. */
  auth?: boolean;
  /** Returns whether a user has access, and implies `auth`. It runs for lists too, so it must be synchronous and quick. */
  allow?: (user: AppUser) => unknown;
}

/**
 * Asks for consent in the author's words.
 *
 * @example
 * ```ts
 * tool({ args: { order: z.string() }, consent: { message: ({ order }) => `Refund ${order}?` }, execute });
 * ```
 */
export interface ConsentOptions<Args = Record<string, unknown>, Services = unknown, AppUser = User | undefined> {
  /** The question, or a function that words it for each call. The person sees the arguments too. */
  message?: string | ((args: Args, context: { services: Services; user: AppUser }) => MaybePromise<string>);
  /** Asks on each call, so that no consent is remembered. */
  always?: boolean;
}

/** The checks that a tool call must pass before it runs. */
export interface GuardFields<Args = Record<string, unknown>, Services = unknown, AppUser = User | undefined> {
  /**
   * With `true`, a person must allow the call, and can have that remembered. With `"always"`, they are asked each time.
   * An object also words the question.
   */
  consent?: boolean | "always" | ConsentOptions<Args, Services, AppUser>;
  /** The OAuth scopes that a caller needs. One who lacks any still sees the tool, and is asked to sign in for them. */
  scopes?: readonly string[];
  /** How often one caller may call the tool, such as `{ calls: 10, per: "minute" }`. */
  rateLimit?: RateLimit;
}

/** The hints that a policy can give a tool in place of its own. */
export interface Hints {
  /** Says that the tool changes nothing. */
  readOnly?: boolean;
  /** Says that the tool may delete or overwrite. */
  destructive?: boolean;
  /** Says that calling the tool again with the same arguments has no further effect. */
  idempotent?: boolean;
  /** Says that the tool reaches outside this server's own data. */
  openWorld?: boolean;
}

/** Rules that the config adds to a definition's own. Use them for definitions whose code you cannot change. */
export interface Policy<AppUser = User> extends AccessFields<AppUser>, GuardFields, Hints {
  /** Replaces the definition's own time-out. */
  timeout?: Duration;
}

/** A subset of what a server offers, given as names or globs. A list that is left out is empty. */
export interface Profile {
  /** The tools to serve. */
  readonly tools?: readonly string[];
  /** The prompts to serve. */
  readonly prompts?: readonly string[];
  /** The resources to serve, by name, URI or URI template. */
  readonly resources?: readonly string[];
}

/**
 * Returns the user who sent an HTTP request. If it returns nothing, the response is 401, unless the app has `auth:
 * false` and the caller sent no credentials. If it throws anything but an `AuthError`, the response is 503.
 */
export interface Authenticator<Services = unknown, AppUser = User> {
  (request: Request, services: Services): AppUser | null | undefined | PromiseLike<AppUser | null | undefined>;
  /** OAuth's protected-resource metadata, and the URL at which clients find it. */
  readonly resource?: { readonly metadataUrl: string; readonly metadata: object; readonly scopes: readonly string[] };
}

const isPositive = is.positive[1];

function isRateLimit(value: unknown): boolean {
  if (!isRecord(value) || Object.keys(value).length !== 2 || !isPositive(value["calls"])) return false;
  const period = readPeriod(value["per"]);
  return isPositive(period) && Number.isFinite(period);
}

function isConsent(value: unknown): boolean {
  if (!isRecord(value)) return typeof value === "boolean" || value === "always";
  const message = ["a string or a function", (given: unknown) => is.name[1](given) || is.function[1](given)] as const;
  checkFields('"consent"', value, { message, always: is.boolean });
  return true;
}

/** A scope has the characters that RFC 6749 allows, so it is safe in a header. */
export const scopesRule: FieldRule = [
  "a list with each scope as a string of its own",
  (value) => Array.isArray(value) && value.every((scope) => typeof scope === "string" && /^[!#-[\]-~]+$/.test(scope)),
];

export function isSyncFunction(value: unknown): boolean {
  return typeof value === "function" && value.constructor.name !== "AsyncFunction";
}

export const accessRules: Readonly<Record<keyof AccessFields, FieldRule>> = {
  auth: is.boolean,
  // The promise that an async function returns is truthy, whatever it resolves to.
  allow: ["a function that is not async", isSyncFunction],
};

export const guardRules: Readonly<Record<keyof GuardFields, FieldRule>> = {
  consent: ['true, false, "always" or { message, always }', isConsent],
  scopes: scopesRule,
  rateLimit: [
    '{ calls, per }, where "per" is "second", "minute", "hour", "day" or a duration such as "15m"',
    isRateLimit,
  ],
};

export function checkPolicies(policies: object = {}): void {
  const hintRules = { readOnly: is.boolean, destructive: is.boolean, idempotent: is.boolean, openWorld: is.boolean };
  const rules = { ...accessRules, ...guardRules, ...hintRules, timeout: is.positiveDuration };
  for (const [glob, policy] of Object.entries(policies)) {
    checkFields(`The policy "${glob}"`, policy, rules);
    if (Object.keys(policy as object).length === 0)
      throw new SetupError(`The policy "${glob}" is empty. Give it a rule, or remove it.`);
  }
}

export function checkProfiles(profiles: object = {}): void {
  const rules = { tools: is.strings, prompts: is.strings, resources: is.strings };
  for (const [name, profile] of Object.entries(profiles)) checkFields(`The profile "${name}"`, profile, rules);
}

export function isUser(value: unknown): value is User {
  const id = isRecord(value) ? value["id"] : undefined;
  return (typeof id === "string" && id !== "") || Number.isFinite(id);
}

/** Where `apiKeys()` keeps the test for its keys. This is a registry symbol, since a config may import another copy of the package. */
export const keyTest: unique symbol = Symbol.for("toolwright.keyTest");
