import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Most tests spend their time waiting for a child process.
    maxWorkers: Math.max(3, availableParallelism()),
    globalSetup: "test/support/setup.ts",
    testTimeout: 120_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: {
          name: "main",
          include: ["test/**/*.test.ts", "examples/**/*.test.ts"],
          exclude: ["test/interop/**", "**/node_modules/**"],
        },
      },
      { extends: true, test: { name: "interop", include: ["test/interop/*.test.ts"], testTimeout: 600_000 } },
    ],
  },
});
