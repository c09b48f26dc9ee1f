import { describe, expect, test } from "vitest";
import { chooseDeployment } from "../../src/cli/install/deployment.ts";
import { repository } from "../support/process.ts";

const entry = (env = {}, ...flags) => ({ command: "toolwright", args: ["serve", ...flags, repository], env });
const choose = (launch, more = {}) =>
  chooseDeployment({
    file: "mcp.json",
    name: "shop",
    launch,
    previous: undefined,
    others: () => [],
    valued: ["--profile"],
    ...more,
  });
const installed = (launch) => ({ ...launch, env: { ...launch.env, TOOLWRIGHT_DEPLOYMENT: choose(launch) } });

describe("an entry's deployment", () => {
  test("is that of a plain serve if it has no variables or flags", () => {
    expect(choose(entry())).toBeUndefined();
  });

  test.each([
    ["a variable", entry({ STAGE: "a" }), entry({ STAGE: "b" })],
    ["a flag", entry({}, "--profile", "a"), entry({}, "--profile", "b")],
    ["a database", entry({ DB: "postgres://me:pw@a/db" }), entry({ DB: "postgres://me:pw@b/db" })],
    ["the stage in a key", entry({ API_KEY: "sk_test_1" }), entry({ API_KEY: "sk_live_1" })],
  ])("changes with %s", (_, before, after) => {
    const deployment = choose(after, { previous: installed(before) });
    expect(deployment).toMatch(/^shop-\w+$/);
    expect(deployment).not.toBe(choose(before));
  });

  test.each([{ name: "other" }, { file: "other.json" }])("is not that of an entry with another key in %o", (place) => {
    expect(choose(entry({ API_KEY: "two" }), place)).not.toBe(choose(entry({ API_KEY: "one" })));
  });

  test.each([
    [entry({ API_KEY: "one" }), entry({ API_KEY: "two" })],
    [entry({ DB: "postgres://me:one@a/db" }), entry({ DB: "postgres://me:two@a/db" })],
  ])("stays when a secret is rotated: %#", (before, after) => {
    expect(choose(after, { previous: installed(before) })).toBe(choose(before));
  });

  test("is its own if an entry with other settings has the plain one", () => {
    expect(choose(entry(), { others: () => [entry({ STAGE: "live" })] })).toMatch(/^shop-\w+$/);
  });
});
