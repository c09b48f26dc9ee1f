import type { Client } from "../../core/client.ts";
import { isRecord, getOwn } from "../../core/json.ts";
import { toClient } from "../client.ts";
import { codes, invalidParams, RpcError, type RpcRequest } from "../jsonrpc.ts";
import { toSeverity } from "../reporter.ts";
import { metaKeys, modernVersions, revisions, type Revision } from "../revisions.ts";

/** What a 2026-07-28 request says in its `_meta`, in place of a handshake. */
export interface Envelope {
  readonly revision: Revision;
  readonly client: Client;
  /** The least severity of log to send; `Infinity` if the request asked for none. */
  readonly severity: number;
}

/** The protocol version in a request's `_meta`. */
export function claimedVersion({ params }: RpcRequest): unknown {
  return getOwn(params["_meta"], metaKeys.version);
}

export function isModern(request: RpcRequest): boolean {
  return claimedVersion(request) !== undefined || request.method === "server/discover";
}

export function unsupportedVersion(requested: string): RpcError {
  const message = `Unsupported protocol version. Send ${modernVersions.join(" or ")}, or begin with "initialize".`;
  return new RpcError(codes.unsupportedVersion, message, {
    status: 400,
    data: { supported: modernVersions, requested },
  });
}

export function readEnvelope(request: RpcRequest): Envelope {
  const meta = request.params["_meta"];
  const version = claimedVersion(request);
  if (typeof version !== "string") throw invalidParams(`The request needs _meta["${metaKeys.version}"].`, 400);
  const revision = revisions.get(version);
  if (!revision?.modern) throw unsupportedVersion(version);
  const capabilities = getOwn(meta, metaKeys.capabilities);
  if (!isRecord(capabilities)) throw invalidParams(`The request needs _meta["${metaKeys.capabilities}"].`, 400);
  const level = getOwn(meta, metaKeys.logLevel);
  return {
    revision,
    client: toClient(getOwn(meta, metaKeys.clientInfo), capabilities),
    severity: level === undefined ? Infinity : toSeverity(level),
  };
}
