import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { bank, openBank } from "../support/bank.ts";
import { cli, eventually } from "../support/process.ts";

// util-linux's `script` gives a command a real terminal.
const hasScript = spawnSync("script", ["--version"], { encoding: "utf8" }).stdout?.includes("util-linux");

/** Runs a command on a terminal, and types `reply` once `prompt` has appeared. */
async function onTerminal(args, env, prompt, reply) {
  const command = [process.execPath, cli, ...args].map((word) => `'${word}'`).join(" ");
  const child = spawn("script", ["-qec", command, "/dev/null"], { cwd: bank, env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill("SIGKILL"));
  let screen = "";
  child.stdout.on("data", (text) => (screen += text));
  const closed = once(child, "close");
  await eventually(() => expect(screen).toContain(prompt));
  child.stdin.write(reply);
  const [code] = await closed;
  return { code, screen };
}

test.skipIf(!hasScript)("on a terminal, call and consent approve show the call and ask first", async () => {
  const { options, done, cli: withoutTerminal } = await openBank();
  const ask = (reply, ...args) => onTerminal(args, options.env, "(y/N)", reply);
  for (const no of ["\r", "n\r", "\x03"]) expect((await ask(no, "call", "pay", "amount=1")).code).toBe(1);
  expect(await ask("y\r", "call", "pay", "amount=2")).toEqual({
    code: 0,
    screen: expect.stringContaining('"amount": 2'),
  });

  const id = /approve (\w+)/.exec((await withoutTerminal("call", "close")).stderr)[1];
  expect([(await ask("no\r", "consent", "approve", id)).code, (await withoutTerminal("call", "close")).code]).toEqual([
    1, 1,
  ]);
  expect([(await ask("yes\r", "consent", "approve", id)).code, (await withoutTerminal("call", "close")).code]).toEqual([
    0, 0,
  ]);
  expect(done()).toEqual(["paid 2", "closed"]);

  expect((await onTerminal(["call", "greet"], options.env, "name", "Ada\r")).screen).toContain("Hello, Ada");
});
