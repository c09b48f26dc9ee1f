import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { withHashes, withTool } from "../../src/sources/manifest/edit.ts";
import { repository } from "../support/process.ts";

const clean = readFileSync(join(repository, "test/fixtures/manifest/manifest.yml"), "utf8");

describe("generate action", () => {
  test.each([
    clean,
    clean.replaceAll("\n", "\r\n"),
    "tools:\n- name: a # why\n  description: |\n    text\n\n# next\nname: n",
    "tools:\n    -   name: a\n    # - name: off\n",
    "name: n # why",
    "tools: # none\nname: n\n",
    "tools: [] # none\nname: n\n",
    "tools: [{ name: a }]\nname: n\n",
    '{\n  "name": "n",\n  "tools": [\n    { "name": "a" }\n  ]\n}\n',
    '{"name":"n","tools":[]}',
    '{"name":"n"}',
  ])("adds to a manifest in any layout, and keeps the rest: %#", (text) => {
    const tool = { name: "new", inputSchema: { required: ["a"] } };
    const changed = withTool(text, "m", tool);
    const read = text.startsWith("{") ? JSON.parse : parse;
    expect(read(changed)).toEqual({ ...read(text), tools: [...(read(text).tools ?? []), tool] });
    expect(changed.match(/#.*/g)).toEqual(text.match(/#.*/g));
    expect(/[^\r]\n/.test(changed) && changed.includes("\r")).toBe(false);
  });
});

describe("rehash", () => {
  test.each([
    ["- action: a\n  actionHash: 'old' # why", "- action: a\n  actionHash: 'h' # why"],
    ["- action: a\n  actionHash: >-\n    old\n  name: n", "- action: a\n  actionHash: h\n  name: n"],
    ["- action: a\n  actionHash: # later\n  name: n", '- action: a\n  actionHash: "h" # later\n  name: n'],
    ["- action: a # why\n  name: n", '- action: a # why\n  actionHash: "h"\n  name: n'],
    ['- { "action": "a" }', '- { "action": "a", "actionHash": "h" }'],
  ])("fills in %j", (before, after) => {
    expect(withHashes(`tools:\n${before}\n`, "m", new Map([[0, "h"]]))).toBe(`tools:\n${after}\n`);
  });

  test.each([
    [["h", "h", "h"], "&one h", "*one", ""],
    [["h", "old", "old"], "&one h", "old", '\n  actionHash: "old"'],
    [["old", "h", "old"], "&one old", "h", ""],
  ])("tools that share a hash by an alias or a merge get %j", (hashes, first, second, third) => {
    const text = (a, b, c) =>
      `tools:\n- &tool\n  action: a\n  actionHash: ${a}\n- action: b\n  actionHash: ${b}\n- <<: *tool\n  action: c${c}\n`;
    expect(withHashes(text("&one old", "*one", ""), "m", new Map(hashes.entries()))).toBe(text(first, second, third));
  });
});
