import { expect, test } from "vitest";
import { ANONYMOUS_SHARE } from "../../src/core/capacity.ts";
import { MAX_WATCHED, WatchedResources } from "../../src/sources/upstream/subscriptions.ts";

const flood = (watched, share) => Array.from({ length: 1000 }, (_, n) => watched.add(`flood://${n}`, share)).flat();

test.each(["bob", ANONYMOUS_SHARE])("past the limit, %s loses their own subscriptions and no other's", (share) => {
  const watched = new WatchedResources();
  watched.add("ann://1", "ann");
  const dropped = flood(watched, share);
  expect(dropped[0]).toBe("flood://0");
  expect(watched.uris).toContain("ann://1");
  expect(watched.uris).toHaveLength(MAX_WATCHED);
});

test("a resource stays watched when its first watcher is evicted and another remains", () => {
  const watched = new WatchedResources();
  watched.add("both://1", "bob");
  watched.add("both://1", "ann");
  flood(watched, "bob");
  expect(watched.uris).toContain("both://1");
  expect(watched.uris).toHaveLength(MAX_WATCHED);
});

test("many watchers of one resource count as one subscription", () => {
  const watched = new WatchedResources();
  watched.add("ann://1", "ann");
  for (let user = 0; user < 1000; user++) watched.add("popular://1", `user ${user}`);
  expect(watched.uris).toEqual(["ann://1", "popular://1"]);
});
