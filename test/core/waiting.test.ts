import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { asDelay, withTimeout, until } from "../../src/core/async.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

const never = new Promise(() => {});

test("work that is in time gives its own outcome, and leaves no timer", async () => {
  expect(await withTimeout(Infinity, Promise.resolve(1), () => 2)).toBe(1);
  await expect(withTimeout(50, Promise.reject(new Error("own")))).rejects.toThrow("own");
  expect(vi.getTimerCount()).toBe(0);
});

test("work that is late gives what the fallback returns or throws", async () => {
  const refuse = () => {
    throw new Error("late");
  };
  const outcomes = Promise.allSettled([
    withTimeout(50, never),
    withTimeout(50, never, () => 2),
    withTimeout(50, never, refuse),
  ]);
  await vi.advanceTimersByTimeAsync(50);
  expect(await outcomes).toMatchObject([{ value: undefined }, { value: 2 }, { reason: { message: "late" } }]);
});

test("a wait for a condition ends when it holds, or at the deadline", async () => {
  const ended = [];
  let isDone = false;
  void until(() => isDone).then(() => ended.push("held"));
  void until(() => false, 100).then(() => ended.push("deadline"));
  await vi.advanceTimersByTimeAsync(50);
  expect(ended).toEqual([]);
  isDone = true;
  await vi.advanceTimersByTimeAsync(60);
  expect(ended).toEqual(["held", "deadline"]);
});

test("a deadline that has passed gives a delay of 0, since Node warns of a negative one", () => {
  expect(asDelay(-5)).toBe(0);
});
