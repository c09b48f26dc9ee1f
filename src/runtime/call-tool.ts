import { ConsentRequired, GATE } from "../access/consent.ts";
import { checkRate, RateLimited, refundRate } from "../access/rate-limit.ts";
import { isContent, toBlocks, type ContentBlock } from "../core/content.ts";
import type { ScopedConsent, ToolContext } from "../core/context.ts";
import { preview } from "../core/json.ts";
import type { ToolResult } from "../core/result.ts";
import type { Change as Repair } from "../schema/repair/index.ts";
import type { Caller, Running } from "./caller.ts";
import { consentFor, type RequireConsent } from "./consent.ts";
import { execute, handled, reportProgress } from "./context.ts";
import { BadArguments, disclose } from "./failure.ts";
import type { Host } from "./host.ts";
import { Run } from "./run.ts";
import { contentSize } from "./size.ts";
import { toResult } from "./tool-result.ts";
import type { ListedTool } from "./view.ts";

export interface ToolOutcome {
  readonly result: ToolResult;
  /** What was thrown, if the call failed. It is for the process's own use, never for the wire. */
  readonly error?: unknown;
  /** What was changed to make the arguments fit. */
  readonly repairs: readonly Repair[];
}

const PROGRESS_TEXT = 500;

/**
 * The one path of a tool call, whoever makes it:
 * rate limit → map back, validate and repair → consent → middleware → execute → check the output → cap the size. It never rejects.
 */
export function callTool(
  host: Host,
  { entry, listing, restore }: ListedTool,
  given: Record<string, unknown>,
  caller: Caller,
): Running<ToolOutcome> {
  const run = new Run(host, caller, entry);
  const rendered: ContentBlock[] = [];
  const notes: ContentBlock[] = [];
  let repairs: readonly Repair[] = [];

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
    const { rules } = entry;
    if (rules.rateLimits.length > 0) await checkRate(host.store, entry.name, rules, caller);

    const sent = restore(given) as Record<string, unknown>;
    const parsed = await entry.arguments.parse(sent);
    if (parsed.problem !== undefined) throw new BadArguments(listing.name, parsed.problem);
    if (parsed.dropped.length > 0) notes.push(droppedNote(parsed.dropped));
    if (parsed.repairs) logRepairs(run, (repairs = parsed.repairs));

    let requireConsent: RequireConsent | undefined;
    const askConsent: RequireConsent = (key, question, scope) =>
      (requireConsent ??= consentFor(run, entry, sent, { ...parsed.args, ...parsed.extra }))(key, question, scope);
    const consent: ScopedConsent = (key, message, scope) => {
      if (typeof key !== "string" || typeof message !== "string")
        throw new TypeError("ctx.consent() takes a key and a message.");
      return handled(askConsent(key, message, scope));
    };
    if (rules.consent) {
      await askConsent(GATE).catch(async (error: unknown) => {
        if (error instanceof ConsentRequired) await refundRate(host.store, entry.name, rules, caller);
        throw error;
      });
    }

    const returned = await execute(run, parsed.args, { extra: parsed.extra, render, consent }, entry.definition);
    run.checkpoint();

    const result = await toResult(run, entry, rendered, returned);
    if (notes.length > 0) result.content = [...result.content, ...notes];
    return { result, repairs };
  };

  return run.start(work, (error) => {
    const message = toBlocks(disclose(error, entry.subject, caller, host.log))!;
    // Capped apart, so that long output cannot push out the reason for the failure.
    const sofar = host.overflow.cap(rendered, run.owner);
    const fits = contentSize(sofar) <= host.limits.contentBytes;
    const content = [
      ...sofar.filter(({ type }) => fits || type === "text"),
      ...host.overflow.cap(message, run.owner),
      ...notes,
    ];
    const meta = error instanceof RateLimited && { _meta: { "toolwright/retryAfterMs": error.retryAfterMs } };
    return { result: { content, isError: true, ...meta }, error, repairs };
  });
}

/** Without the values, which may be secrets. */
function logRepairs({ host, entry }: Run, repairs: readonly Repair[]): void {
  const listed = repairs.slice(0, 20).map(({ path, kind }) => `${path.slice(0, 200)} (${kind})`);
  host.log("info", `${entry.name}: repaired ${listed.join(", ")}${repairs.length > listed.length ? " and more" : ""}`);
}

function droppedNote(names: readonly string[]): ContentBlock {
  const quoted = names.slice(0, 20).map((name) => preview(name));
  if (names.length > quoted.length) quoted.push(`and ${names.length - quoted.length} more`);
  return { type: "text", text: `Note: ignored ${quoted.join(", ")}. This tool has no such argument.` };
}
