import { isContent, toBlocks, type ContentBlock } from "../core/content.ts";
import type { ToolContext } from "../core/context.ts";
import { ToolError } from "../core/errors.ts";
import { preview } from "../core/json.ts";
import { explain } from "../schema/explain.ts";
import type { Caller, Running } from "./caller.ts";
import { execute, reportProgress } from "./context.ts";
import type { ToolEntry } from "./entries.ts";
import { disclose } from "./failure.ts";
import type { Host } from "./host.ts";
import { Run } from "./run.ts";
import { checkContentSize, checkDataSize, contentSize } from "./size.ts";

/** MCP's result of a tool call. */
export interface ToolResult {
  content: ContentBlock[];
  structuredContent?: unknown;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

export interface ToolOutcome {
  readonly result: ToolResult;
  /** What was thrown, if the call failed. It is for the process's own use, never for the wire. */
  readonly error?: unknown;
}

const PROGRESS_TEXT = 500;
const opaque = [Map, Set, Error];

/**
 * The one path of a tool call, whoever makes it:
 * validate → middleware → execute → check the output → cap the size. It never rejects.
 */
export function callTool(
  host: Host,
  entry: ToolEntry,
  given: Record<string, unknown>,
  caller: Caller,
): Running<ToolOutcome> {
  const run = new Run(host, caller, entry);
  const rendered: ContentBlock[] = [];
  const notes: ContentBlock[] = [];

  const render: ToolContext["render"] = (content) => {
    const blocks = (Array.isArray(content) ? content : [content]).flatMap((item: unknown) => {
      if (typeof item === "string" || isContent(item)) return toBlocks(item)!;
      throw new TypeError(`ctx.render() takes strings and content, such as text() or image(), not ${preview(item)}.`);
    });
    if (run.ended) return;
    run.noteProgress();
    for (const block of blocks) {
      rendered.push(block);
      if (block.type === "text") reportProgress(run, { message: block.text.slice(0, PROGRESS_TEXT).toWellFormed() });
    }
  };

  const work = async (): Promise<ToolOutcome> => {
    const parsed = await entry.arguments.parse(given);
    if (parsed.problem !== undefined) throw new ToolError(`Invalid arguments for ${entry.name}:\n${parsed.problem}`);
    if (parsed.dropped.length > 0) notes.push(droppedNote(parsed.dropped));

    const returned = await execute(run, parsed.args, { extra: parsed.extra, render }, entry.definition);
    run.checkpoint();

    const blocks = entry.output ? undefined : asContent(returned);
    const content = host.overflow.cap(blocks ? [...rendered, ...blocks] : rendered, caller.id);
    checkContentSize(run, content);
    if (blocks) return { result: { content: notes.length > 0 ? [...content, ...notes] : content } };

    const data = entry.output ? await checkOutput(entry, returned) : returned;
    const json = JSON.stringify(data ?? null);
    checkDataSize(run, json);
    return {
      result: { content: [...content, { type: "text", text: json }, ...notes], structuredContent: data ?? null },
    };
  };

  return run.start(work, (error) => {
    const message = toBlocks(disclose(error, entry.subject, caller, host.log))!;
    // Capped apart, so that long output cannot push out the reason for the failure.
    const sofar = host.overflow.cap(rendered, caller.id);
    const fits = contentSize(sofar) <= host.limits.contentBytes;
    const content = [
      ...sofar.filter(({ type }) => fits || type === "text"),
      ...host.overflow.cap(message, caller.id),
      ...notes,
    ];
    return { result: { content, isError: true }, error };
  });
}

/** Undefined if the value is data. */
function asContent(value: unknown): ContentBlock[] | undefined {
  if (value === undefined || value === null) return [];
  if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") return toBlocks(`${value}`);
  // JSON would turn each of these into `{}` or nothing, and the model would never know.
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) {
    throw new TypeError("The tool returned bytes. Wrap them in image(), audio() or embed().");
  }
  if (typeof value === "function" || typeof value === "symbol" || opaque.some((type) => value instanceof type)) {
    throw new TypeError(`The tool returned a value of type ${value.constructor.name}, which JSON cannot carry.`);
  }
  return toBlocks(value);
}

async function checkOutput({ output, subject }: ToolEntry, value: unknown): Promise<unknown> {
  const checked = await output!.check(value);
  if (!checked.issues) return checked.value;
  const problem = explain(output!.json, value, checked.issues);
  throw new TypeError(`${subject} returned a value that does not match its output schema:\n${problem}`);
}

function droppedNote(names: readonly string[]): ContentBlock {
  const quoted = names.slice(0, 20).map((name) => preview(name));
  if (names.length > quoted.length) quoted.push(`and ${names.length - quoted.length} more`);
  return { type: "text", text: `Note: ignored ${quoted.join(", ")}. This tool has no such argument.` };
}
