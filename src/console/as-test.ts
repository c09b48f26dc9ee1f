import { readConsent } from "../access/consent-form.ts";
import { omitUndefined, isRecord, getOwn } from "../core/json.ts";
import { digitsOf, isIntegerText } from "../core/numerals.ts";
import type { Target } from "../core/target.ts";
import { headOf } from "../core/text.ts";
import type { CallRecord } from "./call-record.ts";
import type { Output } from "./protocol.ts";

const SECRET = /token|secret|password|key|credential/i;
/** The test expects only this many characters of a longer text, so that it stays readable. */
const MAX_EXPECTED_LENGTH = 400;
const MAX_LINE_LENGTH = 90;

/** Writes a Vitest file that makes the same call, gives the same answers, and expects the same result. */
export function asTest(record: CallRecord, server: { sources: readonly string[]; target: Target }): string {
  const { call, principal } = record;
  const { output = {}, outcome } = record.detail;
  const options = omitUndefined({
    source: server.sources.length > 1 ? server.sources : server.sources[0],
    user: principal.user && withoutSecrets(principal.user),
    profile: principal.profiles?.[0],
    target: principal.target === server.target || principal.target === "raw" ? undefined : principal.target,
  });
  const method = { tool: "call", prompt: "getPrompt", resource: "readResource" }[call.kind];
  const script = scriptOf(record);
  const args = [call.name, ...(call.kind === "resource" ? [] : [call.args]), ...(script ? [script] : [])];
  const request = `client.${method}(${args.map((arg) => literal(arg)).join(", ")})`;

  const checks =
    call.kind !== "tool" && output.isError
      ? [`await expect(${request}).rejects.toThrow();`]
      : [`const result = await ${request};`, ...expectations(output, outcome)];
  return testFile(call.name, Object.keys(options).length > 0 ? literal(options) : "", checks);
}

/** Writes a Vitest file with one test. `options` and `statements` are source code, and the statements can use `client`. */
export function testFile(name: string, options: string, statements: readonly string[]): string {
  return `import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test } from "vitest";

test(${literal(name)}, async () => {
${indent([`const client = await createTestClient(${options});`, "onTestFinished(() => client.close());", ...statements])}
});
`;
}

function scriptOf({ answers: given }: CallRecord): object | undefined {
  const script: { answers?: Record<string, unknown>; consent?: boolean; sample?: unknown; roots?: unknown } = {};
  for (const { question, response } of given) {
    if (question.kind === "consent") script.consent = readConsent(response).confirmed;
    else if (question.kind === "sample") script.sample = getOwn(getOwn(response, "content"), "text");
    else if (question.kind === "roots") script.roots = getOwn(response, "roots");
    else
      script.answers = { ...script.answers, [question.key]: getOwn(response, "content") ?? getOwn(response, "action") };
  }
  return given.length > 0 ? script : undefined;
}

function expectations({ isError = false, content, structuredContent, messages, contents }: Output, outcome: string) {
  if (messages) return [`expect(result.messages).toEqual(${literal(messages)});`];
  if (contents) return [`expect(result.contents).toEqual(${literal(contents)});`];
  // A crash is a bug to be fixed, and a task has no result yet, so the test only expects success.
  if (outcome === "crashed" || outcome === "task") return ["expect(result.isError).toBe(false);"];
  const verdict = `expect(result.isError).toBe(${isError});`;
  if (structuredContent !== undefined)
    return [verdict, `expect(result.structuredContent).toEqual(${literal(structuredContent)});`];
  const text = (content ?? [])
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n");
  const matcher = text.length > MAX_EXPECTED_LENGTH ? "toContain" : "toBe";
  // The text has the id of a consent request, which differs on each run.
  if (outcome === "consent-required") return [verdict];
  return [verdict, `expect(result.text).${matcher}(${literal(headOf(text, MAX_EXPECTED_LENGTH))});`];
}

/** Removes the fields that may be credentials, since the test will be committed. */
function withoutSecrets(user: object): unknown {
  return JSON.parse(JSON.stringify(user, (key, value: unknown) => (SECRET.test(key) ? undefined : value)));
}

/** Formats a JSON value as a person would write it in JavaScript. */
export function literal(value: unknown): string {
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
