import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { estimateTokens, lint, rules, type LintTarget } from "../../src/schema/lint/index.ts";
import { consumers } from "../../src/schema/lint/rule.ts";
import { chain, hostile, integer, list, nest, object, string, tree } from "./support/fixtures.ts";

const tool = (inputSchema, rest = {}) => ({ name: "t", description: "Does a thing", inputSchema, ...rest });
const withX = (x) => tool(object({ "x!": x }, { additionalProperties: false }));
const clean = withX(string);
const many = (count: number, make: (i: number) => unknown) => Array.from({ length: count }, (_, i) => make(i));

/** A rule, a target, tools that break it, and where. */
const examples: [string, LintTarget, unknown, string][] = [
  ["tool-shape", "raw", [7], ""],
  ["tool-shape", "openai", [{ name: "t" }], ""],
  ["schema-size", "portable", tool(hostile["1,000 deep"]), ""],
  ["tool-name", "openai", { ...clean, name: "files.read" }, ""],
  ["tool-name", "gemini-json", { ...clean, name: "2fa" }, ""],
  ["vertex-tool-name", "gemini-json", { ...clean, name: "a:b" }, ""],
  ["prefixed-name", "cursor", { ...clean, name: "x".repeat(60) }, ""],
  ["hyphenated-name", "cursor", { ...clean, name: "a-b" }, ""],
  ["description-empty", "bedrock", { ...clean, description: "" }, ""],
  ["description-length", "claude-code", { ...clean, description: "x".repeat(2049) }, ""],
  [
    "header-annotation",
    "mcp-sdk",
    { ...clean, inputSchema: { ...clean.inputSchema, "x-mcp-header": "A" } },
    "/x-mcp-header",
  ],
  ["output-schema", "mcp-sdk", { ...clean, outputSchema: list(string) }, ""],
  ["root-type", "bedrock", tool({ properties: {} }), ""],
  ["root-properties", "openai", tool({ type: "object" }), ""],
  ["root-combinator", "openai", tool(object({}, { not: { required: ["a"] } })), "/not"],
  ["root-combinator", "anthropic", tool(object({}, { allOf: [{}] })), "/allOf"],
  ["root-keywords", "bedrock", clean, "/additionalProperties"],
  ["recursion", "anthropic-strict", tool(tree), "/properties/kids/items/$ref"],
  ["recursion", "gemini-json", tool(object({ "a!": { $ref: "#" }, b: { $ref: "#" } })), "/properties/a/$ref"],
  ["depth", "openai-strict", tool(chain(10, (a) => object({ a }))), ""],
  ["schema-budget", "openai-strict", withX({ enum: many(1001, String) }), ""],
  ["schema-budget", "openai-strict", withX({ enum: many(251, (i) => String(i).padEnd(60)) }), "/properties/x/enum"],
  ["schema-bytes", "codex", withX({ ...string, description: "x".repeat(5000) }), ""],
  ["metaschema", "mcp-sdk", withX({ type: "float" }), "/properties/x/type"],
  ["metaschema", "anthropic", withX(list([string])), "/properties/x/items"],
  [
    "metaschema",
    "anthropic",
    withX({ ...integer, minimum: 0, exclusiveMinimum: true }),
    "/properties/x/exclusiveMinimum",
  ],
  ["boolean-schema", "mcp-sdk", tool(object({ a: true, b: object({ c: true }) })), "/properties/a"],
  ["unresolved-ref", "gemini-json", withX({ $ref: "https://example.invalid/a" }), "/properties/x/$ref"],
  ["array-items", "vscode", withX({ type: ["array", "null"], prefixItems: [string] }), "/properties/x"],
  ["property-name", "anthropic", tool(object({ "a/b": object({ "c d": string }) })), "/properties/a~1b"],
  ["property-name", "gemini-parameters", withX(object({ "a.b": string })), "/properties/x/properties/a.b"],
  ["undeclared-required", "vscode", tool(object({}, { required: ["a"] })), "/required/0"],
  ["unsigned-format", "mcp-sdk", withX({ ...integer, format: "uint32" }), "/properties/x/format"],
  ["pattern-syntax", "mcp-sdk", withX({ ...string, pattern: "(?i)a" }), "/properties/x/pattern"],
  ["slow-pattern", "openai", withX({ ...string, pattern: "^(a+)+\\1$" }), "/properties/x/pattern"],
  ["const-union", "gemini-json", withX({ oneOf: [{ const: "a" }, { const: "b" }] }), "/properties/x/oneOf"],
  ["type-array", "cursor", withX({ type: ["string", "null"] }), "/properties/x/type"],
  ["keyword", "openai-strict", withX({ ...list(string), uniqueItems: true }), "/properties/x/uniqueItems"],
  ["keyword", "anthropic-strict", withX({ ...list(string), minItems: 2 }), "/properties/x/minItems"],
  ["keyword", "gemini-parameters", clean, "/additionalProperties"],
  ["keyword", "copilot-studio", withX({ ...integer, exclusiveMinimum: 0 }), "/properties/x/exclusiveMinimum"],
  ["keyword-ignored", "codex", withX({ ...integer, maximum: 9 }), "/properties/x/maximum"],
  ["format", "openai-strict", withX(list({ ...string, format: "uri" })), "/properties/x/items/format"],
  ["pattern", "anthropic-strict", withX({ ...string, pattern: "\\bx" }), "/properties/x/pattern"],
  ["enum-values", "gemini-parameters", withX({ ...string, enum: ["a", ""] }), "/properties/x/enum"],
  ["enum-values", "anthropic-strict", withX({ enum: [[1]] }), "/properties/x/enum"],
  ["additional-properties", "anthropic-strict", withX(object({ a: string })), "/properties/x"],
  ["optional-property", "openai-strict", tool(object({ a: string })), "/properties/a"],
  ["empty-object", "gemini-parameters", withX({ type: "object" }), "/properties/x"],
  ["untyped", "openai-strict", withX({ description: "Anything" }), "/properties/x"],
  ["union-siblings", "anthropic-strict", withX({ ...string, anyOf: [string] }), "/properties/x/anyOf"],
  ["misplaced-keyword", "gemini-parameters", withX({ ...string, required: [] }), "/properties/x/required"],
  ["nesting", "flat", withX(list(object({ a: string }))), "/properties/x"],
  ["duplicate-name", "raw", [clean, clean], ""],
  ["tool-count", "anthropic-strict", many(21, (i) => ({ ...clean, name: `t${i}` })), ""],
  [
    "request-budget",
    "anthropic-strict",
    many(13, (i) => tool(object({ a: string, b: string }), { name: `t${i}` })),
    "",
  ],
];

