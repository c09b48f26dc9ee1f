import type { Logger } from "../core/log.ts";
import { maskError, RequestError } from "../runtime/errors.ts";
import { StoreOutage } from "../store/outage.ts";
import { codes, RpcError } from "./jsonrpc.ts";

/** What a client is told of anything that was thrown while its request was served. */
export function toRpcError(error: unknown, log: Logger): RpcError {
  if (error instanceof RpcError) return error;
  if (error instanceof RequestError) {
    const code = error.kind === "internal" ? codes.internal : codes.invalidParams;
    return new RpcError(code, error.message, { data: error.data });
  }
  const status = error instanceof StoreOutage ? 503 : 500;
  return new RpcError(codes.internal, maskError(error, "The request", { remote: true }, log), { status });
}
