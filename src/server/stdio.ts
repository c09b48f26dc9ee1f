import { once } from "node:events";
import type { Readable } from "node:stream";
import type { Principal } from "../access/principal.ts";
import { until } from "../core/async.ts";
import { getOwn, isRecord } from "../core/json.ts";
import { metaKeys } from "../core/protocol.ts";
import type { Dispatcher } from "../mcp/dispatcher.ts";
import { BACKPRESSURE_BYTES, type ResponseWriter } from "../mcp/exchange.ts";
import { ByteBuffer, parseJson, requestIdOf, toMessage, tooLarge, toRpcError, type Id } from "../mcp/jsonrpc.ts";
import { dispatchBatch } from "../mcp/legacy/batch.ts";
import { Session } from "../mcp/legacy/session.ts";
import type { FirstRequest } from "../sources/locations.ts";

/** The parts of a writable stream that a connection uses. */
export interface Output {
  write(text: string): unknown;
  readonly writableLength: number;
}

/** Serves one client over a pair of streams, with one message on each line. Resolves when the input ends. */
export function serveStreams(
  dispatcher: Dispatcher,
  input: Readable,
  output: Output,
  principal: Principal,
): Promise<void> {
  const { limits, log } = dispatcher.runtime;
  const session = new Session(dispatcher.runtime);
  const writer: ResponseWriter = {
    streams: true,
    get hasBackpressure() {
      return output.writableLength > BACKPRESSURE_BYTES;
    },
    write: (message) => void output.write(`${message}\n`),
    end(response) {
      if (response !== undefined) writer.write(response);
    },
  };

  const tellSources = (method: string): void => {
    const client = method === "notifications/initialized" ? session.asLoneClient(writer) : undefined;
    for (const source of dispatcher.runtime.catalog.sources) {
      if (client) source.attach?.(client);
      if (method === "notifications/roots/list_changed") source.notifyRootsChanged?.();
    }
  };

  const channel = { principal, writer, session };
  const lines = new LineSplitter(limits.messageBytes, {
    line(bytes) {
      let value: unknown;
      try {
        value = parseJson(bytes);
        if (Array.isArray(value)) return void dispatchBatch(value, bytes.length, dispatcher, channel);
        const message = toMessage(value, limits, bytes.length);
        if (message.type === "request") dispatcher.dispatch(message, channel);
        else session.receive(message);
        if (message.type === "notification") tellSources(message.method);
      } catch (error) {
        writer.write(toRpcError(error, log).encode(requestIdOf(value)));
      }
    },
    overflow(head, tail) {
      const id = salvageId(head, tail);
      const error = tooLarge(limits);
      const isRequest = `${head}${tail}`.includes('"method"');
      if (!isRequest) session.receive({ type: "response", id, result: undefined, error: { message: error.message } });
      writer.write(error.encode(isRequest ? id : undefined));
    },
  });

  // A client that writes and does not read is made to wait, or its responses would fill the memory.
  const isKeepingUp = (): boolean => output.writableLength <= limits.transferBytes;
  const stopForwarding = session.forwardChanges(writer);
  return new Promise((resolve) => {
    const end = (): void => {
      lines.flush();
      stopForwarding();
      resolve();
    };
    input.on("data", (chunk: Buffer | string) => {
      lines.push(typeof chunk === "string" ? Buffer.from(chunk) : chunk);
      if (isKeepingUp()) return;
      input.pause();
      // While it is paused, the end of the input cannot be seen.
      void until(() => isKeepingUp() || input.destroyed, limits.transferTimeout).then(() => {
        if (isKeepingUp() || input.destroyed) return void input.resume();
        log("warn", 'The client has stopped reading, and was given up at the limit "transferTimeout".');
        input.destroy();
      });
    });
    input.once("end", end).once("close", end).on("error", end);
    if (input.readableEnded) end();
  });
}

/** How long the start of a wrapped server waits for the client's first request. */
const FIRST_REQUEST_MS = 2000;

/** Reads what a client says about itself in its first request, and leaves that request in the stream. */
export async function peekFirstRequest(input: Readable): Promise<FirstRequest | undefined> {
  try {
    await once(input, "readable", { signal: AbortSignal.timeout(FIRST_REQUEST_MS) });
    const chunk = input.read() as Buffer;
    input.unshift(chunk);
    const request: unknown = JSON.parse(chunk.toString().split("\n", 1)[0]!);
    const params = getOwn(request, "params");
    const isModern = getOwn(request, "method") !== "initialize";
    const capabilities = isModern
      ? getOwn(getOwn(params, "_meta"), metaKeys.capabilities)
      : getOwn(params, "capabilities");
    return isRecord(capabilities) ? { isModern, capabilities } : undefined;
  } catch {
    // The request is late or malformed, which the server deals with once it reads the stream.
    return undefined;
  }
}

const NEWLINE = 0x0a;
/** How much of each end of an over-long line is kept. */
const KEPT_END_BYTES = 256;

interface Handlers {
  line(bytes: Uint8Array): void;
  /** Is called for a line that is over the limit, with its two ends. */
  overflow(head: string, tail: string): void;
}

/** Splits a stream of bytes into lines, in linear time, never holding more than `limit` bytes of one. */
export class LineSplitter {
  readonly #limit: number;
  readonly #handlers: Handlers;
  #line = new ByteBuffer();
  /** The start of an over-long line. It is set while the rest of that line is skipped. */
  #head: string | undefined;

  constructor(limit: number, handlers: Handlers) {
    this.#limit = limit;
    this.#handlers = handlers;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      this.#add(chunk.subarray(start, end));
      this.flush();
      start = end + 1;
    }
    if (start < chunk.length) this.#add(chunk.subarray(start));
  }

  /** Ends the current line, as at the end of the input. */
  flush(): void {
    const { bytes } = this.#line;
    const head = this.#head;
    this.#line = new ByteBuffer();
    this.#head = undefined;
    if (head !== undefined) this.#handlers.overflow(head, Buffer.from(bytes).toString());
    else if (bytes.some((byte) => byte > 0x20)) this.#handlers.line(bytes);
  }

  #add(piece: Buffer): void {
    this.#line.add(piece);
    if (this.#head === undefined && this.#line.length <= this.#limit) return;
    const { bytes } = this.#line;
    this.#head ??= Buffer.from(bytes.subarray(0, KEPT_END_BYTES)).toString();
    this.#line = new ByteBuffer();
    this.#line.add(Buffer.from(bytes.subarray(-KEPT_END_BYTES)));
  }
}

const ID = String.raw`"id"\s*:\s*(-?\d{1,15}|"[^"\\\p{Cc}]*")`;
const FLAT_MEMBER = String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"`;
const idAtStart = new RegExp(String.raw`^\s*\{\s*(?:${FLAT_MEMBER}\s*,\s*)*${ID}\s*,`, "u");
const idAtEnd = new RegExp(String.raw`,\s*${ID}\s*(?:,\s*${FLAT_MEMBER}\s*)*\}\s*$`, "u");

/**
 * Finds the id of a message that is too large to parse, from its two ends. Without the id, a client cannot tell which
 * request an error answers, and would wait for its own time-out.
 */
function salvageId(head: string, tail: string): Id | undefined {
  const id = (idAtStart.exec(head) ?? idAtEnd.exec(tail))?.[1];
  if (id === undefined) return undefined;
  return id.startsWith('"') ? id.slice(1, -1) : Number(id);
}
