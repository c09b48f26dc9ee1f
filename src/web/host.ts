// What differs between the hosts: the arguments that they call `fetch` with, and where a log line goes.
import type { Env } from "../core/app-config.ts";
import { replaceErrors, type Logger } from "../core/log.ts";
import { printable } from "../core/text.ts";

/** The third argument of a Worker's `fetch`. */
export interface ExecutionContext {
  /** Keeps the host from stopping before `work` has ended. */
  waitUntil(work: Promise<unknown>): void;
}

/** What Bun, Deno and Next.js pass where a Worker gets its `env`. */
interface HostArgument {
  requestIP?(request: Request): { address: string } | null;
  timeout?(request: Request, seconds: number): void;
  readonly remoteAddr?: { readonly hostname?: string };
  readonly params?: unknown;
}

const globals = globalThis as { navigator?: { userAgent?: string }; process?: { env?: Env } };

export const isWorkerd: boolean = globals.navigator?.userAgent === "Cloudflare-Workers";

export function environmentVariables(): Env {
  return globals.process?.env ?? {};
}

/** Returns the keys that encrypt stored values, as a store's driver gives them. */
export function secretsIn(env: Env): string {
  const secrets = env["TOOLWRIGHT_SECRET"];
  return typeof secrets === "string" ? secrets : "";
}

/** Reads the second argument of `fetch`, and keeps the host from ending the request early. */
export function acceptRequest(
  request: Request,
  argument: object | undefined,
): { env: Env; address: string | undefined } {
  // Cloudflare sets this header itself. Anywhere else a client could choose its value.
  if (isWorkerd) return { env: (argument ?? {}) as Env, address: request.headers.get("cf-connecting-ip") ?? undefined };
  const host: HostArgument = argument ?? {};
  const variables = environmentVariables();
  if (typeof host.requestIP === "function") {
    // Bun closes a connection that has been silent for 10 s, but a call has a time-out of its own.
    host.timeout?.(request, 0);
    return { env: variables, address: host.requestIP(request)?.address };
  }
  const isEnv = argument !== undefined && !("remoteAddr" in host) && !("params" in host);
  return { env: isEnv ? (argument as Env) : variables, address: host.remoteAddr?.hostname };
}

/** Logs lines of JSON to the console, which every host collects. Of an error, only the stack is logged. */
export const consoleLogger: Logger = (level, message, data) => {
  if (level === "debug") return;
  const record = { level, message, data: replaceErrors(data, (error) => error.stack ?? String(error)) };
  const line = JSON.stringify(record, (_key, value: unknown) => (typeof value === "bigint" ? String(value) : value));
  console[level](printable(line));
};
