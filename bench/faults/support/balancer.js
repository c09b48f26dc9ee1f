import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/** A replica is probed this often, and it takes this many probes in a row to change the verdict on it. */
export const [INTERVAL, THRESHOLD] = [200, 2];

/**
 * A load balancer that knows of its replicas only what `GET /health` says. It takes turns among the healthy ones, keeps
 * its connections alive, and neither retries a request nor keeps a client with one replica.
 */
export async function startBalancer(urls) {
  const agent = new Agent({ keepAlive: true });
  const replicas = urls.map((url) => ({ url, isHealthy: true, served: 0 }));
  let turn = 0;
  let isClosed = false;

  const server = createServer((incoming, outgoing) => {
    const healthy = replicas.filter(({ isHealthy }) => isHealthy);
    const replica = healthy[turn++ % healthy.length];
    const fail = () => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end());
    if (!replica) return fail();
    replica.served++;
    const onward = request(replica.url, { method: incoming.method, headers: incoming.headers, agent }, (response) => {
      const { connection: _connection, "keep-alive": _keepAlive, ...headers } = response.headers;
      outgoing.writeHead(response.statusCode, headers).flushHeaders();
      response.on("error", fail).pipe(outgoing);
    });
    incoming.pipe(onward.on("error", fail));
    outgoing.on("close", () => outgoing.writableFinished || onward.destroy());
  });

  const watch = async (replica) => {
    for (let against = 0; !isClosed; await sleep(INTERVAL)) {
      const isWell = await fetch(new URL("/health", replica.url)).then(
        async (response) => (await response.text(), response.ok),
        () => false,
      );
      against = isWell === replica.isHealthy ? 0 : against + 1;
      if (against === THRESHOLD) [replica.isHealthy, against] = [isWell, 0];
    }
  };
  for (const replica of replicas) void watch(replica);

  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: new URL(`http://127.0.0.1:${server.address().port}/mcp`),
    replicas,
    close() {
      isClosed = true;
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
