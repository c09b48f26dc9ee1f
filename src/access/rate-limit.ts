import { ToolError } from "../core/errors.ts";
import { countCall, uncountCall } from "../store/rates.ts";
import type { Store } from "../store/store.ts";
import { networkOf } from "./addresses.ts";
import { personOf, type Principal } from "./principal.ts";
import type { RateLimit, Rules } from "./rules.ts";

export class RateLimited extends ToolError {
  readonly retryAfterMs: number;

  constructor(message: string, retryAfterMs: number) {
    super(message);
    this.retryAfterMs = retryAfterMs;
  }
}

/** Counts a call against each of its tool's rate limits, and throws at the first one that it exceeds. */
export async function checkRate(store: Store, tool: string, rules: Rules, principal: Principal): Promise<void> {
  for (const { bucket, calls, period } of bucketsOf(tool, rules, principal)) {
    const window = await countCall(store.query, bucket, period);
    if (window.calls <= calls) continue;
    const wait = Math.max(1, Math.ceil(window.expires_at - Date.now()));
    const limit = `${calls} ${calls === 1 ? "call" : "calls"} in ${period / 1000} s`;
    throw new RateLimited(`The rate limit of ${tool} is ${limit}. Retry in ${Math.ceil(wait / 1000)} s.`, wait);
  }
}

/** Takes back the count of a call that has to be approved first, so that it can be made again. */
export async function refundRate(store: Store, tool: string, rules: Rules, principal: Principal): Promise<void> {
  for (const { bucket } of bucketsOf(tool, rules, principal)) await uncountCall(store.query, bucket);
}

function bucketsOf(tool: string, { rateLimits }: Rules, principal: Principal): (RateLimit & { bucket: string })[] {
  // Sessions cost nothing to make, so an anonymous caller is known by its address.
  const caller = principal.user || !principal.remote ? personOf(principal) : networkOf(principal.address);
  return rateLimits.map((limit, index) => ({ ...limit, bucket: JSON.stringify([tool, caller, limit.period, index]) }));
}
