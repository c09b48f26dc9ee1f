import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { messageOf, SetupError } from "../../core/errors.ts";
import { isRecord, member } from "../../core/json.ts";
import { findConfig } from "../../sources/layout.ts";
import { manifest } from "../package.ts";
import { announce, createFiles, isTaken, type Files } from "../scaffold/files.ts";
import { starterFiles } from "../scaffold/starter.ts";
import { vendorSelf } from "../scaffold/vendor.ts";
import { print } from "../terminal.ts";

type Section = Record<string, string>;
type PackageJson = { scripts?: Section; dependencies?: Section; devDependencies?: Section };

const scripts: Section = { dev: "toolwright dev", start: "toolwright serve", test: "vitest run", typecheck: "tsc" };
const devTools = ["@types/node", "typescript", "vitest"];

/** Adds what a project needs to a folder. Files that are there already are kept; package.json is added to. */
export default function init(folder: string): void {
  const root = resolve(folder);
  if (statSync(root, { throwIfNoEntry: false })?.isFile()) throw new SetupError(`${folder} is a file, not a folder.`);
  if (findConfig(root)) throw new SetupError(`${root} is a project already. Add to it with "toolwright generate".`);
  const name =
    basename(root)
      .toLowerCase()
      .replace(/[^a-z\d._-]+/g, "-")
      .replace(/^[._-]+|-+$/g, "") || "tools";

  mkdirSync(root, { recursive: true });
  writePackageJson(root, name);
  createFiles(root, withoutExisting(root, starterFiles(name)));

  const steps = ["npm install", "npx toolwright call add a=2 b=3", "npm test"];
  if (root !== process.cwd()) steps.unshift(`cd ${/^[\w./-]+$/.test(folder) ? folder : `"${folder}"`}`);
  print(`\nNext:\n${steps.map((step) => `  ${step}`).join("\n")}`);
}

function withoutExisting(root: string, files: Files): Files {
  // The example's test would fail against somebody's own tool of that name.
  const hasExample = isTaken(join(root, "tools/add.ts")) || isTaken(join(root, "tools/add.js"));
  const kept = Object.keys(files).filter((path) => isTaken(join(root, path)));
  for (const path of kept) announce("keep", join(root, path));
  const isWanted = (path: string): boolean => !kept.includes(path) && !(hasExample && path.startsWith("tools/"));
  return Object.fromEntries(Object.entries(files).filter(([path]) => isWanted(path)));
}

function writePackageJson(root: string, name: string): void {
  const file = join(root, "package.json");
  const text = existsSync(file) ? readFileSync(file, "utf8").replace(/^\ufeff/, "") : undefined;
  const json: PackageJson =
    text === undefined ? ({ name, version: "0.1.0", private: true, type: "module" } as PackageJson) : parse(file, text);

  const lacks = (dependency: string): boolean => !member({ ...json.dependencies, ...json.devDependencies }, dependency);
  // The test script that `npm init` writes only says that there is none.
  if (json.scripts?.["test"]?.includes("no test specified")) delete json.scripts["test"];
  json.scripts = { ...json.scripts, ...scripts, ...json.scripts };
  if (lacks("toolwright")) json.dependencies = { ...json.dependencies, toolwright: vendorSelf(root) };
  for (const dependency of devTools.filter(lacks)) {
    json.devDependencies = { ...json.devDependencies, [dependency]: `^${manifest.devDependencies?.[dependency]}` };
  }

  const written = `${JSON.stringify(json, null, /^[ \t]+(?=")/m.exec(text ?? "")?.[0] ?? 2)}\n`;
  writeFileSync(file, text?.includes("\r\n") ? written.replaceAll("\n", "\r\n") : written);
  announce(text === undefined ? "create" : "update", file);
}

function parse(file: string, text: string): PackageJson {
  try {
    const json: unknown = JSON.parse(text);
    if (isRecord(json)) return json;
    throw new Error("It is not an object");
  } catch (error) {
    throw new SetupError(`${file} cannot be read, so nothing was written: ${messageOf(error)}`);
  }
}
