import { setTimeout as pause } from "node:timers/promises";
import { expect, test } from "vitest";
import { cli, eventually, startNode } from "../support/process.ts";
import { manifestWith, returning, user } from "./support.ts";

test.skipIf(process.platform === "win32")("time in which the process gets no core is not CPU time", async () => {
  // It computes until it sees that it was held up, for longer than both the limit and the grace after it.
  const body =
    'ctx.log("info", "began"); for (let last = Date.now(), now; (now = Date.now()) - last < 3000; last = now);';
  const manifest = manifestWith({ it: returning(`${body} return "done"`) });
  const call = startNode([cli, "call", "it", "--from", manifest, "--cpu-limit", "2000"], { env: user().env });
  await eventually(() => expect(call.stderr).toContain("began"));
  call.child.kill("SIGSTOP");
  await pause(3200);
  call.child.kill("SIGCONT");
  expect([await call.exited, call.stdout]).toEqual([0, '"done"\n']);
});
