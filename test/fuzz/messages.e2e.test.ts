import fc from "fast-check";
import { describe, test } from "vitest";
import { serve } from "../support/process.ts";
import { LEGACY, MODERN } from "../support/wire.ts";
import { Peer } from "./peer.ts";
import { nested, runs, stretched } from "./support.ts";

const call = (name, args, more?) => ["tools/call", { name, arguments: args, ...more }];

// The server is a process of its own, because code that never yields would also stop the timer that detects a hang.
describe("in a large message", () => {
  const many = (count, item) => Array.from({ length: count }, (_, index) => item(index));
  const keys = (count) => Object.fromEntries(many(count, (index) => [`k${index.toString(36).padStart(4, "0")}`, 1]));

  test("a great many parts are answered", async () => {
    const peer = await Peer.open({ transport: "stdio", version: MODERN }, serve);
    for (const [method, params] of [
      call("it_typed", keys(20_000)),
      call("it_typed", { rows: [keys(20_000)] }),
      call("it_typed", { rows: many(5000, () => ({ nam: 1 })) }),
      call("it_typed", { rows: many(5000, () => ({ name: 1, kind: "A" })) }),
      call("it_typed", { rows: many(10_000, () => 1) }),
      call("it_typed", { rows: JSON.stringify(nested(2000)) }),
      call("it_typed", { rows: "[".repeat(3_000_000) }),
      call("it_plain", { tags: many(100_000, (index) => index) }),
      call("it_plain", { tags: many(50_000, (index) => ({ a: index })) }),
      call("it_guarded", { note: keys(20_000) }),
      ["prompts/get", { name: "greet", arguments: keys(20_000) }],
      ["subscriptions/listen", { notifications: { resourceSubscriptions: many(100_000, () => "") } }],
      ["subscriptions/listen", { notifications: { taskIds: many(100_000, (index) => `${index}`) } }],
    ] as any[]) {
      await peer.request(method, params);
    }
  });

  test("a very long text is answered, wherever it stands", async () => {
    const peer = await Peer.open({ transport: "stdio", version: LEGACY }, serve);
    const places: ((text) => any[])[] = [
      (text) => [text],
      (text) => call(text, {}),
      (text) => call("it_typed", { [text]: 1 }),
      (text) => call("it_typed", { count: text, rows: text }),
      (text) => call("it_typed", { rows: [{ name: "a", kind: text }] }),
      (text) => call("it_plain", { when: text }),
      (text) => call("it_guarded", { note: text }),
      (text) => call("task_status", { taskId: text }),
      (text) => ["tools/list", { cursor: `from-${text}` }],
      (text) => ["tasks/list", { cursor: text }],
      (text) => ["resources/read", { uri: `notes://${text.slice(0, 8000)}` }],
      (text) => ["resources/read", { uri: `toolwright://overflow/${text.slice(0, 8000)}` }],
      (text) => ["prompts/get", { name: "greet", arguments: { name: "a", times: text } }],
      (text) => [
        "completion/complete",
        { ref: { type: "ref/prompt", name: "greet" }, argument: { name: "name", value: text } },
      ],
    ];
    const text = stretched([..."0 .-e\\\"'[{,:/?%\n\u200b_a".split(""), "```", "true"], 300_000);
    const property = fc.asyncProperty(text, async (long) => {
      for (const place of places) await peer.request(...(place(long) as [any]));
    });
    await fc.assert(property, runs(4));
  });
});
