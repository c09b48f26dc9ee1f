interface Cache<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** Returns the value under `key`, which `create` makes the first time that it is asked for. */
export function getOrCreate<Key, Value>(cache: Cache<Key, Value>, key: Key, create: () => Value): Value {
  const known = cache.get(key);
  if (known !== undefined) return known;
  const value = create();
  cache.set(key, value);
  return value;
}

/** Orders numbers by size, and texts by their code units, which is the same in every locale. */
export function ascending<Value extends string | number>(one: Value, other: Value): number {
  return one < other ? -1 : Number(one > other);
}
