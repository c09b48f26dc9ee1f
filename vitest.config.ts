import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    globalSetup: "test/support/setup.ts",
    testTimeout: 120_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: {
          name: "main",
          include: ["test/**/*.test.ts", "examples/**/*.test.ts"],
          exclude: ["test/interop/**", "**/*.e2e.test.ts", "**/node_modules/**"],
        },
      },
      { extends: true, test: { name: "e2e", include: ["test/**/*.e2e.test.ts"] } },
      { extends: true, test: { name: "interop", include: ["test/interop/*.test.ts"], testTimeout: 600_000 } },
    ],
  },
});
