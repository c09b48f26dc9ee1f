import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { setUp } from "./install-support.ts";
import { run } from "./support.ts";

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
