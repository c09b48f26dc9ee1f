// Turns each tool's view from a file's name into an HTML document.
import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { Item, Problem, Source } from "../../core/source.ts";
import type { Tool } from "../../core/tool.ts";
import { definedAt, needsBundling, type BundledView } from "../../core/view.ts";
import { displayPath, isFile, isInside, packageRoot } from "../paths.ts";
import { readTextFile } from "../text-file.ts";
import { ViewBundler, ViewError } from "./bundler.ts";
import { toDocument } from "./document.ts";

type OnFile = ((path: string) => void) | undefined;
type Document = Pick<BundledView, "html" | "sources">;

const STACK_FRAME = /^\s*at (?:.*? \()?(?:async )?((?:file:\/\/|\/|[A-Za-z]:[\\/]).*?):\d+:\d+\)?$/gm;

/**
 * Returns `source` with its views bundled. A view that cannot be bundled becomes a problem, and its tool is served
 * without it. `onFile` is told of every file that a view depends on.
 */
export async function bundleViews(source: Source, onFile?: OnFile): Promise<Source> {
  if (!source.items.some(({ definition }) => needsBundling(definition))) return source;
  // Tools may share a view.
  const documents = new Map<string, Promise<Document>>();
  const documentOf = async (item: Item): Promise<Document> => {
    const html = prebuiltFor(item);
    if (html !== undefined) return { html };
    const file = locate(item, onFile);
    if (!documents.has(file)) documents.set(file, bundle(file, onFile));
    return documents.get(file)!;
  };

  const problems: Problem[] = [];
  const withDocument = async (item: Item): Promise<Item> => {
    if (!needsBundling(item.definition)) return item;
    const tool = item.definition as Tool;
    try {
      return { ...item, definition: { ...tool, view: { ...tool.view, ...(await documentOf(item)) } } };
    } catch (error) {
      const origin = error instanceof ViewError ? error.origin : item.origin;
      problems.push({ origin, message: `the view of "${item.name}": ${messageOf(error)}`, affects: item.origin });
      return item;
    }
  };
  const items = await Promise.all(source.items.map(withDocument));
  const inOrder = problems.toSorted((a, b) => a.message.localeCompare(b.message));
  return { ...source, items, problems: [...source.problems, ...inOrder] };
}

async function bundle(file: string, onFile: OnFile): Promise<Document> {
  const bundler = new ViewBundler(file, onFile);
  const html = await toDocument(file, bundler);
  return { html, sources: new Map([...bundler.sources].map(([path, text]) => [displayPath(path), text])) };
}

/** Finds a view's file beside the file that called `tool()`, or beside one that called a wrapper around `tool()`. */
function locate({ definition, origin }: Item, onFile: OnFile): string {
  const { view, [definedAt]: stack = "" } = definition as Tool;
  const isOurs = (file: string): boolean => ["dist", "src"].some((folder) => isInside(join(packageRoot, folder), file));
  const callers = [...stack.matchAll(STACK_FRAME)]
    .map(([, file]) => (file!.startsWith("file:") ? fileURLToPath(file!) : file!))
    .filter((file) => !isOurs(file))
    .filter((file, index) => index === 0 || !/[/\\]node_modules[/\\]/.test(file));
  const bases = isFile(origin) ? [...callers, resolve(origin)] : callers;
  const candidates = bases.map((base) => resolve(dirname(base), view!.file!));
  const found = candidates.find(isFile);
  if (found) return found;
  for (const candidate of candidates) onFile?.(candidate);
  throw new SetupError(`There is no file ${candidates[0] ? displayPath(candidates[0]) : view!.file}.`);
}

/** Returns the name of the file in which a build keeps the views of the tool file `name`. It lies beside that file. */
export function prebuiltName(name: string): string {
  return `.${name}.views.json`;
}

function prebuiltFor(item: Item): string | undefined {
  const file = join(dirname(item.origin), prebuiltName(basename(item.origin)));
  return existsSync(file) ? (getOwn(JSON.parse(readTextFile(file)), ownName(item)) as string | undefined) : undefined;
}

/** For each tool file's path, the documents of its views by their tools' names. */
export type PrebuiltViews = Map<string, Record<string, string>>;

/** Returns the views that a build has to keep, so that it needs no bundler. */
export function prebuiltViews(sources: readonly Source[]): PrebuiltViews {
  const byFile: PrebuiltViews = new Map();
  for (const item of sources.flatMap(({ items }) => items)) {
    const { file, html } = (item.definition as Tool).view ?? {};
    if (file === undefined || html === undefined) continue;
    const origin = resolve(item.origin);
    byFile.set(origin, { ...byFile.get(origin), [ownName(item)]: html });
  }
  return byFile;
}

/** Returns a tool's name without any prefix. */
function ownName({ name, formerNames }: Item): string {
  return formerNames?.at(-1) ?? name;
}
