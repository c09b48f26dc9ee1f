import { describe, expect, test } from "vitest";
import { eventually, serve } from "../support/process.ts";
import { connectToProcess, everyWire, join, MODERN, textOf } from "../support/wire.ts";

describe.each(everyWire)("$version over $transport", (options) => {
  const goesOn = async (wire) => expect(textOf(await wire.call("add", { a: 1, b: 2 }))).toBe("3");
  const logged = (wire, pattern) => eventually(() => expect(wire.server.stderr).toMatch(pattern));

  test("sends whatever a tool prints to stderr, and survives its stray errors", async () => {
    const wire = await connectToProcess(options);
    expect(textOf(await wire.call("noisy"))).toBe("quiet");
    expect(textOf(await wire.call("stray"))).toBe("left");
    await logged(wire, /while loading[^]*via console[^]*via stream[^]*via descriptor[^]*via sync child[^]*via child/);
    await logged(wire, /stray rejection[^]*stray exception/);
    expect(wire.server.stdout).not.toMatch(/via |while loading/);
    await goesOn(wire);
  });

  // Windows has no SIGTERM: a process that is sent one just ends.
  test.skipIf(process.platform === "win32")(
    "on SIGTERM finishes calls within the grace period, then shuts down",
    async () => {
      const wire = await connectToProcess({ ...options, limits: { shutdownGrace: 5000 } });
      const stuck = wire.call("hang", { quiet: true });
      await logged(wire, /hanging/);
      const finishing = wire.call("cook", { pause: 300 }, { _meta: { progressToken: 1 } });
      await wire.seen("notifications/progress");
      wire.server.child.kill("SIGTERM");
      expect(textOf(await finishing)).toBe("cooked");
      expect((await wire.call("stock")).error.message).toMatch(/shutting down/);
      expect(textOf(await stuck)).toBe('Tool "hang" was cancelled: the server is shutting down.');
      expect(await wire.server.exited).toBe(0);
      expect(wire.server.stderr).toContain("shutdown after: AbortError");
    },
  );
});

test("on stdio, a client that has stopped reading for good is given up", async () => {
  const server = await serve("stdio", { limits: { transferBytes: 100_000, transferTimeout: 300, shutdownGrace: 300 } });
  const wire = await join(server, { version: MODERN });
  server.pipes.stdout.pause();
  server.pipes.stdin.on("error", () => {});
  for (let count = 0; count < 200; count++) void wire.call("repeat", { text: "x".repeat(20_000), times: 1 });
  await eventually(() => expect(server.child.exitCode).toBe(0));
  expect(server.stderr).toContain("has stopped reading");
});