test.each(examples)("%s for %s", (id, target, tools, path) => {
  const { fix, list: listWide } = rules.find((rule) => rule.id === id)!;
  const found = lint(tools, { target }).filter(({ rule }) => rule === id);
  expect(found).toEqual([
    {
      tool: listWide ? "*" : expect.any(String),
      target,
      rule: id,
      severity: expect.any(String),
      path,
      message: expect.any(String),
    },
  ]);
  expect(found[0].message.endsWith(` ${fix}`)).toBe(true);
});

test("every rule has an example", () => {
  expect([...new Set(examples.map(([id]) => id))]).toEqual(rules.map(({ id }) => id));
});

test.each<[LintTarget, unknown]>([
  ["portable", tool(object({ "a!": string }))],
  ["openai-strict", clean],
  ["anthropic-strict", withX({ ...string, format: "uri" })],
  ["anthropic", { ...withX(string), name: "x".repeat(128) }],
  ["openai", withX(list([string]))],
  ["openai", withX(object({ type: string, enum: string }, { default: { type: "array" } }))],
  ["gemini-parameters", tool(nest(32, (a) => object({ a })))],
])("%s has nothing to say about example %#", (target, tools) => expect(lint(tools, { target })).toEqual([]));

describe("targets", () => {
  const tools = withX({ type: "array", uniqueItems: true });

  test("with none, what breaks only a restricted mode is a warning", () => {
    const errors = lint(tools).filter(({ severity }) => severity === "error");
    expect(errors.map(({ target, rule }) => `${target} ${rule}`)).toEqual(["openai array-items", "vscode array-items"]);
    expect(lint(tools)).toContainEqual(
      expect.objectContaining({ target: "openai-strict", rule: "keyword", severity: "warning" }),
    );
  });

  test("portable reports each problem once, at its gravest", () => {
    expect(lint(tools, { target: "portable" }).filter(({ rule }) => rule === "array-items")).toMatchObject([
      { target: "portable", severity: "error", message: expect.stringMatching(/^For openai: /) },
    ]);
  });

  test("several can be asked for, and a misspelt one is refused", () => {
    expect(lint(tools, { target: ["vscode", "openai"] }).map(({ target }) => target)).toEqual(["vscode", "openai"]);
    expect(() => lint(tools, { target: "cursr" as LintTarget })).toThrow('Did you mean "cursor"?');
  });

  test("the server's name counts towards a client's limit", () => {
    expect(lint(clean, { target: "cursor", server: "s".repeat(58) })).toEqual([]);
    expect(lint(clean, { target: "cursor", server: "s".repeat(59) })).toMatchObject([{ rule: "prefixed-name" }]);
  });
});

