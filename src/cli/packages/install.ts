import { chmodSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { packageFolder, readState, STATE_FILE, type State } from "../../sources/packages/installed.ts";
import { fingerprint } from "../../sources/packages/pins.ts";
import { pathIn } from "../../sources/paths.ts";
import { writeWhole } from "../../sources/write-whole.ts";
import type { Contents } from "./contents.ts";

/** Where a package came from. */
export interface Origin {
  /** A URL without credentials, or a path from the project. */
  readonly url: string;
  readonly commit?: string;
}

/** Copies a package into the project, in place of any with that id, and enables it. */
export function install(base: string, id: string, { manifest, files }: Contents, origin: Origin): void {
  const state = readState(base);
  const folder = packageFolder(base, id);
  mkdirSync(dirname(folder), { recursive: true });
  // The old version stays until the new one is whole.
  const staged = mkdtempSync(`${folder}.new-`);
  try {
    for (const { path, bytes, isExecutable } of files) {
      mkdirSync(dirname(join(staged, path)), { recursive: true });
      writeFileSync(join(staged, path), bytes, { mode: isExecutable ? 0o755 : 0o644, flag: "wx" });
    }
    chmodSync(staged, 0o755);

    const pin = Object.fromEntries(files.map(({ path, bytes }) => [path, fingerprint(bytes)]));
    const now = new Date().toISOString();
    // All but `pin` and `commit` is what MendCode expects of a record.
    const record = {
      id,
      enabled: true,
      source: id,
      sourceType: origin.commit ? "private-git" : "local",
      trust: origin.commit ? "private" : "local",
      ...origin,
      version: manifest?.version,
      description: manifest?.description,
      installedAt: state.installed[id]?.["installedAt"] ?? now,
      updatedAt: now,
      root: pathIn(base, folder),
      digest: { algorithm: "sha256", value: fingerprint(Buffer.from(JSON.stringify(pin))) },
      copied: Object.keys(pin),
      skipped: [],
      pin,
    };
    const others = without(state, id);
    writeState(base, { ...others, active: [...others.active, id], installed: { ...others.installed, [id]: record } });
    rmSync(folder, { recursive: true, force: true });
    renameSync(staged, folder);
  } finally {
    rmSync(staged, { recursive: true, force: true });
  }
}

export function uninstall(base: string, id: string): void {
  writeState(base, without(readState(base), id));
  rmSync(packageFolder(base, id), { recursive: true, force: true });
}

function without(state: State, id: string): State {
  const { [id]: _removed, ...installed } = state.installed;
  return { ...state, active: state.active.filter((other) => other !== id), installed };
}

function writeState(base: string, state: State): void {
  writeWhole(join(base, STATE_FILE), `${JSON.stringify({ version: 0, ...state }, null, 2)}\n`, 0o644);
}
