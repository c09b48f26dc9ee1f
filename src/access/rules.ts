import { readPeriod, type ConsentOptions, type Policy, type User } from "../core/access.ts";
import type { Logger } from "../core/log.ts";
import { readDuration } from "../core/units.ts";

/** At most `calls` are allowed in `period` milliseconds. */
export interface RateLimit {
  readonly calls: number;
  readonly period: number;
}

/** The rules that apply to one definition, from its own fields and from the configs. */
export interface Rules {
  readonly needsUser: boolean;
  /** A user must pass every one of these. */
  readonly allows: readonly ((user: User) => unknown)[];
  readonly consent: boolean | "always";
  /** Words the question for consent. */
  readonly consentMessage: ConsentOptions["message"];
  /** A caller must have every one of these. */
  readonly scopes: readonly string[];
  /** A call must be within every one of these. */
  readonly rateLimits: readonly RateLimit[];
  readonly timeout: number | undefined;
}

/** Combines `layers` into the strictest rules, so that no layer can lift another's guard. The last time-out or message wins. */
export function combine(layers: readonly Policy[]): Rules {
  const allows = layers.map(({ allow }) => allow).filter((allow) => allow !== undefined);
  const consents = layers.map(({ consent }) => consent);
  const worded = consents.filter((consent) => typeof consent === "object");
  const isAlways = consents.includes("always") || worded.some(({ always }) => always);
  return {
    needsUser: allows.length > 0 || layers.some(({ auth }) => auth),
    allows,
    consent: isAlways ? "always" : consents.some(Boolean),
    consentMessage: worded.findLast(({ message }) => message !== undefined)?.message,
    scopes: [...new Set(layers.flatMap(({ scopes = [] }) => scopes))],
    rateLimits: layers
      .map(({ rateLimit }) => rateLimit)
      .filter((limit) => limit !== undefined)
      .map(({ calls, per }) => ({ calls, period: readPeriod(per)! })),
    timeout: readDuration(layers.findLast(({ timeout }) => timeout !== undefined)?.timeout),
  };
}

/** Whether a user may list and call a definition. An `allow` that throws or returns a promise denies access. */
export function permits({ needsUser, allows }: Rules, user: User | undefined, subject: string, log: Logger): boolean {
  if (!needsUser) return true;
  if (!user) return false;
  try {
    return allows.every((allow) => {
      const verdict = allow(user);
      if (typeof (verdict as Partial<PromiseLike<unknown>> | undefined)?.then !== "function") return verdict;
      Promise.resolve(verdict).catch(() => {});
      throw new TypeError("allow() must not return a promise. Load what it needs in authenticate().");
    });
  } catch (error) {
    log("error", `${subject} is hidden, because its allow() failed`, error);
    return false;
  }
}
