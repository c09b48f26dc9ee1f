import { setTimeout as sleep } from "node:timers/promises";
import { isObserved } from "../core/telemetry.ts";
import { until } from "../core/waiting.ts";
import type { Running } from "../runtime/caller.ts";
import { disclose, RequestError } from "../runtime/failure.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { Exchange, type Ledger, type Outlet, type Peer } from "./exchange.ts";
import { codes, RpcError, type RpcRequest } from "./jsonrpc.ts";
import { isModern } from "./modern/envelope.ts";
import { ModernEra } from "./modern/era.ts";
import { observeRequest } from "./observe.ts";
import type { Session } from "./session.ts";

/** Where every transport hands in its requests. It picks the era, and knows what is in flight. */
export class Dispatcher implements Ledger {
  readonly runtime: Runtime;
  readonly open = new Set<Exchange>();
  readonly #modern: ModernEra;
  #draining = false;

  constructor(runtime: Runtime) {
    this.runtime = runtime;
    this.#modern = new ModernEra(runtime, this);
  }

  get draining(): boolean {
    return this.#draining;
  }

  /** Without a session, the request is served as 2026-07-28. The transport abandons the exchange if the client leaves. */
  dispatch(request: RpcRequest, outlet: Outlet, peer: Peer, session?: Session): Exchange {
    const exchange = new Exchange(request, outlet, this);
    const serve = (): string | Running<string> | void => {
      if (this.#draining && !this.#modern.holds(request.params["requestState"])) throw shuttingDown();
      session?.track(exchange);
      return session && !isModern(request) ? session.serve(exchange, peer) : this.#modern.serve(exchange, peer);
    };
    if (isObserved()) observeRequest(this.runtime, exchange, peer, session).within(() => exchange.answer(serve));
    else exchange.answer(serve);
    return exchange;
  }

  toRpcError(error: unknown): RpcError {
    if (error instanceof RpcError) return error;
    if (error instanceof RequestError) {
      const code = error.kind === "internal" ? codes.internal : codes.invalidParams;
      return new RpcError(code, error.message, { data: error.data });
    }
    return new RpcError(codes.internal, disclose(error, "The request", { remote: true }, this.runtime.log), {
      status: 500,
    });
  }

  /** Refuses new work, gives what is in flight `grace` milliseconds to finish, and fails whatever is left. */
  async drain(grace: number): Promise<void> {
    this.#draining = true;
    this.#modern.endListeners();
    await until(() => this.open.size === 0 && !this.#modern.expectsRetry, grace);
    this.runtime.cancelAll("the server is shutting down");
    this.#modern.close();
    // Lets the failed results reach their outlets.
    await sleep(0);
  }
}

export function shuttingDown(): RpcError {
  return new RpcError(codes.internal, "The server is shutting down. Try again.", { status: 503 });
}
