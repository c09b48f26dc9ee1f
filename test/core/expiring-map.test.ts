import { expect, onTestFinished, test, vi } from "vitest";
import { ExpiringMap } from "../../src/core/expiring-map.ts";

test("entries go by age and by weight, and a renewed one counts as new", async () => {
  const evicted = [];
  const map = new ExpiringMap<string>({
    ttl: 200,
    capacity: 4,
    weigh: (value) => value.length,
    onEvict: (value) => evicted.push(value),
  });
  for (const value of ["a", "b", "c", "a", "dd"]) map.set(value, value);
  expect(evicted).toEqual(["b"]);

  await vi.waitFor(() => expect(new Set(evicted)).toEqual(new Set(["a", "b", "c", "dd"])), { timeout: 10_000 });
  expect(map.get("a")).toBeUndefined();
});

function filledBy(...shares) {
  const evicted = [];
  const map = new ExpiringMap<number, string>({ ttl: 60_000, capacity: 10, onEvict: (share) => evicted.push(share) });
  onTestFinished(() => map.clear());
  shares.flat().forEach((share, key) => map.set(key, share, share));
  return evicted;
}

test("the caller who holds the most makes room, however old the others' entries are", () => {
  expect(filledBy("ada", "ada", Array(8).fill("eve"), "bob", "ada")).toEqual(["eve", "eve"]);
});

test("the oldest entry goes when all callers hold the same", () => {
  expect(filledBy("abcdefghijk".split(""))).toEqual(["a"]);
});

test("anonymous callers evict only their own entries", () => {
  expect(filledBy(Array(10).fill("ada"), Array(3).fill("anonymous"))).toEqual(["anonymous", "anonymous"]);
});
