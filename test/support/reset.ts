// Test files share their worker's process and modules. This runs for each file, and undoes what it leaves behind.
import { afterAll, vi } from "vitest";

const folder = process.cwd();
const variables = { ...process.env };

afterAll(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
  vi.unstubAllEnvs();
  for (const name of Object.keys(process.env)) if (!(name in variables)) delete process.env[name];
  Object.assign(process.env, variables);
  process.chdir(folder);
});
