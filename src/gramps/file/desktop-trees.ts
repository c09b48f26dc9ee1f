// Where the desktop program keeps its trees.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { textOf, type Environment } from "../settings.ts";
import { bullets, withRemarks } from "../wording.ts";

export interface DesktopTree {
  /** The name that Gramps shows. */
  readonly name: string;
  readonly folder: string;
}

/** Returns the trees in Gramps' usual folders, and in any that its preferences name. */
export function findDesktopTrees(env: Environment): DesktopTree[] {
  const folders = grampsFolders(env).flatMap(({ data, config }) => [...chosenFolders(config), join(data, "grampsdb")]);
  const trees = [...new Set(folders)].flatMap((parent) =>
    namesIn(parent).map((name) => ({ name: nameOfTree(join(parent, name)), folder: join(parent, name) })),
  );
  return trees.filter(({ name }) => name !== "");
}

/** Names trees for a message. A tree whose name another shares is given with its folder. */
export function listDesktopTrees(trees: readonly DesktopTree[]): string {
  const lines = trees.map((tree) => {
    const isShared = trees.some((other) => other !== tree && other.name === tree.name);
    return withRemarks(`"${tree.name}"`, isShared && tree.folder);
  });
  return trees.length > 0 ? `Gramps has these trees on this computer:\n${bullets(lines)}` : "";
}

/** Returns the name of the tree in a folder, or an empty string if it holds none. */
export function nameOfTree(folder: string): string {
  return textIn(join(folder, "name.txt")).split("\n")[0]!.trim();
}

/** Returns the folders for Gramps' data and preferences: those of Gramps 6, and those of earlier versions after them. */
function grampsFolders(env: Environment): { data: string; config: string }[] {
  const under = (variable: string, ...path: string[]): string | undefined => {
    const base = textOf(env, variable);
    return base && join(base, ...path);
  };
  const flatpak = [".var", "app", "org.gramps_project.Gramps"];
  const pairs = [
    [under("GRAMPSHOME", "gramps")],
    [under("APPDATA", "gramps")],
    [
      under("XDG_DATA_HOME", "gramps") ?? under("HOME", ".local", "share", "gramps"),
      under("XDG_CONFIG_HOME", "gramps") ?? under("HOME", ".config", "gramps"),
    ],
    [under("HOME", "Library", "Application Support", "gramps")],
    [under("HOME", ...flatpak, "data", "gramps"), under("HOME", ...flatpak, "config", "gramps")],
    [under("HOME", ".gramps")],
  ];
  return pairs.filter(([data]) => data).map(([data, config]) => ({ data: data!, config: config ?? data! }));
}

/** Returns the "Database path" in the preferences of each version of Gramps. */
function chosenFolders(config: string): string[] {
  const versions = namesIn(config).filter((name) => /^gramps\d+$/.test(name));
  const paths = versions.toReversed().map((version) => {
    const sections = textIn(join(config, version, "gramps.ini")).split(/^(?=\[)/m);
    // The value is a Python string, and a default one is commented out.
    const [, , path = ""] =
      /^path ?= ?(['"])(.*)\1\s*$/m.exec(sections.find((text) => text.startsWith("[database]")) ?? "") ?? [];
    return path.replace(/\\(.)/g, "$1");
  });
  return paths.filter(Boolean);
}

function namesIn(folder: string): string[] {
  return unlessUnreadable(() => readdirSync(folder).toSorted()) ?? [];
}

function textIn(file: string): string {
  return unlessUnreadable(() => readFileSync(file, "utf8")) ?? "";
}

/** Returns undefined for a file or folder that is missing or cannot be read, as most that are looked for are. */
export function unlessUnreadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
