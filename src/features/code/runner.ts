import { MAX_DELAY_MS } from "../../core/async.ts";
import { wholeResult, type ContentBlock, type ToolResult, type WholeResult } from "../../core/content.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { stringifyExact } from "../../core/numerals.ts";
import { shorten } from "../../core/text.ts";
import type { Run } from "../../runtime/call/run.ts";
import { maskError } from "../../runtime/errors.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { Call, CallQueue, type CallHost } from "../../sandbox/call.ts";
import { callLimits, MiB, resolveSandboxLimits, type ActionLimits } from "../../sandbox/limits.ts";
import { Pool } from "../../sandbox/pool.ts";
import { ScriptError } from "../../sandbox/protocol.ts";
import { isToolResult, parseToolResult } from "../../schema/result.ts";
import { parseJson } from "../../schema/values.ts";
import { ScriptCalls } from "./calls.ts";
import { lineIn, toScript, type ScriptOutcome } from "./guest.ts";

/** Runs the scripts of `run_code`. They have a pool of their own, so a waiting script never holds an action's place. */
export class ScriptRunner {
  readonly #runtime: Runtime;
  readonly #limits: ActionLimits;
  readonly #pool: Pool;
  readonly #queue: CallQueue<Call>;

  constructor(runtime: Runtime) {
    const { codeCpu, codeMemory, codeScripts } = runtime.limits;
    this.#runtime = runtime;
    this.#limits = resolveSandboxLimits({
      cpuLimit: Math.min(codeCpu, MAX_DELAY_MS),
      memoryLimit: Math.min(codeMemory, 1024 * MiB),
      // `ScriptCalls` keeps the time, since it knows when a person is being asked.
      timeout: MAX_DELAY_MS,
      maxConcurrent: codeScripts,
      maxQueued: 0,
    });
    const manifest = { name: "run_code", version: "" };
    this.#pool = new Pool({ manifest, limits: this.#limits, secrets: [], declaredSecrets: [] });
    this.#queue = new CallQueue(this.#limits);
  }

  async run(code: string, run: Run): Promise<WholeResult> {
    const { principal } = run.request;
    const share = run.deps.shareOf(principal);
    run.throwIfStopped();
    try {
      this.#queue.checkCapacity(share);
    } catch (cause) {
      throw new ToolError("Too many scripts are in progress, so this one was not run. Try again later.", {
        cause,
        reason: "busy",
      });
    }

    const logs: string[] = [];
    const calls = new ScriptCalls(run, (reason) => call.fail(new ToolError(reason)));
    const host: CallHost = {
      async fetch({ id, request }) {
        const { ok, text } = await calls.call(request);
        return { id, head: { ok, status: 0, statusText: "" }, text, origin: undefined };
      },
      report(activity) {
        if (activity.kind === "event" && activity.event.event === "action-log")
          logs.push(activity.event.details.message);
      },
    };
    const names = this.#runtime.visibleTo(principal).modelTools.map(({ name }) => name);
    const input = JSON.stringify(names.filter((name) => name !== run.entry.name));
    const call = new Call({ kind: "start", script: toScript(code), input }, this.#pool, this.#limits, host);
    run.signal.addEventListener("abort", () => call.fail(new ToolError(messageOf(run.signal.reason))));

    let outcome: ScriptOutcome;
    let success: ToolResult | undefined;
    try {
      this.#queue.add(call, share);
      outcome = getOwn(JSON.parse(await call.result), "structuredContent") ?? {};
      if (outcome.error === undefined) success = toResult(outcome.json, run);
    } catch (error) {
      outcome = toOutcome(error, run);
    } finally {
      this.#queue.remove(call, share);
    }
    // The calls are described first, since cancelling them changes how they look.
    const report = outcome.error !== undefined || calls.hasPending ? [calls.describe()] : [];
    calls.end();
    const notes = [...report, ...(logs.length > 0 ? [`The script's log:\n${logs.join("\n")}`] : [])].map(toBlock);
    const result = success ?? toFailure(outcome, code);
    return wholeResult({ ...result, content: [...result.content, ...calls.filesMissingFrom(result), ...notes] });
  }

  async close(): Promise<void> {
    for (const call of this.#queue.calls) call.fail(new ToolError("The server is shutting down."));
    await this.#pool.close();
  }
}

/** Describes a script that did not come to its own end. The sandbox's messages speak of an action, and name its file. */
function toOutcome(error: unknown, { entry, request, deps }: Run): ScriptOutcome {
  if (!(error instanceof ScriptError)) return { error: maskError(error, entry.subject, request.principal, deps.log) };
  const message = error.message.replace(/^The action/, "The script").replace(/ \(script:\d+\)$/, "");
  const hint = message.startsWith("SyntaxError") ? ". The code must be a function's body in plain JavaScript" : "";
  return { error: message + hint, stack: error.message };
}

function toFailure({ error, stack }: ScriptOutcome, code: string): ToolResult {
  const message = shorten(String(error), callLimits.messageText) + lineIn(String(stack), code);
  return { content: [toBlock(message)], isError: true };
}

/** Turns what a script returned into a result. Data that is too long or too deep is only text, which the runtime cuts. */
function toResult(json: string | undefined, { deps }: Run): ToolResult {
  if (typeof json !== "string") return { content: [toBlock("The script returned nothing.")] };
  const value = parseJson(json);
  if (value === undefined) return { content: [toBlock(json)] };
  if (typeof value === "string") return { content: [toBlock(value)] };
  // A script passes a tool's picture or file on by returning that tool's result.
  if (isRecord(value) && Object.keys(value).length === 1 && isToolResult(value) && hasMedia(value))
    return parseToolResult(value, "The script's result");
  const text = stringifyExact(value);
  const isData = typeof value === "object" && value !== null && text.length <= deps.limits.textBytes;
  return { content: [toBlock(text)], ...(isData && { structuredContent: value }) };
}

function hasMedia({ content }: Record<string, unknown>): boolean {
  return Array.isArray(content) && content.some((block) => getOwn(block, "type") !== "text");
}

function toBlock(text: string): ContentBlock {
  return { type: "text", text };
}
