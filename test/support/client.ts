import { onTestFinished } from "vitest";
import { tool } from "../../src/index.ts";
import { createTestClient } from "../../src/testing/index.ts";

/** A test client that is closed after the test. */
export async function clientOf(options) {
  const client = await createTestClient(options);
  onTestFinished(() => client.close());
  return client;
}

/** Defines one tool, and calls it once. */
export async function callOnce(definition, args = {}, { limits, client, ...script }: any = {}) {
  return (await clientOf({ tools: { it: tool(definition) }, limits, client })).call("it", args, script);
}
