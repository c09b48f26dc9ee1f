import { invalidParams, type Params } from "./jsonrpc.ts";
import { encodeResult, uncacheable, type Dialect } from "./results.ts";

/** Encoded pages, by list. A list is never changed in place, so its pages stay right for as long as it lives. */
const cache = new WeakMap<readonly unknown[], Map<string, string>>();

interface List<Item> {
  /** The result's field for the items. */
  readonly field: string;
  readonly items: readonly Item[];
  readonly pageSize: number;
  readonly adapt?: (item: Item) => Item;
}

/** The page of a list that `params` asks for, as JSON text. */
export function encodePage<Item>(dialect: Dialect, list: List<Item>, params: Params): string {
  const { field, items, pageSize, adapt } = list;
  const start = startOf(params["cursor"], list);
  const key = `${dialect.revision.version} ${start}`;
  let pages = cache.get(items);
  if (!pages) cache.set(items, (pages = new Map<string, string>()));
  let page = pages.get(key);
  if (page === undefined) {
    const end = start + pageSize;
    const slice = items.slice(start, end);
    const nextCursor = end < items.length ? `from-${end}` : undefined;
    page = encodeResult(dialect, { [field]: adapt ? slice.map(adapt) : slice, nextCursor }, uncacheable);
    pages.set(key, page);
  }
  return page;
}

function startOf(cursor: unknown, { items, pageSize }: Omit<List<unknown>, "adapt">): number {
  if (cursor === undefined || cursor === null || cursor === "") return 0;
  const start = typeof cursor === "string" ? Number(/^from-(\d+)$/.exec(cursor)?.[1]) : NaN;
  if (start % pageSize === 0 && start <= items.length) return start;
  throw invalidParams("The cursor is not one that this list gave out. List again from the start.");
}
