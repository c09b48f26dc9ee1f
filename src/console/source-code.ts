// Writes tests and values as source code, for "Copy as test" and for the files that `generate` makes.
import { isRecord } from "../core/json.ts";
import { digitsOf, isIntegerText } from "../core/numerals.ts";

const MAX_LINE_LENGTH = 90;

/** Source code, which `literal` writes as it is. */
export class Code {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** Writes a Vitest file with one test. All but `name` is source code, and the statements can use `client`. */
export function testFile(
  name: string,
  options: string,
  statements: readonly string[],
  { opening = "test", timeout }: { opening?: string | undefined; timeout?: number | undefined } = {},
): string {
  const settings = timeout === undefined ? "" : ` ${literal({ timeout })},`;
  return `import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test } from "vitest";

${opening}(${literal(name)},${settings} async () => {
${indent([`const client = await createTestClient(${options});`, "onTestFinished(() => client.close());", ...statements])}
});
`;
}

/** Formats a JSON value as a person would write it in JavaScript. */
export function literal(value: unknown): string {
  if (value instanceof Code) return value.text;
  const digits = digitsOf(value);
  if (digits !== undefined) return isIntegerText(digits) ? `${digits}n` : digits;
  if (Array.isArray(value)) return enclose("[", value.map(literal), "]", "");
  if (typeof value === "string" && value.includes('"') && !/['\\\p{Cc}\p{Cs}]/u.test(value)) return `'${value}'`;
  if (!isRecord(value)) return JSON.stringify(value);
  const fields = Object.entries(value).map(([key, item]) => `${propertyName(key)}: ${literal(item)}`);
  return enclose("{", fields, "}", fields.length > 0 ? " " : "");
}

export function propertyName(key: string): string {
  if (key === "__proto__") return '["__proto__"]';
  return /^[a-z_$][\w$]*$/i.test(key) ? key : JSON.stringify(key);
}

function enclose(open: string, parts: readonly string[], close: string, padding: string): string {
  const line = `${open}${padding}${parts.join(", ")}${padding}${close}`;
  return line.length <= MAX_LINE_LENGTH ? line : `${open}\n${indent(parts.map((part) => `${part},`))}\n${close}`;
}

export function indent(lines: readonly string[]): string {
  return `  ${lines.join("\n").replaceAll("\n", "\n  ")}`;
}
