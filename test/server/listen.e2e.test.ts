import { expect, test } from "vitest";
import { openDepot } from "../support/depot.ts";
import { eventually, serve } from "../support/process.ts";
import { join, LEGACY, MODERN, textOf } from "../support/wire.ts";

test.skipIf(process.platform === "win32")(
  "during shutdownDelay the health check fails while calls are served, and a second signal ends it",
  async () => {
    const server = await serve("http", { limits: { shutdownDelay: 600_000 } });
    server.child.kill("SIGTERM");
    const health = () => fetch(new URL("/health", server.url));
    await eventually(async () => expect((await health()).status).toBe(503));
    expect((await health()).headers.get("connection")).toBe("close");
    for (const version of [MODERN, LEGACY])
      expect(textOf(await (await join(server, { version })).call("cook"))).toBe("cooked");
    server.child.kill("SIGTERM");
    await server.exited;
  },
);

test.skipIf(process.platform === "win32")("shutdownDelay holds up neither a stdio server nor a worker", async () => {
  const depot = await openDepot("sqlite", { limits: { shutdownDelay: 600_000 } });
  const { server } = await join(await depot.server("stdio"), { version: MODERN });
  for (const { child, exited } of [server, await depot.worker()]) {
    child.kill("SIGTERM");
    expect(await exited).toBe(0);
  }
});
