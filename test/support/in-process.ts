// Fails a test of `npm test` that starts a child process. Such a test belongs in a file named *.e2e.test.ts.
import childProcess from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import { afterAll, afterEach, expect } from "vitest";

const ADVICE = "This test starts a child process. Run it in-process, or move it to a file named *.e2e.test.ts";

// Every asynchronous way to start a process ends in ChildProcess.prototype.spawn.
const starters: [object, string][] = [
  [childProcess.ChildProcess.prototype, "spawn"],
  [childProcess, "spawnSync"],
  [childProcess, "execSync"],
  [childProcess, "execFileSync"],
];

const started: string[] = [];
const restorers = starters.map(([owner, name]) => {
  const original = owner[name];
  // The start is noted and not refused, because the code under test might catch an error.
  owner[name] = function (command, ...rest) {
    started.push(command.args?.join(" ") ?? command);
    return original.call(this, command, ...rest);
  };
  return () => (owner[name] = original);
});
syncBuiltinESMExports();

const check = () => expect(started.splice(0), ADVICE).toEqual([]);

afterEach(check);
afterAll(() => {
  for (const restore of restorers) restore();
  syncBuiltinESMExports();
  check();
});
