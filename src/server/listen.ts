import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, SetupError } from "../core/errors.ts";
import { asDelay, defaultLimits } from "../core/limits.ts";

/** Longer than the idle time of common load balancers, so that they never reuse a connection as it closes. */
const KEEP_ALIVE = 65_000;
/** How long a client gets to read its last response when the server closes. */
const LINGER = 1000;

const reasons: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is in use. Stop what uses it, or choose another port.",
  EACCES: "permission denied. Choose a port above 1023.",
  EADDRNOTAVAIL: "this machine has no such address.",
  ENOTFOUND: "there is no such host.",
};

/**
 * Starts an HTTP server. `origin` is where it can be reached, with the port that it really got. A connection that takes
 * longer than `patience` milliseconds to bring a request is closed.
 */
export async function listen(
  handler: RequestListener,
  host: string,
  port: number,
  patience: number = defaultLimits.transferTimeout,
): Promise<{ origin: string; close(): Promise<void> }> {
  const timeout = asDelay(patience);
  const timing = {
    requestTimeout: timeout,
    headersTimeout: timeout,
    connectionsCheckingInterval: Math.ceil(timeout / 4),
  };
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE, ...timing }, handler);
  const name = host.includes(":") ? `[${host}]` : host;
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    const reason = reasons[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
    throw new SetupError(`Cannot listen on ${name}:${port}: ${reason}`, { cause: error });
  }
  return {
    origin: `http://${name}:${(server.address() as AddressInfo).port}`,
    async close() {
      const deadline = setTimeout(() => server.closeAllConnections(), LINGER);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(deadline);
    },
  };
}
