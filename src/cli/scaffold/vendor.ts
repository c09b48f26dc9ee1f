import { execSync } from "node:child_process";
import { cpSync, existsSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { packageJson, packageRoot } from "../../sources/own-package.ts";
import { inTemporaryFolder } from "../open/temporary-folder.ts";
import { firstLine } from "../print/words.ts";
import { announce, isTaken } from "./files.ts";

/**
 * Packs the running copy of toolwright into a project, and gives the dependency on it.
 * The package is not on the npm registry, and a path to this copy would break on any other machine.
 */
export async function vendorSelf(root: string): Promise<string> {
  const path = `vendor/toolwright-${packageJson.version}.tgz`;
  const target = join(root, path);
  if (!isTaken(target)) {
    await inTemporaryFolder((stage) => {
      pack(stage);
      cpSync(join(stage, basename(path)), target);
    });
    announce("create", target);
  }
  return `file:${path}`;
}

function pack(stage: string): void {
  for (const path of [...packageJson.files, "README.md", "LICENSE"]) {
    if (existsSync(join(packageRoot, path))) cpSync(join(packageRoot, path), join(stage, path), { recursive: true });
  }
  // Without its scripts: it is built already, and an installed copy has no compiler.
  writeFileSync(join(stage, "package.json"), JSON.stringify({ ...packageJson, scripts: undefined }, null, 2));
  try {
    execSync("npm pack", { cwd: stage, stdio: "pipe" });
  } catch (error) {
    throw new SetupError(`Could not pack toolwright for the project. Is npm installed? ${firstLine(messageOf(error))}`);
  }
}
