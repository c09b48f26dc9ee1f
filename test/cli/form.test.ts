import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { repository, startNode } from "../support/process.ts";

test("a terminal form asks a field again until it fits, and marks optional ones", async () => {
  const form = {
    type: "object",
    properties: { dish: { type: "string" }, count: { type: "integer", minimum: 1 }, note: { type: "string" } },
    required: ["dish", "count"],
  };
  const script = `import { fillForm } from "${pathToFileURL(join(repository, "dist/cli/form.js")).href}";
    const question = { message: "Order", form: ${JSON.stringify(form)} };
    console.log(JSON.stringify(await fillForm(question, new AbortController().signal)));`;
  const node = startNode(["--input-type=module", "-e", script]);
  node.child.stdin.end("\nsoup\ntwo\n0\n2\n\n");
  await node.exited;
  expect(JSON.parse(node.stdout)).toEqual({ action: "accept", content: { dish: "soup", count: 2 } });
  expect(node.stderr).toMatch(/dish: missing[^]*count: got "two"[^]*got 0\. Allowed: an integer \(at least 1\)/);
  expect(node.stderr.match(/\w+ \(optional\)/g)).toEqual(["note (optional)"]);
});
