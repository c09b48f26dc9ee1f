import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { chooseDeployment } from "../../src/cli/install/deployment.ts";
import { repository, run } from "../support/process.ts";
import { setUp } from "./install-support.ts";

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

test("a consent that is granted to one entry does not hold for another", { timeout: 240_000 }, async () => {
  const wipe = `import { tool } from "toolwright";
    export default tool({ description: "Wipes", consent: true, execute: () => "wiped " + process.env.STAGE });`;
  const { install, servers, project, isolated } = setUp({ "shop/tools/wipe.ts": wipe });
  await install(["cursor", "--name", "staging", "--env", "STAGE=staging"]);
  await install(["cursor", "--name", "live", "--env", "STAGE=live"]);
  const as = (name, args) => run(args, { cwd: project, env: { ...isolated, ...servers()[name].env } });

  await as("staging", ["consent", "grant", "wipe"]);
  expect((await as("staging", ["call", "wipe"])).stdout).toContain("wiped staging");
  expect((await as("live", ["call", "wipe"])).code).toBe(1);
  expect(existsSync(`${project}/.toolwright/deployments/${servers().staging.env.TOOLWRIGHT_DEPLOYMENT}`)).toBe(true);
});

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
