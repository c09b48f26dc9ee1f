import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";

/** The variables that name a user's folders, with where each one lies in the tests' home. */
const FOLDERS = {
  HOME: "",
  USERPROFILE: "",
  APPDATA: "AppData/Roaming",
  LOCALAPPDATA: "AppData/Local",
  XDG_CACHE_HOME: ".cache",
  XDG_CONFIG_HOME: ".config",
  XDG_DATA_HOME: ".local/share",
  XDG_STATE_HOME: ".local/state",
  npm_config_cache: ".npm",
};

/** Variables that would lead a test back to the user's own store, or to a client's settings. */
const UNSET = [
  "TOOLWRIGHT_STORE",
  "CLAUDE_CONFIG_DIR",
  "CODEX_HOME",
  "GEMINI_CLI_HOME",
  "VSCODE_APPDATA",
  "VSCODE_PORTABLE",
  ...["CONFIG", "CONFIG_DIR", "CONFIG_CONTENT", "PERMISSION"].flatMap((name) => [
    `OPENCODE_${name}`,
    `MENDCODE_${name}`,
  ]),
];

/** Gives the tests, and every process that they start, a home folder of their own. */
export default function setup() {
  // npm and git still read the user's settings, which may name a registry or a proxy.
  process.env.npm_config_userconfig ??= join(homedir(), ".npmrc");
  process.env.GIT_CONFIG_GLOBAL ??= join(homedir(), ".gitconfig");

  const home = realpathSync.native(mkdtempSync(join(tmpdir(), "toolwright-home-")));
  for (const [name, path] of Object.entries(FOLDERS)) process.env[name] = join(home, path);
  for (const name of UNSET) delete process.env[name];
  process.env.TOOLWRIGHT_LOG = "text";
  return () => rmSync(home, { recursive: true, force: true, maxRetries: 5 });
}
