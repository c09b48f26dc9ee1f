import { SetupError } from "./errors.ts";
import { checkFields, is, type FieldRule } from "./fields.ts";
import { getOwn, isRecord } from "./json.ts";
import { readDuration, type Duration } from "./units.ts";

/** Whoever a caller is known to be. An app adds what it needs, such as roles or an organisation. */
export interface User {
  readonly id: string | number;
}

const periods = { second: 1000, minute: 60_000, hour: 3_600_000, day: 86_400_000 } as const;

/** How often one caller may call one tool. */
export interface RateLimit {
  readonly calls: number;
  /** The length of the window: a unit such as "minute", or a duration such as "15m". */
  readonly per: Duration | keyof typeof periods;
}

/** Returns a rate limit's window in milliseconds, or undefined if `per` is not valid. */
export function readPeriod(per: unknown): number | undefined {
  return (getOwn(periods, String(per)) as number | undefined) ?? readDuration(per);
}

/** Who may see and use a tool, prompt or resource. */
export interface AccessFields<Who = User> {
  /** It needs a user. */
  auth?: boolean;
  /** Which users; implies `auth`. It decides listing as well as calling, so it has to be synchronous and quick. */
  allow?: (user: Who) => unknown;
}

/** What guards a tool's call. */
export interface GuardFields {
  /** `true`: a person has to say yes, and may have that remembered. `"always"`: on each call. */
  consent?: boolean | "always";
  rateLimit?: RateLimit;
}

/** Rules set from the config, for definitions whose code is not yours. They add to a definition's own. */
export interface Policy<Who = User> extends AccessFields<Who>, GuardFields {
  /** Replaces the definition's own. */
  timeout?: Duration;
}

/** A part of what a server offers, as names or globs. A list that is left out is empty. */
export interface Profile {
  readonly tools?: readonly string[];
  readonly prompts?: readonly string[];
  /** By name, or by URI or URI template. */
  readonly resources?: readonly string[];
}

/**
 * Says who sent an HTTP request. A caller for whom it returns nothing gets 401, unless the app says `auth: false` and the
 * caller sent no credentials. If it throws anything but an `AuthError`, the answer is 503.
 */
export interface Authenticator<Services = unknown, Who = User> {
  (request: Request, services: Services): Who | null | undefined | PromiseLike<Who | null | undefined>;
  /** For OAuth: the protected-resource metadata, and where clients find it. */
  readonly resource?: { readonly metadataUrl: string; readonly metadata: object; readonly scopes: readonly string[] };
}

const isPositive = is.positive[1];

function isRateLimit(value: unknown): boolean {
  if (!isRecord(value) || Object.keys(value).length !== 2 || !isPositive(value["calls"])) return false;
  const period = readPeriod(value["per"]);
  return isPositive(period) && Number.isFinite(period);
}

export function isSyncFunction(value: unknown): boolean {
  return typeof value === "function" && value.constructor.name !== "AsyncFunction";
}

export const accessRules: Readonly<Record<keyof AccessFields, FieldRule>> = {
  auth: is.boolean,
  // The promise that an async function returns is truthy, whatever it resolves to.
  allow: ["a function that is not async", isSyncFunction],
};

export const guardRules: Readonly<Record<keyof GuardFields, FieldRule>> = {
  consent: ['true, false or "always"', (value) => typeof value === "boolean" || value === "always"],
  rateLimit: [
    '{ calls, per }, where "per" is "second", "minute", "hour", "day" or a duration such as "15m"',
    isRateLimit,
  ],
};

export function checkPolicies(policies: object = {}): void {
  const rules = { ...accessRules, ...guardRules, timeout: is.positiveDuration };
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
