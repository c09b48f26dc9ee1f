import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../core/async.ts";
import type { Share } from "../core/capacity.ts";
import { isObserved } from "../core/telemetry.ts";
import type { Running } from "../runtime/call/request.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { AdmissionControl, overloaded, shuttingDown } from "./admission-control.ts";
import { Exchange, type ResponseWriter, type Peer } from "./exchange.ts";
import type { RpcRequest } from "./jsonrpc.ts";
import type { Session } from "./legacy/session.ts";
import { isModern } from "./modern/envelope.ts";
import { ModernEra } from "./modern/handler.ts";
import { observeRequest } from "./telemetry.ts";

/** Where every transport hands in its requests. It refuses those that there is no room for, and picks the era. */
export class Dispatcher {
  readonly runtime: Runtime;
  readonly admission: AdmissionControl;
  readonly #modern: ModernEra;
  #draining = false;

  constructor(runtime: Runtime) {
    this.runtime = runtime;
    this.admission = new AdmissionControl(runtime.limits, runtime.log);
    this.#modern = new ModernEra(runtime, this.admission);
  }

  get draining(): boolean {
    return this.#draining;
  }

  /** Without a session, the request is served as 2026-07-28. The transport abandons the exchange if the client leaves. */
  dispatch(request: RpcRequest, writer: ResponseWriter, peer: Peer, session?: Session): Exchange {
    const legacy = isModern(request) ? undefined : session;
    const share = this.runtime.shareOf(peer);
    const refusal = this.#refusalOf(request, share, legacy !== undefined);
    const exchange = new Exchange(request, writer, this.admission, share);
    const serve = (): string | Running<string> | void => {
      if (refusal) throw refusal;
      session?.track(exchange);
      return legacy ? legacy.serve(exchange, peer) : this.#modern.serve(exchange, peer);
    };
    if (isObserved()) observeRequest(this.runtime, exchange, peer, session).within(() => exchange.answer(serve));
    else exchange.answer(serve);
    return exchange;
  }

  /** Refuses new work, gives what is in flight `grace` milliseconds to finish, and fails whatever is left. */
  async drain(grace: number): Promise<void> {
    this.#draining = true;
    this.#modern.endListeners();
    await until(() => this.admission.requests.isEmpty && !this.#modern.expectsRetry, grace);
    this.runtime.cancelAll("the server is shutting down");
    this.#modern.close();
    // Lets the failed results reach their outlets.
    await sleep(0);
  }

  /** A retry that brings a parked call its answer is no new work. Nor is a ping, by which a client tells busy from dead. */
  #refusalOf(request: RpcRequest, share: Share, isLegacy: boolean): Error | undefined {
    if (!this.#draining && this.admission.hasRoomFor(request, share)) return undefined;
    const isRetry = !isLegacy && this.#modern.holds(request.params["requestState"]);
    if (isRetry && !this.admission.requests.isOverdrawn(share)) return undefined;
    if (this.#draining) return shuttingDown();
    return request.method === "ping" ? undefined : overloaded();
  }
}
