import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { oauthLibraryHost } from "./scripts/oauth-library.js";

const postgres = process.env.TEST_POSTGRES_URL ? ["postgres"] : [];
if (postgres.length === 0 && process.env.npm_lifecycle_event === "test:e2e")
  console.warn("Skipping PostgreSQL. Set TEST_POSTGRES_URL to a server where databases may be made.");

/** The in-process test files that have a suite for each kind of store. */
const filesWithStoreSuites = readdirSync(join(import.meta.dirname, "test"), { recursive: true, encoding: "utf8" })
  .filter((file) => /(?<!\.e2e)\.test\.ts$/.test(file) && !file.includes("node_modules"))
  .map((file) => `test/${file.replaceAll("\\", "/")}`)
  .filter((file) => readFileSync(join(import.meta.dirname, file), "utf8").includes("storeKinds"));

const common = {
  testTimeout: 120_000,
  hookTimeout: 60_000,
  // Importing the source anew for each file would take longer than the tests do.
  isolate: false,
  setupFiles: ["test/support/reset.ts"],
  server: { deps: { inline: ["@cloudflare/workers-oauth-provider"] } },
};

const projects = [
  {
    name: "main",
    include: ["test/**/*.test.ts", "examples/**/*.test.ts"],
    exclude: ["test/interop/**", "**/*.e2e.test.ts", "**/node_modules/**"],
    setupFiles: [...common.setupFiles, "test/support/in-process.ts"],
    provide: { storeKinds: ["sqlite"] },
  },
  { name: "e2e", include: ["test/**/*.e2e.test.ts"], provide: { storeKinds: ["sqlite", ...postgres] } },
  { name: "postgres", include: postgres.length > 0 ? filesWithStoreSuites : [], provide: { storeKinds: postgres } },
  { name: "interop", include: ["test/interop/*.test.ts"], testTimeout: 600_000 },
];

export default defineConfig({
  test: {
    // Tests spend part of their time waiting, so two cores have room for a third worker.
    maxWorkers: Math.max(3, availableParallelism()),
    globalSetup: "test/support/setup.ts",
    projects: projects.map((project) => ({ plugins: [oauthLibraryHost], test: { ...common, ...project } })),
  },
});
