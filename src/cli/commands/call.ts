import { ConsentRequired } from "../../access/consent.ts";
import type { ContentBlock } from "../../core/content.ts";
import { messageOf } from "../../core/errors.ts";
import { isRecord, preview, type JsonSchema } from "../../core/json.ts";
import { printable } from "../../core/printable.ts";
import { fromText } from "../../schema/text.ts";
import { schemasAt, typesOf } from "../../schema/tree.ts";
import { terminalCaller } from "../caller.ts";
import { openSources, reportProblems, type OpenFlags } from "../open.ts";
import { print, printJson, remark } from "../terminal.ts";
import { UsageError } from "../usage.ts";

interface Options extends OpenFlags {
  args?: string;
  from?: string;
  json?: boolean;
  yes?: boolean;
}

export default async function call(name: string, pairs: string[], options: Options): Promise<void> {
  const given = parseObject(options.args ?? "{}");
  const texts = groupPairs(pairs);
  // A link to the rest of a long text would die with this process, so a person gets all of it.
  const limits = options.json ? {} : { textLines: Infinity, textBytes: Infinity, contentBytes: Infinity };
  const runtime = await openSources(options.from === undefined ? [] : [options.from], options, { limits });
  reportProblems(runtime.catalogue.problems);

  try {
    const caller = terminalCaller(await runtime.users.local(), options.yes ?? false);
    const tool = runtime.findTool(name, caller);
    const { inputSchema } = tool.listing;
    const typed = [...texts].map(([key, values]) => [key, readValues(inputSchema, key, values)] as const);
    const running = runtime.callTool(tool, { ...given, ...Object.fromEntries(typed) }, caller);
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => running.cancel("it was interrupted"));
    const { result, error } = await running.result;
    if (error instanceof ConsentRequired) remark("There is no terminal to ask for consent on. --yes gives it.");

    if (result.isError) process.exitCode = 1;
    if (options.json) return printJson(result);
    for (const text of result.content.map(describe)) {
      if (result.isError) remark(text);
      else print(process.stdout.isTTY ? printable(text) : text);
    }
  } finally {
    await runtime.close();
  }
}

function parseObject(json: string): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(json.replace(/^\ufeff/, ""));
  } catch (error) {
    throw new UsageError(`--args is not valid JSON: ${messageOf(error)}. Write it as '{"key": "value"}'.`);
  }
  if (isRecord(value)) return value;
  throw new UsageError(`--args must be a JSON object, not ${preview(value)}.`);
}

function groupPairs(pairs: readonly string[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const pair of pairs) {
    const split = pair.indexOf("=");
    if (split < 1)
      throw new UsageError(`The argument ${preview(pair)} is not key=value. Quote a value that has spaces.`);
    const key = pair.slice(0, split);
    groups.set(key, [...(groups.get(key) ?? []), pair.slice(split + 1)]);
  }
  return groups;
}

function readValues(schema: JsonSchema, key: string, texts: readonly string[]): unknown {
  if (texts.length === 1) return fromText(schema, [key], texts[0]!);
  const types = schemasAt(schema, [key]).flatMap(typesOf);
  if (types.length > 0 && !types.includes("array")) throw new UsageError(`"${key}" is given twice, but is not a list.`);
  return texts.map((text, index) => fromText(schema, [key, index], text));
}

function describe(block: ContentBlock): string {
  const binary = (label: string, base64: string): string =>
    `[${label}, ${Buffer.byteLength(base64, "base64")} bytes; --json prints the data]`;
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return `[link to ${block.uri}]`;
    case "resource":
      return "text" in block.resource ? block.resource.text : binary(block.resource.uri, block.resource.blob);
    default:
      return binary(block.mimeType, block.data);
  }
}
