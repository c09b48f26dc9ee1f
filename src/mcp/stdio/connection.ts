import type { Readable } from "node:stream";
import { until } from "../../core/async.ts";
import type { Dispatcher } from "../dispatcher.ts";
import { BACKPRESSURE_BYTES, type ResponseWriter, type Peer } from "../exchange.ts";
import { toRpcError } from "../failure.ts";
import { parseJson, requestIdOf, toMessage, tooLarge } from "../jsonrpc.ts";
import { dispatchBatch } from "../legacy/batch.ts";
import { Session } from "../legacy/session.ts";
import { LineSplitter } from "./lines.ts";
import { salvageId } from "./salvage.ts";

/** The parts of a writable stream that a connection uses. */
export interface Output {
  write(text: string): unknown;
  readonly writableLength: number;
}

/** Serves one client over a pair of streams, a message to a line. Resolves when the input ends. */
export function serveStreams(dispatcher: Dispatcher, input: Readable, output: Output, peer: Peer): Promise<void> {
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

  const lines = new LineSplitter(limits.messageBytes, {
    line(bytes) {
      let value: unknown;
      try {
        value = parseJson(bytes);
        if (Array.isArray(value))
          return void dispatchBatch(value, writer, { dispatcher, peer, session, size: bytes.length });
        const message = toMessage(value, limits, bytes.length);
        if (message.type === "request") dispatcher.dispatch(message, writer, peer, session);
        else session.receive(message);
      } catch (error) {
        writer.write(toRpcError(error, log).encode(requestIdOf(value)));
      }
    },
    overflow(head, tail) {
      const [id, error] = [salvageId(head, tail), tooLarge(limits)];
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
  });
}
