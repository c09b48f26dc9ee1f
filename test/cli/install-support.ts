import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "jsonc-parser";
import { folderWith, run as runProcess } from "../support/process.ts";
import { run } from "./support.ts";

export const tool = (before = "") => `import { tool } from "toolwright";
${before}
export default tool({ description: "Greets", execute: () => "hello" });`;

/** A home and a project of their own, so that no real client's file can be touched. */
export function setUp(files = {}) {
  const home = folderWith({ "shop/tools/greet.ts": tool(), ...files });
  const blank = [
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "XDG_STATE_HOME",
    "TOOLWRIGHT_STORE",
    "APPDATA",
    "LOCALAPPDATA",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "VSCODE_PORTABLE",
    "VSCODE_APPDATA",
  ];
  const isolated = { ...Object.fromEntries(blank.map((name) => [name, ""])), HOME: home, USERPROFILE: home };
  const project = join(home, "shop");
  const cursor = join(home, ".cursor/mcp.json");
  return {
    home,
    project,
    cursor,
    isolated,
    servers: () => parse(read(cursor)).mcpServers,
    install: (args, env = {}) => {
      // Logging in to Gramps blocks the command's process, so the test's own could not answer as Gramps Web.
      const start = args.includes("gramps") ? runProcess : run;
      return start(["install", ...args], { cwd: project, env: { ...isolated, ...env } });
    },
  };
}

export const read = (file) => readFileSync(file, "utf8");
export function write(file, contents) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, contents);
}
