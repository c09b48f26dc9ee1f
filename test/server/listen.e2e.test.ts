import { expect, test } from "vitest";
import { openDepot } from "../support/depot.ts";
import { cli, eventually, folderWith, serve, startNode } from "../support/process.ts";
import { linkPackages } from "../support/typescript.ts";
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

test("a server whose options are refused stops the command that it has started", async () => {
  const cwd = folderWith({
    "inner/tools/hi.ts": 'import { tool } from "toolwright"; export default tool({ execute: () => "hi" });',
    "main.mjs": `import { createServer } from "toolwright/server";
      const command = ${JSON.stringify([process.execPath, cli, "serve", "inner"])};
      await createServer({ source: { command }, allowedOrigins: ["app.example"] }).catch(({ message }) => console.log(message));`,
  });
  linkPackages(cwd);
  const program = startNode(["main.mjs"], { cwd });
  expect(await program.exited).toBe(0);
  expect(program.stdout).toContain("allowedOrigins takes origins");
});
