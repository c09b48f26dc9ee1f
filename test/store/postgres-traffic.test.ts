import fc from "fast-check";
import { expect, test } from "vitest";
import { Traffic } from "../../src/store/drivers/postgres-traffic.ts";

function message(type, body = Buffer.alloc(0)) {
  const head = Buffer.from(`${type}0000`);
  head.writeUInt32BE(body.length + 4, 1);
  return Buffer.concat([head, body]);
}

const ready = message("Z", Buffer.from("I"));

test("answers are counted wherever the bytes are split, and whatever the rows hold", () => {
  const rows = fc.array(fc.nat(3).map((count) => message("D", Buffer.concat(Array(count).fill(ready)))));
  fc.assert(
    fc.property(rows, fc.integer({ min: 1, max: 20 }), (data, size) => {
      const bytes = Buffer.concat([message("K", Buffer.from("0000002a00000001", "hex")), ready, ...data, ready]);
      const traffic = new Traffic();
      for (let at = 0; at < bytes.length; at += size) traffic.noteReceived(bytes.subarray(at, at + size));
      expect(traffic.pid).toBe(42);
      expect(traffic.answers).toBe(2);
    }),
    { seed: 18 },
  );
});

test("without pipelining, a query is held back until the one before has been answered", () => {
  const [first, second] = ["one", "two"].map((text) => message("Q", Buffer.from(text)));
  const traffic = new Traffic();
  traffic.noteReceived(ready);
  traffic.enqueue(Buffer.concat([first, second]));
  expect(traffic.takeSendable(false)).toEqual(first);
  expect(traffic.takeSendable(false)).toHaveLength(0);
  traffic.noteReceived(ready);
  expect(traffic.takeSendable(false)).toEqual(second);
  expect(traffic.isWaiting).toBe(true);
  traffic.noteReceived(ready);
  expect(traffic.isWaiting).toBe(false);
});
