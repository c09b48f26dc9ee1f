import { markHandled } from "../../core/async.ts";
import type { Cancellation } from "../../core/cancellation.ts";
import type { ToolResult } from "../../core/content.ts";
import type { Context, InnerResult } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { isRecord, omitUndefined, toJsonData } from "../../core/json.ts";
import { mapNumerals, toNative, toNumeral } from "../../core/numerals.ts";
import type { CallRequest, ToolOutcome } from "./request.ts";
import type { Run } from "./run.ts";

/** How many `ctx.call`s may be nested. Without a bound, tools that call each other would never stop. */
const MAX_DEPTH = 8;

/** For each run, how often it has called each tool. */
const callCounts = new WeakMap<Run, Map<string, number>>();

/** What the maker of an inner call can control. */
export interface InnerCallOptions {
  /** Cancels the call. By default it is cancelled when the outer call is stopped. */
  readonly cancellation?: Cancellation;
  /** Is called for each input request that the call sends, with the promise of its answer. */
  readonly onInput?: (answer: Promise<unknown>) => void;
}

/** Calls a tool on behalf of a running call, through the whole path. Throws a `ToolError` only if it cannot be called. */
export async function innerOutcome(
  run: Run,
  name: string,
  args: Record<string, unknown>,
  options: InnerCallOptions = {},
): Promise<ToolOutcome> {
  run.throwIfEnded();
  const request = innerRequest(run, name, options);
  if (request.depth! > MAX_DEPTH) {
    throw new ToolError(`${name} was not called, because calls of ctx.call() may nest only ${MAX_DEPTH} deep.`);
  }
  return run.withoutTimeout(() => run.deps.callByName(name, args, request));
}

/** Makes an inner call, and returns its result. Throws a `ToolError` if the call fails. */
export async function callInner(run: Run, name: string, args: Record<string, unknown>): Promise<ToolResult> {
  const { result, error } = await innerOutcome(run, name, args);
  if (!result.isError) return result;
  // It is a new error, so that the outer call is not audited as if it had been rate-limited or malformed itself.
  const reason = error instanceof ToolError ? error.reason : undefined;
  throw new ToolError(textOf(result), { cause: error, reason });
}

/** Builds `ctx.call` on a function that makes the call. */
export function contextCall(
  call: (name: string, args: Record<string, unknown>) => Promise<ToolResult>,
): Context["call"] {
  const start: Context["call"] = async (name, args = {}) => {
    if (typeof name !== "string" || !isRecord(args)) {
      throw new TypeError("ctx.call() takes a tool's name and an object of arguments.");
    }
    // The tool gets its arguments as a client would have sent them.
    return toInnerResult(await call(name, toJsonData(args, "ctx.call() was given", toNumeral)));
  };
  // A cancellation rejects all the inner calls at once, and the tool may be awaiting only the first.
  return (name, args) => markHandled(start(name, args));
}

/** Adds `text` to a result. It is not enumerable, so a tool that returns the result returns only MCP's fields. */
function toInnerResult(result: ToolResult): InnerResult {
  const native = mapNumerals({ ...result }, toNative) as ToolResult;
  return Object.defineProperty(native, "text", { value: textOf(result) }) as InnerResult;
}

/** Returns the text of a result's content, with one block on each line. */
export function textOf({ content }: ToolResult): string {
  const blocks = content.filter((block) => block.type === "text");
  return blocks.map((block) => block.text).join("\n");
}

function innerRequest(run: Run, name: string, { cancellation, onInput }: InnerCallOptions): CallRequest {
  const outer = run.request;
  const prefix = keyPrefix(run, name);
  return {
    principal: outer.principal,
    client: outer.client,
    meta: outer.meta,
    taskId: outer.taskId,
    consent: outer.consent,
    outer,
    redact: run.redact,
    depth: (outer.depth ?? 0) + 1,
    cancellation: cancellation ?? run.innerCalls,
    // The percentage is left out, since it measures only a part of the outer call.
    progress: ({ message }) => {
      if (!run.hasEnded) outer.progress(omitUndefined({ message }));
    },
    log: (entry) => {
      if (!run.hasEnded) outer.log(entry);
    },
    ask(input, withdrawn) {
      // The request counts as the outer call's own too, so that it is withdrawn when either call ends.
      const controller = new AbortController();
      withdrawn.addEventListener("abort", () => controller.abort(withdrawn.reason));
      const key = prefix + input.key;
      // The outer tool's code has run, so no other process may start the call again to deliver this consent.
      const answer = run.ask(
        "isBeforeExecute" in input ? { ...input, key, isBeforeExecute: false } : { ...input, key },
        controller,
      );
      onInput?.(answer);
      return answer;
    },
    onConsent: (key, isYes) => outer.onConsent?.(prefix + key, isYes),
    redeem: (key) => outer.redeem?.(prefix + key),
    completeLink: (id) => outer.completeLink?.(id),
    expectInput: outer.expectInput?.bind(outer),
  };
}

/** Keeps the keys of the inner call's questions apart from all others: `tool.`, and for later calls `tool#2.`. */
function keyPrefix(run: Run, name: string): string {
  const counts = callCounts.get(run) ?? new Map<string, number>();
  const count = (counts.get(name) ?? 0) + 1;
  callCounts.set(run, counts.set(name, count));
  return count === 1 ? `${name}.` : `${name}#${count}.`;
}
