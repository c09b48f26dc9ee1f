import { SetupError, ToolError } from "../../core/errors.ts";

const MINUTE = 60_000;

/** A sliding window over all of a manifest's tool calls. The function throws for a call over it, which uses no slot. */
export function rateLimiter(perMinute = 60): (now?: number) => void {
  if (!Number.isInteger(perMinute) || perMinute < 0)
    throw new SetupError("The rate limit must be a whole number of calls a minute, or 0 for none.");
  const times: number[] = [];
  return (now = performance.now()) => {
    if (perMinute === 0) return;
    while (times.length > 0 && now - times[0]! >= MINUTE) times.shift();
    if (times.length < perMinute) return void times.push(now);
    const wait = Math.ceil((times[0]! + MINUTE - now) / 1000);
    throw new ToolError(`Rate limit exceeded: ${perMinute} tool calls a minute. Retry in ${wait} s.`);
  };
}
