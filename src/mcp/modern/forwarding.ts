import type { Timer } from "../../core/async.ts";
import type { CancelReason } from "../../core/cancellation.ts";
import type { Share } from "../../core/capacity.ts";
import { randomId } from "../../core/crypto.ts";
import { parseExact } from "../../core/numerals.ts";
import { codes } from "../../core/protocol.ts";
import type { Events } from "../../store/events.ts";
import { Exchange, type AdmissionControl, type ResponseWriter } from "../exchange.ts";
import { RpcError, type RpcRequest } from "../jsonrpc.ts";

/** How long the holder gets to confirm that it has the call. After a restart, no process confirms. */
const PICK_UP_MS = 1500;
const HEARTBEAT_MS = 2000;
const MAX_SILENCE_MS = 4 * HEARTBEAT_MS;

interface Retry {
  readonly id: string;
  readonly holder: string;
  readonly request: RpcRequest;
  readonly share: Share;
}

type Reply = { readonly id: string } & (
  | { readonly kind: "alive" | "missing" }
  | { readonly kind: "message"; readonly message: string }
  | { readonly kind: "end"; readonly response: string | undefined; readonly status: number }
);

interface Abandon {
  readonly id: string;
  readonly reason?: CancelReason;
}

/** Resumes a suspended call on behalf of a retry, and resolves with the retry's result. */
export type Resume = (exchange: Exchange) => Promise<object>;

/** Resolves with the holder's result, or with undefined if it does not have the call. Verify the caller before this. */
export type Forward = (exchange: Exchange, holder: string) => Promise<object | undefined>;

/**
 * Carries a retry, through the store, to the process where its call is suspended, and that call's messages back.
 * `takeSuspended` returns undefined if this process does not hold the call that a request retries.
 */
export function createForwarding(
  events: Events,
  admission: AdmissionControl,
  takeSuspended: (request: RpcRequest) => Resume | undefined,
): Forward {
  events.on<Retry>("retry", (retry) => {
    if (retry.holder !== events.node) return;
    const resume = takeSuspended(retry.request);
    events.publish("reply", { id: retry.id, kind: resume ? "alive" : "missing" });
    if (resume) serve(retry, resume);
  });

  return async (exchange, holder) => {
    await events.start();
    const id = randomId();
    let timer: Timer | undefined;
    let unsubscribe: (() => void) | undefined;

    const result = new Promise<object | undefined>((resolve, reject) => {
      let isTaken = false;
      const giveUp = (): void => {
        // A holder that was only slow reads this event together with the retry, and so does not resume the call.
        events.publish("abandon", { id, reason: "retry-abandoned" } satisfies Abandon);
        const message = "The server process that held this call has stopped. The call may or may not have finished.";
        if (isTaken) reject(new RpcError(codes.internal, message));
        else resolve(undefined);
      };
      timer = setTimeout(giveUp, PICK_UP_MS);
      unsubscribe = events.on<Reply>("reply", (reply) => {
        if (reply.id !== id) return;
        if (reply.kind === "missing") return resolve(undefined);
        isTaken = true;
        clearTimeout(timer);
        timer = setTimeout(giveUp, MAX_SILENCE_MS);
        if (reply.kind === "message") exchange.write(reply.message);
        if (reply.kind === "end" && reply.response !== undefined) resolve(readResponse(reply.response, reply.status));
      });
      events.publish("retry", { id, holder, request: exchange.request, share: exchange.share } satisfies Retry);
      exchange.cancellation.onCancel((reason) => {
        events.publish("abandon", { id, reason } satisfies Abandon);
        resolve(undefined);
      });
    });
    return result.finally(() => {
      clearTimeout(timer);
      unsubscribe?.();
      return events.flush();
    });
  };

  function serve({ id, request, share }: Retry, resume: Resume): void {
    const heartbeat = setInterval(() => events.publish("reply", { id, kind: "alive" }), HEARTBEAT_MS);
    const writer: ResponseWriter = {
      streams: true,
      get hasBackpressure() {
        return events.hasBackpressure;
      },
      write: (message) => events.publish("reply", { id, kind: "message", message }),
      end(response, status) {
        clearInterval(heartbeat);
        unsubscribe();
        events.publish("reply", { id, kind: "end", response, status });
      },
    };
    const exchange = new Exchange(request, writer, admission, share);
    const unsubscribe = events.on<Abandon>("abandon", (event) => {
      if (event.id === id) exchange.abandon(event.reason ?? "retry-abandoned");
    });
    void exchange.respond(() => resume(exchange));
  }
}

/** Resolves with the result in the holder's response, or rejects with its error. */
async function readResponse(response: string, status: number): Promise<object> {
  const { result, error } = parseExact(response) as { result: object; error?: RpcError & { data?: unknown } };
  if (error) throw new RpcError(error.code, error.message, { data: error.data, status });
  return result;
}
