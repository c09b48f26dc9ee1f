import { ToolError } from "../../index.ts";
import { asData, asText, parseJson } from "../data.ts";
import { excerpt } from "../wording.ts";

export type Query = Readonly<Record<string, string | number | undefined>>;

export interface ApiRequest {
  method: "GET" | "POST";
  /** The path under `/api`. */
  path: string;
  query?: Query;
  json?: unknown;
  file?: { bytes: Uint8Array; type: string };
  token?: string;
  timeout?: number;
  /** A larger response is not read to its end, and throws a `ResponseTooLarge`. */
  maxBytes?: number;
}

export interface ApiResponse {
  path: string;
  status: number;
  headers: Headers;
  bytes: Buffer;
  /** Undefined unless the body is JSON. */
  json: unknown;
}

/** Gramps Web, or a proxy before it, answered with an error. */
export class ApiError extends ToolError {
  readonly status: number;
  /** The API's own words, if it gave any. */
  readonly detail: string;

  constructor({ path, status, json }: ApiResponse) {
    // The API has four kinds of error body. The fourth is a page of text that says nothing.
    const body = asData(json);
    const detail = excerpt(asText(asData(body["error"])["message"] ?? body["message"] ?? body["status"]), 300);
    const cause = status >= 500 ? `failed on ${path}` : `refused ${path}`;
    super(`Gramps Web ${cause} (${status})${detail ? `: ${detail}` : ". Its log may say why."}`);
    this.status = status;
    this.detail = detail;
  }
}

/** The request got no complete response. */
export class ConnectionError extends ToolError {
  /** False only if it is certain that the request never left. */
  readonly mayHaveArrived: boolean;
  readonly isTimeout: boolean;

  constructor(url: string, error: unknown, isTimeout: boolean) {
    const cause = asData(asData(error)["cause"] ?? error);
    const code = `${asText(cause["code"])} ${asText(cause["message"])}`;
    const unsent = unsentReasons.find(([pattern]) => pattern.test(code))?.[1];
    const reason = unsent ?? (isTimeout ? "it took too long to answer." : "the connection was lost.");
    super(`Cannot reach Gramps Web at ${url}: ${reason}`);
    this.mayHaveArrived = unsent === undefined;
    this.isTimeout = isTimeout;
  }
}

export class ResponseTooLarge extends ToolError {}

const unsentReasons: readonly [RegExp, string][] = [
  [/ECONNREFUSED|bad port/, "nothing answers there. Check that it is running, and the port in GRAMPS_API_URL."],
  [/ENOTFOUND|EAI_AGAIN/, "there is no such host. Check the spelling of GRAMPS_API_URL, and the network."],
  [
    /CONNECT_TIMEOUT|connect E/,
    "the host does not respond. Check the network, and whether the address has https:// or http://.",
  ],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH/, "it does not speak https. Try http:// in GRAMPS_API_URL."],
  [/CERT|UNABLE_TO_VERIFY/, "its certificate is not trusted. NODE_EXTRA_CA_CERTS can name a private authority's."],
];

/** This is shorter than a call's own time-out, so that the caller learns the cause. */
const TIMEOUT_MS = 50_000;

/** Sends one request, once. It returns any status but a redirect, which would send the login elsewhere. */
export async function send(url: string, request: ApiRequest): Promise<ApiResponse> {
  const { method, path, query = {}, json, file, token, timeout = TIMEOUT_MS, maxBytes = Infinity } = request;
  const target = new URL(url + path);
  for (const [key, value] of Object.entries(query)) if (value !== undefined) target.searchParams.set(key, `${value}`);
  // A long list of handles then fits in fewer requests.
  target.search = target.search.replaceAll("%2C", ",");
  const type = file?.type ?? (json === undefined ? undefined : "application/json");

  let response: Response;
  const chunks: Uint8Array[] = [];
  let size = 0;
  // The timer of `AbortSignal.timeout` would outlive the request.
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), timeout);
  try {
    response = await fetch(target, {
      method,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...(type && { "content-type": type }) },
      ...(type && { body: file?.bytes ?? JSON.stringify(json) }),
      redirect: "manual",
      signal: deadline.signal,
    });
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      size += chunk.length;
      if (size > maxBytes && response.ok) break;
      chunks.push(chunk);
    }
  } catch (error) {
    throw new ConnectionError(url, error, deadline.signal.aborted);
  } finally {
    clearTimeout(timer);
  }

  const { status, headers } = response;
  if (size > maxBytes && response.ok) throw new ResponseTooLarge(`The answer is larger than ${maxBytes} bytes.`);
  if (status >= 300 && status < 400) {
    const location = headers.get("location") ?? "";
    const origin = URL.canParse(location, url) ? new URL(location, url).origin : "elsewhere";
    const fix = "Put the final address in GRAMPS_API_URL. If it is a sign-in page, /api has to be let past it.";
    throw new ToolError(`${url} redirects to ${origin}. ${fix}`);
  }
  const bytes = Buffer.concat(chunks);
  return {
    path,
    status,
    headers,
    bytes,
    json: headers.get("content-type")?.includes("json") ? parseJson(bytes.toString()) : undefined,
  };
}
