import { expect, onTestFinished, test, vi } from "vitest";
import { ExpiringMap } from "../../src/core/expiring-map.ts";

test("entries go by age and by weight, and a renewed one counts as new", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const evicted = [];
  const map = new ExpiringMap<string, string>({
    ttl: 100,
    capacity: 4,
    weigh: (value) => value.length,
    onEvict: (value) => evicted.push(value),
  });
  for (const value of ["a", "b", "c"]) map.set(value, value);
  vi.advanceTimersByTime(60);
  map.set("a", "a");
  map.set("dd", "dd");
  expect(evicted).toEqual(["b"]);
  vi.advanceTimersByTime(60);
  expect([evicted, map.get("a")]).toEqual([["b", "c"], "a"]);
  vi.advanceTimersByTime(60);
  expect([evicted, vi.getTimerCount()]).toEqual([["b", "c", "a", "dd"], 0]);
});
