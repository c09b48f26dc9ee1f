// Makes the tool for one operation.
import type { User } from "../../core/access.ts";
import { wholeResult, type ToolResult } from "../../core/content.ts";
import { digest } from "../../core/crypto.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { getOwn, omitUndefined, type JsonSchema } from "../../core/json.ts";
import { MAY_HAVE_RUN, type Item } from "../../core/source.ts";
import { tool, type Tool } from "../../core/tool.ts";
import { MASK } from "../../core/value-search.ts";
import type { Network } from "../../sandbox/net/network.ts";
import { BlockedError, type Hop } from "../../sandbox/net/rules.ts";
import { textOrUndefined } from "../text-file.ts";
import { masker, secretsInQuery, type Caller, type Credentials, type Security } from "./credentials.ts";
import { textOf } from "./document.ts";
import type { Operation } from "./operations.ts";
import { isFile, toResult } from "./reply.ts";
import { buildRequest, type Endpoint } from "./request.ts";
import type { Servers } from "./servers.ts";
import { escapeAll } from "./styles.ts";

/** An operation that has been read, with the config's changes to it. */
export interface PlannedTool {
  readonly name: string;
  readonly description: string | undefined;
  readonly operation: Operation;
  readonly endpoint: Endpoint;
  readonly inputSchema: JsonSchema;
  readonly security: Security;
  /** The settings of its fixed values, by name. */
  readonly fixed: ReadonlyMap<string, unknown>;
}

/** What the tools of one document share. */
export interface Api {
  readonly label: string;
  readonly network: Network;
  readonly servers: Servers;
  readonly credentials: Credentials;
  readonly maxResponse: number;
}

type Hints = Pick<Tool, "readOnly" | "destructive" | "idempotent">;

const READS: Hints = { readOnly: true };
const HINTS: Readonly<Record<string, Hints>> = {
  GET: READS,
  HEAD: READS,
  OPTIONS: READS,
  QUERY: READS,
  PUT: { readOnly: false, idempotent: true },
  DELETE: { destructive: true, idempotent: true },
};

export function toItem(planned: PlannedTool, api: Api): Item {
  const { name, operation, endpoint, inputSchema, security } = planned;
  const route = `${operation.method} ${operation.path}`;
  const definition = tool({
    ...((getOwn(HINTS, operation.method) as Hints | undefined) ?? { readOnly: false }),
    description: planned.description ?? describe(operation) ?? route,
    inputSchema,
    execute: async (args, ctx) => wholeResult(await send(planned, api, args as Record<string, unknown>, ctx)),
  });
  return omitUndefined({
    name,
    definition,
    origin: `${api.label} (${route})`,
    relayed: true,
    asksConsent: operation.method === "DELETE",
    // A consent that was remembered for a test server must not count for another server.
    codeHash: digest([endpoint.server.href, route]),
    operation: {
      route,
      missingCredential: api.credentials.missing(security),
      dryRun: (args, user) => dryRun(planned, api, args, user),
    },
  } satisfies Item);
}

function describe({ fields, pathItem }: Operation): string | undefined {
  const summary = textOf(fields["summary"]);
  const details = textOf(fields["description"]);
  const own = summary && details?.startsWith(summary) ? details : [summary, details].filter(Boolean).join("\n\n");
  const text = own || (textOf(pathItem["summary"]) ?? textOf(pathItem["description"]));
  return fields["deprecated"] === true ? `Deprecated. ${text ?? ""}`.trim() : text;
}

/** Sends the request once. Nothing is retried, since a write whose reply was lost may have been carried out. */
async function send(
  { endpoint, security, fixed }: PlannedTool,
  { network, servers, credentials, maxResponse }: Api,
  args: Record<string, unknown>,
  { user, account, signal }: Caller & { signal: AbortSignal },
): Promise<ToolResult> {
  const supplied = await credentials.resolve(security, fixed, { user, account });
  const secrets = [...supplied.secrets, ...secretsInQuery(endpoint.server)];
  const { origin } = endpoint.server;
  if (supplied.secrets.length > 0 && !servers.takesSecrets(endpoint.server))
    throw new ToolError(
      `No credential is sent to ${origin}, which is plain HTTP. The operator can accept it with --base-url.`,
    );
  const { url, ...request } = buildRequest(endpoint, args, supplied);

  // `Network` drops the headers on a redirect to another origin. A body, or a key in the URL, cannot be dropped.
  const inspect = (hop: Hop): void => {
    if (hop.url.origin === origin) return;
    if (hop.body !== undefined || hop.method === "DELETE" || masker(secrets)(hop.url.href) !== hop.url.href)
      throw new BlockedError(`The API redirects to ${hop.url.origin}, which may not get this request.`);
  };
  const isRead = getOwn(HINTS, request.method) === READS;
  // The call's own time-out ends the request through `signal`.
  const options = { ...request, signal, inspect, follows, streams: isFile, maxBytes: maxResponse, timeout: Infinity };
  const reply = await network.fetch(url.href, options).catch((error: unknown) => {
    const warning = isRead ? "" : `\n${MAY_HAVE_RUN}`;
    throw new ToolError(masker(secrets)(messageOf(error)) + warning);
  });

  const result = toResult({ url, ...request }, reply, secrets, !isRead);
  const missing = reply.status === 401 || reply.status === 403 ? credentials.missing(security) : undefined;
  if (missing)
    result.content.push({ type: "text", text: `No credential was sent. The operator has to set ${missing}.` });
  return result;
}

/** A 301 or 302 would turn a POST into a GET, whose reply would pass for that of a write that may never have happened. */
function follows({ method }: Hop, status: number): boolean {
  return method !== "POST" || status > 302;
}

async function dryRun(
  { endpoint, security, fixed }: PlannedTool,
  { credentials }: Api,
  args: Record<string, unknown>,
  user: User | undefined,
): ReturnType<NonNullable<Item["operation"]>["dryRun"]> {
  const supplied = await credentials.resolve(security, fixed, { user, account: async () => MASK }, true);
  const { method, url, headers, body } = buildRequest(endpoint, args, supplied);
  const text = body instanceof Uint8Array ? (textOrUndefined(body) ?? `[${body.length} bytes]`) : body;
  const mask = masker(secretsInQuery(endpoint.server));
  return { method, url: mask(url.href).replaceAll(escapeAll(MASK), MASK), headers, body: text };
}
