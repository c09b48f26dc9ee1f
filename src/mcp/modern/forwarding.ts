import type { Share } from "../../core/capacity.ts";
import { randomId } from "../../core/random.ts";
import type { Events } from "../../store/events.ts";
import type { AdmissionControl } from "../admission-control.ts";
import { Exchange } from "../exchange.ts";
import { codes, RpcError, type RpcRequest } from "../jsonrpc.ts";

/** How long the holder gets to say that it has the call. After a restart there is nobody to say so. */
const PICK_UP = 1500;
const HEARTBEAT = 2000;
const SILENCE = 4 * HEARTBEAT;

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

/** How the holder of a parked call goes on with it. Undefined if it does not hold the one that `request` retries. */
export type Claim = (request: RpcRequest) => ((exchange: Exchange) => void) | undefined;

/** Carries a retry, through the store, to the process where its call is parked, and that call's messages back. */
export class Forwarding {
  readonly #events: Events;
  readonly #admission: AdmissionControl;

  constructor(events: Events, admission: AdmissionControl, claim: Claim) {
    this.#events = events;
    this.#admission = admission;
    events.on<Retry>("retry", (retry) => {
      const { id, holder, request } = retry;
      if (holder !== events.node) return;
      const resume = claim(request);
      events.publish("reply", { id, kind: resume ? "alive" : "missing" });
      if (resume) this.#serve(retry, resume);
    });
  }

  /** Resolves with true once `holder` has taken the exchange over. The caller must have checked whose retry it is. */
  async forward(exchange: Exchange, holder: string): Promise<boolean> {
    const events = this.#events;
    await events.start();
    const id = randomId();
    return new Promise((resolve) => {
      let isTaken = false;
      const stop = (): void => {
        clearTimeout(timer);
        unsubscribe();
        void events.flush().then(() => resolve(isTaken));
      };
      const giveUp = (): void => {
        const message = "The server process that held this call has stopped. The call may or may not have finished.";
        // A holder that was only slow reads this together with the retry, and so does not go on.
        events.publish("abandon", { id, why: "its retry was given up" });
        if (isTaken) exchange.reject(new RpcError(codes.internal, message));
        stop();
      };
      let timer = setTimeout(giveUp, PICK_UP);
      const unsubscribe = events.on<Reply>("reply", (reply) => {
        if (reply.id !== id) return;
        if (reply.kind === "missing") return stop();
        isTaken = true;
        clearTimeout(timer);
        timer = setTimeout(giveUp, SILENCE);
        if (reply.kind === "message") exchange.write(reply.message);
        if (reply.kind !== "end") return resolve(true);
        exchange.finish(reply.response, reply.status);
        stop();
      });
      exchange.onAbandon = (why) => {
        events.publish("abandon", { id, why });
        isTaken = true;
        stop();
      };
      events.publish("retry", { id, holder, request: exchange.request, share: exchange.share });
    });
  }

  #serve({ id, request, share }: Retry, resume: (exchange: Exchange) => void): void {
    const events = this.#events;
    const heartbeat = setInterval(() => events.publish("reply", { id, kind: "alive" }), HEARTBEAT);
    const writer = {
      streams: true,
      get hasBackpressure() {
        return events.hasBackpressure;
      },
      write: (message: string) => events.publish("reply", { id, kind: "message", message }),
      end(response: string | undefined, status: number) {
        clearInterval(heartbeat);
        unsubscribe();
        events.publish("reply", { id, kind: "end", response, status });
      },
    };
    const exchange = new Exchange(request, writer, this.#admission, share);
    const unsubscribe = events.on<{ id: string; why: string }>("abandon", (event) => {
      if (event.id === id) exchange.abandon(event.why);
    });
    exchange.answer(() => resume(exchange));
  }
}
