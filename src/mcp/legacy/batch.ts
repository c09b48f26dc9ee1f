import { codes } from "../../core/protocol.ts";
import type { Channel, Dispatcher } from "../dispatcher.ts";
import type { Exchange, ResponseWriter } from "../exchange.ts";
import { invalidRequest, requestIdOf, RpcError, toMessage, toRpcError } from "../jsonrpc.ts";

const MAX_MESSAGES = 100;
/** The most characters that a batch's responses may have together. A small response is always included. */
const MAX_LENGTH = 32 * 2 ** 20;
const SMALL_RESPONSE_LENGTH = 4096;

/**
 * Serves a list of messages, which 2025-03-26 alone allows, and ends the channel's writer with the list of their responses.
 * `size` is the whole batch's, in bytes. Returns the exchanges that it started.
 */
export function dispatchBatch(
  values: readonly unknown[],
  size: number,
  dispatcher: Dispatcher,
  channel: Channel,
): Exchange[] {
  const { principal, writer, session } = channel;
  if (!session?.revision.batches) throw invalidRequest("Send one message at a time: only MCP 2025-03-26 has batches.");
  if (values.length === 0 || values.length > MAX_MESSAGES)
    throw invalidRequest(`A batch holds 1 to ${MAX_MESSAGES} messages.`);

  const { limits, log } = dispatcher.runtime;
  const responses: string[] = [];
  let pending = values.length;
  let length = 0;
  // The whole batch counts against the limit until its last request has been answered.
  const { requests } = dispatcher.admission;
  const share = dispatcher.runtime.shareOf(principal);
  requests.adjust(share, size);
  const collectorOf = (value: unknown): ResponseWriter => ({
    get streams() {
      return writer.streams;
    },
    get hasBackpressure() {
      return writer.hasBackpressure;
    },
    write: (message) => writer.write(message),
    end(response) {
      if (response !== undefined) {
        const fits = length === 0 || response.length < SMALL_RESPONSE_LENGTH || length + response.length <= MAX_LENGTH;
        const kept = fits ? response : noRoom().encode(requestIdOf(value));
        responses.push(kept);
        length += kept.length;
        requests.adjust(share, kept.length);
      }
      pending--;
      if (pending > 0) return;
      requests.adjust(share, -size - length);
      if (responses.length > 0) writer.end(`[${responses.join(",")}]`, 200);
      else writer.end(undefined, 202);
    },
  });

  const exchanges: Exchange[] = [];
  for (const value of values) {
    const collector = collectorOf(value);
    try {
      const message = toMessage(value, limits);
      if (message.type === "request" && message.method === "initialize")
        throw invalidRequest('"initialize" cannot be part of a batch.');
      if (message.type === "request") {
        exchanges.push(dispatcher.dispatch(message, { ...channel, writer: collector }));
      } else {
        session.receive(message);
        collector.end(undefined, 202);
      }
    } catch (error) {
      collector.end(toRpcError(error, log).encode(requestIdOf(value)), 400);
    }
  }
  return exchanges;
}

function noRoom(): RpcError {
  return new RpcError(codes.internal, "The request was carried out, but its response did not fit in the batch.");
}
