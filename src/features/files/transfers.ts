import { asDelay, unref, type Timer } from "../../core/async.ts";
import type { HttpRequest } from "../../mcp/http/message.ts";
import { notice, siteOf } from "../../pages/page.ts";
import type { Runtime } from "../../runtime/runtime.ts";

/** One download or upload in progress. */
export interface Transfer {
  /** Fires when no bytes have moved for `transferTimeout`. The transfer has then ended. */
  readonly signal: AbortSignal;
  noteProgress(): void;
  /** Stops counting it against the limit. It may be called more than once. */
  end(): void;
}

/**
 * Begins a transfer of one of `owner`'s files. If there is no room for it, this returns the response to send. Transfers
 * are bounded because each holds about one part of its file in memory.
 */
export function beginTransfer(runtime: Runtime, request: HttpRequest, owner: string): Transfer | Response {
  const { limits, users, catalog } = runtime;
  const quota = runtime.deps.fileTransfers;
  const share = users.authenticator ? owner : undefined;
  if (!quota.hasRoom(share)) {
    const text = "Too many files are being transferred. Try again in a moment.";
    const headers = { "retry-after": "1" };
    return notice({ title: "The server is busy", text, site: siteOf(catalog.app.config), status: 503, headers });
  }
  quota.add(share);
  const patience = asDelay(limits.transferTimeout);
  request.allowSlowTransfer?.(patience);

  const stalled = new AbortController();
  let movedAt = Date.now();
  let timer: Timer | undefined = unref(setTimeout(checkProgress, patience));
  return { signal: stalled.signal, noteProgress: () => void (movedAt = Date.now()), end };

  function checkProgress(): void {
    const left = movedAt + patience - Date.now();
    if (left > 0) {
      timer = unref(setTimeout(checkProgress, asDelay(left)));
      return;
    }
    end();
    stalled.abort();
  }

  function end(): void {
    if (timer === undefined) return;
    clearTimeout(timer);
    timer = undefined;
    quota.remove(share);
  }
}
