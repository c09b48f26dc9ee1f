// Holds the product to the record of its public API in api/. Under `npm run api`, it writes that record first.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { repository } from "../support/process.ts";
import { describeCommands } from "./commands.ts";
import { describeEntries } from "./declarations.ts";
import { describeEnvironment } from "./environment.ts";
import { describeRoutes } from "./routes.ts";

const isRecording = process.env.npm_lifecycle_event === "api";
const ADVICE =
  'The public API is not as recorded. If the change is meant, run "npm run api" and commit api/. ' +
  "If it breaks something that the manual shows, users must gain by it, and CHANGELOG.md needs the upgrade step";

function check(name, text) {
  const file = join(repository, "api", name);
  if (isRecording) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${text}\n`);
  }
  expect.soft(`${text}\n`, `api/${name}: ${ADVICE}`).toBe(existsSync(file) ? readFileSync(file, "utf8") : "");
}

test("the entries' exports and the types that they reach are as recorded", async () => {
  const [files, folder] = [await describeEntries(), join(repository, "api/types")];
  if (isRecording) rmSync(folder, { recursive: true, force: true });
  for (const [name, text] of Object.entries(files)) check(name, text);
  expect(
    readdirSync(folder).filter((name) => !files[`types/${name}`]),
    ADVICE,
  ).toEqual([]);
});

test("the commands and flags are as recorded", () => check("commands.txt", describeCommands()));

test("the environment variables are as recorded", () => check("environment.txt", describeEnvironment()));

test("the HTTP routes are as recorded", async () => check("routes.txt", await describeRoutes()));
