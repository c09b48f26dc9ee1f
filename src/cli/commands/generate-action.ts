import { dirname, resolve } from "node:path";
import { SetupError } from "../../core/errors.ts";
import { displayPath } from "../../sources/display-path.ts";
import { projectAt } from "../../sources/layout.ts";
import { findManifest } from "../../sources/locations.ts";
import { openDraft } from "../../sources/manifest/draft.ts";
import { listTools, withTool } from "../../sources/manifest/edit.ts";
import { newManifest, scaffoldAction } from "../scaffold/action.ts";
import { announce, createFiles, isTaken } from "../scaffold/files.ts";
import type { Blueprint } from "../scaffold/templates.ts";
import { remark } from "../terminal.ts";

/** Writes a script and its test, and adds the tool to a manifest, which is made if there is none. */
export function generateAction(blueprint: Blueprint, given: string | undefined): void {
  const project = projectAt(process.cwd());
  const usual = findManifest(process.cwd()) ?? (project && findManifest(project));
  const path = given === undefined ? (usual ?? resolve(project ?? ".", "manifest.yml")) : resolve(given);
  const { entry, files } = scaffoldAction(blueprint, path);

  if (!isTaken(path)) {
    createFiles(dirname(path), { ...files, ...newManifest(path, entry) });
    if (project) remark(`To serve it with this project, add it to "sources" in toolwright.config.ts.`);
    else remark("To run its test: npm install --save-dev toolwright vitest, and then npx vitest run");
    return;
  }
  const draft = openDraft(path);
  if (listTools(draft.text, draft.label).some(({ name }) => name === blueprint.name)) {
    const fix = "so nothing was written. Choose another name.";
    throw new SetupError(`${displayPath(path)} already has a tool "${blueprint.name}", ${fix}`);
  }
  const text = withTool(draft.text, draft.label, entry);
  createFiles(dirname(path), files);
  draft.save(text);
  announce("update", path);
}
