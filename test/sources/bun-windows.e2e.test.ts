import { chmodSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, extname, join } from "node:path";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { folderWith } from "../support/process.ts";

// The libraries that find and start programs read the platform as they load, and test files share their process. So this
// file gets copies of its own.
const require = createRequire(import.meta.url);
const libraries = ["cross-spawn", "which"];

function forgetLibraries() {
  for (const file of Object.keys(require.cache))
    if (/node_modules[\\/](cross-spawn|which|isexe)[\\/]/.test(file)) delete require.cache[file];
  vi.resetModules();
}

const platform = process.platform;
Object.defineProperty(process, "platform", { value: "win32" });
forgetLibraries();
for (const name of libraries) vi.doMock(name, () => ({ default: require(name) }));
const { spawn } = await import("../../src/sources/bun/spawn.ts");
const { findBash } = await import("../../src/sources/bun/shell.ts");
afterAll(() => {
  Object.defineProperty(process, "platform", { value: platform });
  for (const name of libraries) vi.doUnmock(name);
  forgetLibraries();
});
afterEach(() => void vi.unstubAllEnvs());

/** A machine that has these files, and these folders on its PATH. */
function machineWith(files, path) {
  const root = folderWith(Object.fromEntries(files.map((file) => [file, ""])));
  vi.stubEnv("PATH", path.map((folder) => join(root, folder)).join(delimiter));
  vi.stubEnv("PATHEXT", extname(files[0] ?? ".exe"));
  return root;
}

describe("the bash of Bun.$ on Windows", () => {
  const wsl = ["Windows/System32/bash.exe", "Microsoft/WindowsApps/bash.exe"];
  const wslFolders = ["Windows/System32", "Microsoft/WindowsApps"];

  test.each(["Git/cmd", "Git/mingw64/bin"])("is Git's, with only %s on the PATH after WSL's", (folder) => {
    const root = machineWith([...wsl, `${folder}/git.exe`, "Git/bin/bash.exe"], [...wslFolders, folder]);
    expect(findBash()).toBe(join(root, "Git/bin/bash.exe"));
  });

  test("is another on the PATH if there is no Git", () => {
    const root = machineWith([...wsl, "msys/usr/bin/bash.exe"], [...wslFolders, "msys/usr/bin"]);
    expect(findBash()?.toLowerCase()).toBe(join(root, "msys/usr/bin/bash.exe").toLowerCase());
  });

  test("is never WSL's", () => {
    machineWith(wsl, wslFolders);
    expect(findBash()).toBeUndefined();
  });
});

describe("Bun.spawn on Windows", () => {
  test.skipIf(platform === "win32")("starts a batch file through cmd.exe, with its arguments quoted", async () => {
    const root = machineWith(["node/npm.cmd"], ["node"]);
    const interpreter = join(folderWith({ cmd: '#!/bin/sh\necho "$@"' }), "cmd");
    chmodSync(interpreter, 0o755);
    vi.stubEnv("comspec", interpreter);
    const line = await new Response(spawn(["npm", "view", "a & b"]).stdout).text();
    expect(line).toContain(`/c ""${join(root, "node/npm.cmd")}" "view" "a & b""`);
  });

  test("refuses an argument with a line break, which would end a batch file's command", () => {
    machineWith(["node/npm.cmd"], ["node"]);
    expect(() => spawn(["npm", "a\nb"])).toThrow("line breaks");
  });

  test("throws at once for a program that is missing", () => {
    machineWith([], ["node"]);
    expect(() => spawn(["npm"])).toThrow('Cannot start "npm"');
  });
});
