import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test } from "vitest";
import type { Mailer } from "./mailer.ts";

async function setUp() {
  const sent: string[] = [];
  const mailer: Mailer = {
    subscribers: async () => Array.from({ length: 150 }, (_, index) => `reader${index}@example.com`),
    send: async ({ to }) => void sent.push(...to),
    bounces: async () => ["reader7@example.com"],
  };
  const client = await createTestClient({ source: import.meta.dirname, services: { mailer } });
  onTestFinished(() => client.close());
  return { client, sent };
}

const campaign = { list: "customers", subject: "Spring news" };

test("nothing goes out before it is approved, and bounces are counted an hour later", async () => {
  const { client, sent } = await setUp();
  const task = await client.start("send_campaign", campaign);
  const waiting = await task.answer("trial", { address: "me@example.com" });
  expect([waiting.questions[0]?.message, sent]).toEqual([
    expect.stringContaining('"recipients": 150'),
    ["me@example.com"],
  ]);

  expect((await task.consent("send")).statusMessage).toContain("Sent 150 of 150");
  expect((await task.skip("59m")).status).toBe("working");
  expect((await task.skip("1m")).result?.structuredContent).toEqual({ sent: 150, bounced: ["reader7@example.com"] });
});

test("nobody gets two copies after a crash", async () => {
  const { client, sent } = await setUp();
  const script = { answers: { trial: { address: "me@example.com" } }, consent: true, crashAfter: "batch from 0" };
  expect((await client.call("send_campaign", campaign, script)).isError).toBe(false);
  expect([sent.length, new Set(sent).size]).toEqual([151, 151]);
});