describe("input", () => {
  const bad = tool({ type: "object" });

  test.each([[bad], [[bad]], [{ tools: [bad] }], [{ jsonrpc: "2.0", id: 1, result: { tools: [bad] } }]])(
    "form %# is read",
    (input) => {
      expect(lint(input, { target: "openai" })).toMatchObject([{ tool: "t", rule: "root-properties" }]);
    },
  );

  test("anything else is refused", () => {
    for (const input of [null, "tools", {}, { tools: {} }, object({})])
      expect(() => lint(input)).toThrow("Found no tools");
    expect(() => lint({ jsonrpc: "2.0", error: { message: "Denied" } })).toThrow("Denied");
  });

  test("a malformed value for any keyword is a finding", () => {
    for (const value of [null, 1.5, [null], { a: null }]) {
      const names = "type properties required items anyOf allOf $ref format pattern minItems $defs description".split(
        " ",
      );
      const findings = lint(tool(Object.fromEntries(names.map((name) => [name, value]))));
      expect(findings).toContainEqual(expect.objectContaining({ rule: "metaschema", path: "/required" }));
    }
  });

  test.each(Object.entries(hostile))("answers for a schema %s", (_, schema) => {
    expect(lint(tool(schema), { target: ["anthropic-strict", "openai-strict"] })).not.toEqual([]);
  });
});

test("tokens are estimated from what the model reads", () => {
  expect(estimateTokens({ ...clean, description: `${clean.description}${"word".repeat(100)}` })).toBe(
    estimateTokens(clean) + 100,
  );
  expect(estimateTokens({ ...clean, annotations: { title: "Not sent" } })).toBe(estimateTokens(clean));
  expect(estimateTokens(tool(hostile["containing itself"]))).toBeGreaterThan(0);
});

test("docs/lint.md lists the rules as they are; vitest --update rewrites it", async () => {
  const file = new URL("../../docs/lint.md", import.meta.url);
  const rows = rules.map(({ id, summary, targets, fix, source }) => {
    const those = (severity) => consumers.filter((consumer) => targets[consumer] === severity);
    const cells = [those("error"), those("warning")].map((names) =>
      names.length === consumers.length ? "all" : names.join(", "),
    );
    return `| \`${id}\` | ${summary} | ${cells.join(" | ")} | ${fix} | ${source} |\n`;
  });
  const table = `| Rule | Reports | Error for | Warning for | Fix | Source |\n|---|---|---|---|---|---|\n${rows.join("")}`;
  const page = readFileSync(file, "utf8").replace(/\| Rule \|[^]*$/, () => table);
  await expect(page).toMatchFileSnapshot("../../docs/lint.md");
});
