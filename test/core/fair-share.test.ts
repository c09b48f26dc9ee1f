import { expect, test } from "vitest";
import { fitsFairShare } from "../../src/core/capacity.ts";

function fill(limit, others, isKnown = true) {
  let own = 0;
  while (fitsFairShare(limit, { total: others + own, own: isKnown ? own : undefined })) own++;
  return own;
}

test("one caller gets half of what the others leave", () => {
  expect(fill(100, 0)).toBe(50);
  expect(fill(100, 50)).toBe(25);
});

test("a caller who holds nothing gets the last free place", () => {
  expect(fill(100, 99)).toBe(1);
  expect(fill(100, 100)).toBe(0);
});

test("callers who cannot be told apart get the whole limit", () => {
  expect(fill(100, 0, false)).toBe(100);
});
