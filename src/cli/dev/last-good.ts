import { resolve } from "node:path";
import { kindOf } from "../../core/brand.ts";
import type { Item, Problem, Source } from "../../core/source.ts";
import type { Catalog } from "../../runtime/catalog/catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { displayPath } from "../../sources/display-path.ts";

/** What is served, and the folder that its items' origins are relative to. */
export interface Loaded {
  readonly catalog: Catalog;
  readonly cwd: string;
}

export interface Patched {
  readonly catalog: Catalog;
  readonly problems: readonly Problem[];
  /** The files that are served as they last were without a problem. */
  readonly stale: ReadonlySet<string>;
}

/** A catalog of `sources`, in which each file with a problem has the items that it had in `last`. */
export function withLastGood(runtime: Runtime, sources: readonly Source[], last: Loaded): Patched {
  const fresh = runtime.createCatalog(sources);
  const broken = new Set(fresh.problems.flatMap(({ affects }) => affects ?? []));
  const stale = new Set<string>();
  const patched = sources.map((source): Source => {
    const before = last.catalog.sources.find(({ root, name }) => root === source.root && name === source.name);
    // Only a project's items each have a file of their own.
    if (!before || source.close) return source;
    const sound = source.items.filter(({ origin }) => !broken.has(origin));
    // A definition may have moved out of the file that is broken.
    const taken = new Set(sound.map(keyOf));
    const standIns = before.items
      .map((item) => ({ ...item, origin: displayPath(resolve(last.cwd, item.origin)) }))
      .filter((item) => broken.has(item.origin) && !taken.has(keyOf(item)))
      .map((item) => rebound(item, before, source));
    for (const { origin } of standIns) stale.add(origin);
    return { ...source, items: [...source.items.filter(({ origin }) => !stale.has(origin)), ...standIns] };
  });
  return { catalog: stale.size > 0 ? runtime.createCatalog(patched) : fresh, problems: fresh.problems, stale };
}

function keyOf({ definition, name }: Item): string {
  return `${kindOf(definition)} ${name}`;
}

/** A definition from `app.tool()` names its app. The config may have been loaded again, and its rules must hold. */
function rebound(item: Item, before: Source, now: Source): Item {
  const { definition } = item;
  return definition.app && definition.app === before.app
    ? { ...item, definition: { ...definition, app: now.app } }
    : item;
}
