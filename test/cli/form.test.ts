import { Readable } from "node:stream";
import { afterEach, expect, test, vi } from "vitest";
import { fillForm } from "../../src/cli/ask/form.ts";

afterEach(() => void vi.restoreAllMocks());

async function fill(form, typed) {
  vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from([typed]) as any);
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const answer = await fillForm({ message: "Order", form: { type: "object", ...form } });
  return { answer, screen: write.mock.calls.map(([text]) => text).join("") };
}

const order = {
  properties: { dish: { type: "string" }, count: { type: "integer", minimum: 1 }, note: { type: "string" } },
  required: ["dish", "count"],
};

test("a terminal form asks a field again until it fits, and marks optional ones", async () => {
  const { answer, screen } = await fill(order, "\nsoup\ntwo\n0\n2\n\n");
  expect(answer).toEqual({ action: "accept", content: { dish: "soup", count: 2 } });
  expect(screen).toMatch(/dish: missing[^]*count: got "two"[^]*got 0\. Allowed: an integer \(at least 1\)/);
  expect(screen.match(/\w+ \(optional\)/g)).toEqual(["note (optional)"]);
});

test("it reads y and n, lists with commas, and a blank as the default", async () => {
  const properties = {
    hot: { type: "boolean" },
    sides: { type: "array", items: { type: "string", enum: ["rice", "bread"] } },
    size: { type: "string", default: "large" },
  };
  const { answer } = await fill({ properties, required: ["size"] }, "Y\r\nrice, bread\r\n\r\n");
  expect(answer).toEqual({ action: "accept", content: { hot: true, sides: ["rice", "bread"], size: "large" } });
});

test("the end of the input cancels it", async () => {
  expect((await fill(order, "soup\n")).answer).toEqual({ action: "cancel" });
});
