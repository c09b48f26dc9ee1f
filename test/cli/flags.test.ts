import { expect, test } from "vitest";
import { extractSecrets } from "../../src/cli/bundle/settings.ts";
import { toManifestOptions } from "../../src/cli/flags/locations.ts";

test.each([
  ["timeout", "2m", 120_000],
  ["timeout", "1500", 1500],
  ["cpuLimit", "0.5s", 500],
  ["memoryLimit", "256MB", 268_435_456],
  ["memoryLimit", "16777216", 16_777_216],
  ["maxResponse", "64KB", 65_536],
  ["timeout", "64KB", NaN],
  ["memoryLimit", "5m", NaN],
  ["maxQueued", "5m", NaN],
])("the flag for %s reads %s as %d", (name, text, value) => {
  expect(toManifestOptions({ [name]: text })[name]).toBe(value);
});

test("a bundle's --secret without a value leaves the variable as it is, so that files are searched for its value", () => {
  const { values } = extractSecrets([
    ["--secret", "KEPT"],
    ["--secret", "GIVEN=abc"],
  ]);
  expect(values).toEqual({ GIT_MCP_SECRET_GIVEN: "abc" });
});
