// The path of every tool call, whoever makes it. The caller has been authenticated, and `Runtime.findTool` has found
// the tool among those that the caller is allowed. The remaining steps are in `runSteps`, in their order.
import { TOOL_CONSENT_KEY, type RequireConsent } from "../../access/consent.ts";
import { RateLimited } from "../../access/rate-limit.ts";
import { checkScopes } from "../../access/scopes.ts";
import type { ContentBlock, ToolResult } from "../../core/content.ts";
import { droppedNotes } from "../../schema/arguments.ts";
import type { Repair } from "../../schema/repair/walk.ts";
import type { ToolEntry } from "../catalog/entries.ts";
import type { ListedTool } from "../catalog/visible-catalog.ts";
import type { RuntimeDeps } from "../deps.ts";
import { BadArguments, maskError } from "../errors.ts";
import { Handover, type RuntimeHooks } from "../extension.ts";
import { beginAudit, classifyFailure } from "./audit.ts";
import { authorsQuestion } from "./consent-message.ts";
import { checkCallRate, toolConsent } from "./consent.ts";
import { execute, toolMembers, type ContextBackend } from "./context.ts";
import type { CallRequest, ToolOutcome } from "./request.ts";
import { Run } from "./run.ts";
import { failedResult, toResult } from "./tool-result.ts";

const LOGGED_REPAIRS = 20;

/** What a call has gathered so far. A failed result reports it too. */
interface Collected {
  /** What the tool has passed to `ctx.render`. */
  readonly rendered: ContentBlock[];
  /** The blocks that say which arguments were ignored. */
  notes: readonly ContentBlock[];
  repairs: readonly Repair[];
  returned?: unknown;
}

/** Calls a tool, and audits the call. A refusal or a failure resolves to a result with `isError`. */
export async function callTool(
  deps: RuntimeDeps,
  extensions: readonly RuntimeHooks[],
  tool: ListedTool,
  args: Record<string, unknown>,
  request: CallRequest,
): Promise<ToolOutcome> {
  const run = new Run(deps, request, tool.entry);
  const record = deps.audit && beginAudit(deps.audit, { kind: "tool", name: tool.entry.name }, request);
  const collected: Collected = { rendered: [], notes: [], repairs: [] };

  let result: ToolResult | Handover;
  try {
    result = await run.perform(() => runSteps(run, extensions, tool, args, collected));
  } catch (error) {
    record?.(classifyFailure(error));
    const message = maskError(error, tool.entry.subject, request.principal, deps.log);
    const failed = failedResult(run, collected.rendered, message, collected.notes);
    if (error instanceof RateLimited) failed._meta = { "toolwright/retryAfterMs": error.retryAfterMs };
    return { result: failed, error, repairs: collected.repairs };
  }

  if (result instanceof Handover) {
    record?.({ event: "call", ...result.audit });
    return { repairs: collected.repairs, ...(await result.finish()) };
  }
  record?.({ event: "call", outcome: result.isError ? "failed" : "ok" });
  return { result, returned: collected.returned, repairs: collected.repairs };
}

async function runSteps(
  run: Run<ToolEntry>,
  extensions: readonly RuntimeHooks[],
  { listing, restore }: ListedTool,
  args: Record<string, unknown>,
  collected: Collected,
): Promise<ToolResult | Handover> {
  const { entry, request } = run;
  // The caller has used the listed schema, which may have been lowered for its model.
  const restored = restore ? (restore(args) as Record<string, unknown>) : args;
  const sent = entry.arguments.withoutClientArguments(restored);
  run.sent = sent;

  // 1. Check the caller's scopes, and count the call against its rate limits.
  if (entry.rules.scopes.length > 0) checkScopes(listing.name, entry.rules.scopes, request.principal);
  if (entry.rules.rateLimits.length > 0 && !request.isCounted) await checkCallRate(run, sent);

  // 2. Validate the arguments, and repair near misses.
  // A rounded id would name another record of the API. A script or a tool sends a BigInt, which is exact.
  const rounded = entry.callsApi && !request.depth ? entry.arguments.explainRounded(sent) : undefined;
  if (rounded !== undefined) throw new BadArguments(listing.name, rounded);
  const parsed = await entry.arguments.parse(sent);
  if (parsed.problem !== undefined) throw new BadArguments(listing.name, parsed.problem);
  collected.notes = droppedNotes(parsed, "tool").map((text) => ({ type: "text", text }));
  collected.repairs = parsed.repairs ?? [];
  if (parsed.repairs) logRepairs(run, parsed.repairs);
  request.onAccepted?.({ ...parsed.args, ...parsed.extra }, parsed.repaired ?? sent);

  // 3. Get a person's consent, if the tool needs that. `ctx.consent` goes on with the same function.
  let consent: RequireConsent | undefined;
  const requireConsent: RequireConsent = (prompt) => {
    consent ??= toolConsent(run, sent, { ...parsed.args, ...parsed.extra });
    return consent(prompt);
  };
  if (entry.rules.consent) {
    const message = await authorsQuestion(run.deps, entry, parsed.args, request.principal.user);
    await requireConsent({ key: TOOL_CONSENT_KEY, message });
  }

  // 4. Let an extension take the call over.
  const backend: ContextBackend = {
    extra: parsed.extra,
    outputBuffer: () => collected.rendered,
    consent: requireConsent,
  };
  for (const extension of extensions) {
    const handover = extension.takeOver?.({ run, listing, sent, parsed, notes: collected.notes, backend });
    if (handover) return handover;
  }

  // 5. Run the middleware, and `execute` inside it.
  const returned = await execute(run, parsed.args, toolMembers(run, backend), entry.definition);
  run.throwIfStopped();
  if (returned instanceof Handover) return returned;
  collected.returned = returned;

  // 6. Check the output against its schema, and cap the result's size.
  const result = await toResult(run, collected.rendered, returned);
  if (collected.notes.length > 0) result.content = [...result.content, ...collected.notes];
  return result;
}

/** Logs which arguments were repaired. Their values are left out, since they may be secrets. */
function logRepairs({ deps, entry }: Run, repairs: readonly Repair[]): void {
  const listed = repairs.slice(0, LOGGED_REPAIRS).map(({ path, kind }) => `${path.slice(0, 200)} (${kind})`);
  deps.log("info", `${entry.name}: repaired ${listed.join(", ")}${repairs.length > listed.length ? " and more" : ""}`);
}
