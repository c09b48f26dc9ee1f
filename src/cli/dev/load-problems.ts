import { resolve } from "node:path";
import type { LoadProblem } from "../../console/protocol.ts";
import { kindOf } from "../../core/brand.ts";
import type { Item, Problem, Source } from "../../core/source.ts";
import { headOf } from "../../core/text.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { displayPath } from "../../sources/paths.ts";
import { readTextFile } from "../../sources/text-file.ts";

const CONTEXT_LINES = 2;
const MAX_LINE_LENGTH = 160;

/** Returns each problem once, however many files import the faulty one, with the lines of code around it. */
export function explainProblems(
  problems: readonly Problem[],
  cwd: string,
  keptFor: (problem: Problem) => LoadProblem["kept"] = () => undefined,
): LoadProblem[] {
  const byOrigin = new Map<string, LoadProblem>();
  for (const problem of problems) {
    const { origin, message } = problem;
    const key = `${origin} ${message.replace(/ \(imported by .+\)$/, "")}`;
    if (!byOrigin.has(key)) byOrigin.set(key, { origin, message, kept: keptFor(problem), lines: linesAt(origin, cwd) });
  }
  return [...byOrigin.values()];
}

/** Splits an origin such as `tools/a.ts:7` into its file and its line, if it has one. */
export function parseOrigin(origin: string): { file: string; line: number | undefined } {
  const [, file = origin, line] = /^(.+):(\d+)$/.exec(origin) ?? [];
  return { file, line: line === undefined ? undefined : Number(line) };
}

function linesAt(origin: string, cwd: string): LoadProblem["lines"] {
  const { file, line } = parseOrigin(origin);
  if (line === undefined) return [];
  try {
    return readTextFile(resolve(cwd, file))
      .split(/\r?\n/)
      .map((text, index) => ({ number: index + 1, text: headOf(text, MAX_LINE_LENGTH), isAt: index + 1 === line }))
      .filter(({ number }) => Math.abs(number - line) <= CONTEXT_LINES);
  } catch {
    // The origin is a manifest on the web, or a file that has been removed.
    return [];
  }
}

export interface Patched {
  readonly catalog: Catalog;
  readonly problems: readonly Problem[];
  /** The files that are served in their last good version. */
  readonly stale: ReadonlySet<string>;
}

/**
 * Builds a catalog of `sources`, in which each file with a problem keeps the items that the runtime now serves from it.
 * The origins of those items are relative to `lastCwd`.
 */
export function withLastGood(runtime: Runtime, sources: readonly Source[], lastCwd: string): Patched {
  const fresh = runtime.createCatalog(sources);
  const broken = new Set(fresh.problems.map(({ affects }) => affects));
  const stale = new Set<string>();
  const patched = sources.map((source): Source => {
    const before = runtime.catalog.sources.find(({ root, name }) => root === source.root && name === source.name);
    // Only the items of a project each come from a file of their own.
    if (!before || source.close) return source;
    const intact = source.items.filter(({ origin }) => !broken.has(origin));
    // A definition may have moved out of the file that is broken.
    const taken = new Set(intact.map(keyOf));
    const lastGood = before.items
      .map((item) => ({ ...item, origin: displayPath(resolve(lastCwd, item.origin)) }))
      .filter((item) => broken.has(item.origin) && !taken.has(keyOf(item)))
      .map((item) => rebound(item, before, source));
    for (const { origin } of lastGood) stale.add(origin);
    return { ...source, items: [...source.items.filter(({ origin }) => !stale.has(origin)), ...lastGood] };
  });
  return { catalog: stale.size > 0 ? runtime.createCatalog(patched) : fresh, problems: fresh.problems, stale };
}

function keyOf({ definition, name }: Item): string {
  return `${kindOf(definition)} ${name}`;
}

/** Points a definition from `app.tool()` at the reloaded app, so that the rules of the new config apply to it. */
function rebound(item: Item, before: Source, now: Source): Item {
  const { definition } = item;
  return definition.app && definition.app === before.app
    ? { ...item, definition: { ...definition, app: now.app } }
    : item;
}
