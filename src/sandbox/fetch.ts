import { MIMEType, TextDecoder } from "node:util";
import { messageOf } from "../core/errors.ts";
import { getOwn } from "../core/json.ts";
import { observed, type Operation } from "../core/telemetry.ts";
import type { ActionLimits } from "./limits.ts";
import { DEFAULT_TIMEOUT_MS, type FetchOptions, type Network } from "./net/network.ts";
import { BlockedError, type Hop } from "./net/rules.ts";
import type { CarriedSecret, FetchReply, OnEvent, PendingFetch } from "./protocol.ts";
import { outOfScope, type Secrets } from "./secrets.ts";

interface FetchContext {
  readonly network: Network;
  readonly secrets: Secrets;
  readonly limits: ActionLimits;
  readonly signal: AbortSignal;
  readonly onEvent: OnEvent;
}

const usualMethods = new Set(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]);

/** Carries out one `ctx.fetch`. A failure is a reply too, as scripts expect. */
export async function fetchForScript(
  { id, request: { url, options: json, carried, refusal }, shownUrl }: PendingFetch,
  { network, secrets, limits, signal, onEvent }: FetchContext,
): Promise<FetchReply> {
  const began = performance.now();
  const asked = { event: "fetch", url: shownUrl } as const;
  const elapsed = (): number => Math.round(performance.now() - began);
  let lastAsked: string | undefined;
  let lastRedirecting: string | undefined;
  onEvent(asked);
  try {
    const options: unknown = JSON.parse(json);
    const request: FetchOptions = {
      ...toRequest(options),
      maxBytes: lowered(limits.maxResponse, getOwn(options, "maxSize")),
      // This stays below the call's own timeout, so that the script can handle the failure.
      timeout: lowered(Math.max(DEFAULT_TIMEOUT_MS, limits.timeout / 2), getOwn(options, "timeout")),
      signal,
      inspect(hop) {
        if (lastRedirecting !== undefined) checkRedirect(hop, lastRedirecting, carried, secrets);
        lastAsked = hop.url.origin;
      },
      onRedirect(from, to) {
        const shown = ({ href }: URL): string => secrets.mask(href, from.origin);
        const source = lastRedirecting === undefined ? shownUrl : shown(from);
        lastRedirecting = from.origin;
        onEvent({ event: "redirect", url: shown(to), details: { from: source } });
      },
    };
    if (refusal !== undefined) throw new BlockedError(refusal);
    const { status, statusText, headers, bytes } = await observed(
      () => operationOf(request, shownUrl),
      () => network.fetch(url, request),
      (reply) => ({
        "http.response.status_code": reply.status,
        "error.type": reply.status >= 400 ? String(reply.status) : undefined,
      }),
    );
    onEvent({ ...asked, status: String(status), duration_ms: elapsed() });
    const head = { ok: status >= 200 && status < 300, status, statusText, headers };
    return { id, head, text: decoderFor(headers["content-type"]).decode(bytes), origin: lastAsked };
  } catch (error) {
    onEvent({ ...asked, duration_ms: elapsed() });
    const head = { ok: false, status: 0, statusText: "Error", error: messageOf(error) };
    return { id, head, origin: lastRedirecting };
  }
}

/** Returns the decoder for a reply's declared charset. As in a browser, a name that is no charset declares nothing. */
export function decoderFor(contentType = ""): TextDecoder {
  try {
    return new TextDecoder(new MIMEType(contentType).params.get("charset") ?? "utf-8");
  } catch {
    return new TextDecoder();
  }
}

function toRequest(options: unknown): Omit<Hop, "url"> {
  const method = getOwn(options, "method") ?? "GET";
  const body = getOwn(options, "body") ?? undefined;
  if (typeof method !== "string") throw new TypeError('"method" must be a string.');
  if (body !== undefined && typeof body !== "string")
    throw new TypeError('"body" must be a string. For data, use JSON.stringify().');
  const headers = new Headers((getOwn(options, "headers") ?? {}) as Record<string, string>);
  return { method: method.toUpperCase(), headers: Object.fromEntries(headers), body };
}

/** Describes a request for telemetry. Only the host is recorded, since the rest can hold a caller's data. */
function operationOf({ method = "GET" }: FetchOptions, shownUrl: string): Operation {
  const isUsual = usualMethods.has(method);
  return {
    name: isUsual ? method : "HTTP",
    kind: "client",
    metric: "toolwright.sandbox.fetch.duration",
    attributes: { "http.request.method": isUsual ? method : "_OTHER" },
    details: { "server.address": URL.canParse(shownUrl) ? new URL(shownUrl).hostname : undefined },
  };
}

/** Throws if a redirect from the origin `from` would take a secret outside its scope. */
function checkRedirect(
  { url, headers, body }: Hop,
  from: string,
  carried: readonly CarriedSecret[],
  secrets: Secrets,
): void {
  const kept = carried.filter((part) =>
    part.place === "header" ? Object.hasOwn(headers, part.header) : part.place === "body" && body !== undefined,
  );
  const sent = [...kept.map(({ secret }) => secrets.find(secret)!), ...secrets.foundIn(url.href, from)];
  const outOfScopeSecret = sent.find((secret) => !secrets.mayGoTo(secret, url.href));
  // The script reads the message, and a path could hold a part of the value.
  if (outOfScopeSecret) throw new BlockedError(outOfScope(outOfScopeSecret.name, `the redirect to ${url.origin}`));
}

function lowered(limit: number, asked: unknown): number {
  return typeof asked === "number" && asked > 0 ? Math.min(asked, limit) : limit;
}
