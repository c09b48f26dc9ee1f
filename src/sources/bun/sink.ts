import type { Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { chunkOf, type Chunk } from "./body.ts";

/** Bun's `FileSink`. */
export interface Sink {
  write(chunk: Chunk): number;
  flush(): Promise<void>;
  end(): Promise<void>;
}

export function sinkOf(stream: Writable): Sink {
  // `end` reports it. A program that stops reading its input has not failed.
  stream.on("error", () => {});
  return {
    write(chunk) {
      const bytes = chunkOf(chunk);
      stream.write(bytes);
      return bytes.length;
    },
    flush: () => new Promise((resolve) => stream.write("", () => resolve())),
    end: () =>
      finished(stream.end(), { readable: false }).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== "EPIPE" && error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
      }),
  };
}
