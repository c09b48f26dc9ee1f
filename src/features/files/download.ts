import { digest } from "../../core/crypto.ts";
import type { Authenticate } from "../../mcp/http/authentication.ts";
import type { HttpRequest } from "../../mcp/http/message.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { DOWNLOAD_PATH, idIn } from "./addresses.ts";
import { toStream } from "./bytes.ts";
import { downloadHeaders } from "./headers.ts";
import type { StoredFiles } from "./stored-files.ts";
import { beginTransfer } from "./transfers.ts";
import { admitOwner, linkExpired } from "./visitor.ts";

/** Answers a request for a file's link. It serves ranges, so that a browser can resume after a restart of the server. */
export async function serveDownload(
  runtime: Runtime,
  stored: StoredFiles,
  request: HttpRequest,
  authenticate: Authenticate,
): Promise<Response> {
  const file = runtime.store.mayHaveData ? await stored.get(digest(idIn(request.url, DOWNLOAD_PATH))) : undefined;
  if (!file) return linkExpired(runtime);
  const owner = await admitOwner(runtime, request, authenticate, file.owner);
  if (owner instanceof Response) return owner;

  const { id, size } = file;
  const etag = `"${id}"`;
  const range = (request.header("if-range") ?? etag) === etag ? readRange(request.header("range"), size) : undefined;
  const { start, end } = range ?? { start: 0, end: size };
  if (range && start >= end)
    return new Response(null, { status: 416, headers: { "content-range": `bytes */${size}` } });
  const init = {
    status: range ? 206 : 200,
    headers: {
      ...downloadHeaders(file),
      etag,
      "accept-ranges": "bytes",
      "content-length": String(end - start),
      ...(range && { "content-range": `bytes ${start}-${end - 1}/${size}` }),
    },
  };
  if (request.method === "HEAD") return new Response(null, init);

  const transfer = beginTransfer(runtime, request, file.owner);
  if (transfer instanceof Response) return transfer;
  const send = async function* (): AsyncGenerator<Uint8Array> {
    let position = start;
    for await (const bytes of stored.read(file, start, end)) {
      transfer.signal.throwIfAborted();
      transfer.noteProgress();
      position += bytes.length;
      // This comes before the last part is sent, since a client that has all of it may leave at once.
      if (position === size && start === 0) await stored.markUsed(id);
      yield bytes;
    }
  };
  return new Response(
    toStream(send(), () => transfer.end()),
    init,
  );
}

/** Reads a `Range` header that asks for one range. Any other is ignored, as HTTP allows. */
function readRange(header: string | undefined, size: number): { start: number; end: number } | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(header ?? "") ?? [];
  if (first) return { start: Number(first), end: last ? Math.min(Number(last) + 1, size) : size };
  return last ? { start: Math.max(0, size - Number(last)), end: size } : undefined;
}
