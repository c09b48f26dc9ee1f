import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openLogFile } from "../../src/store/drivers/log-file.ts";

test.each([
  [2, { log: "d\n", "log.1": "c\n", "log.2": "b\n" }],
  [Infinity, { log: "d\n", "log.1": "c\n", "log.2": "b\n", "log.3": "a\n" }],
])("a log that keeps %s rotated files has the newest ones, in order", (keep, expected) => {
  const folder = mkdtempSync(join(tmpdir(), "toolwright-log-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const append = openLogFile(join(folder, "log"), { maxBytes: 1, keep });
  for (const line of ["a", "b", "c", "d"]) append(line);
  const files = readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]);
  expect(Object.fromEntries(files)).toEqual(expected);
});
