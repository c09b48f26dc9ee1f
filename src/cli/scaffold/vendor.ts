import { execSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { manifest, packageRoot } from "../package.ts";
import { announce, isTaken } from "./files.ts";

/**
 * Packs the running copy of toolwright into a project, and gives the dependency on it.
 * The package is not on the npm registry, and a path to this copy would break on any other machine.
 */
export function vendorSelf(root: string): string {
  const name = `toolwright-${manifest.version}.tgz`;
  const target = join(root, "vendor", name);
  if (!isTaken(target)) {
    const stage = mkdtempSync(join(tmpdir(), "toolwright-"));
    try {
      for (const path of [...manifest.files, "README.md", "LICENSE"]) {
        if (existsSync(join(packageRoot, path)))
          cpSync(join(packageRoot, path), join(stage, path), { recursive: true });
      }
      // Without its scripts: it is built already, and an installed copy has no compiler.
      writeFileSync(join(stage, "package.json"), JSON.stringify({ ...manifest, scripts: undefined }, null, 2));
      execSync("npm pack", { cwd: stage, stdio: "pipe" });
      mkdirSync(dirname(target), { recursive: true });
      cpSync(join(stage, name), target);
    } catch (error) {
      throw new SetupError(
        `Could not pack toolwright for the project. Is npm installed? ${messageOf(error).split("\n")[0]}`,
      );
    } finally {
      rmSync(stage, { recursive: true, force: true });
    }
    announce("create", target);
  }
  return `file:vendor/${name}`;
}
