import type { Api } from "../api/api.ts";
import { handleOf, idOf } from "../data.ts";
import type { Kind } from "../model/kinds.ts";

const CANDIDATES = 100;

/** The records that have any of these Gramps IDs. A look-up by ID would show only one of two that share it. */
export async function holdersOf(
  api: Api,
  kind: Kind,
  ids: readonly string[],
): Promise<{ id: string; handle: string }[]> {
  const rows = await api.selectAmong(kind.plural, ["handle", "gramps_id"], "gramps_id", ids);
  return rows.map((row) => ({ id: idOf(row), handle: handleOf(row) }));
}

/** Gramps IDs that are not in use, after the highest that is. A raw transaction does not make its own. */
export async function* freeIds(api: Api, kind: Kind): AsyncGenerator<string, never> {
  const { items, total } = await api.select(kind.plural, {
    select: ["gramps_id"],
    where: [{ column: "gramps_id", op: "like", value: `${kind.prefix}%` }],
    order_by: [{ column: "gramps_id", direction: "desc" }],
    limit: CANDIDATES,
    count: true,
  });
  const highest = items.map((item) => idOf(item).slice(1)).find((digits) => /^\d{1,9}$/.test(digits));
  // Sorted as text, 9999 comes after 10000. The count says where a tree of that size has got to.
  for (let next = Math.max(Number(highest ?? -1) + 1, total); ; next += CANDIDATES) {
    const numbers = Array.from({ length: CANDIDATES }, (_, offset) => `${next + offset}`);
    const ids = numbers.map((number) => kind.prefix + number.padStart(highest?.length ?? 4, "0"));
    const taken = new Set((await holdersOf(api, kind, ids)).map(({ id }) => id));
    yield* ids.filter((id) => !taken.has(id));
  }
}
