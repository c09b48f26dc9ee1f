import type { GrantableTools } from "../../access/approvals.ts";
import { escapeInvisible } from "../../access/consent-form.ts";
import { userKey } from "../../access/principal.ts";
import { SetupError } from "../../core/errors.ts";
import { requestOfCall, type ApprovalRequest } from "../../features/tasks/operator.ts";
import { grantableTools } from "../../runtime/call/consent.ts";
import type { RequestRow } from "../../store/consents.ts";
import { requireYes } from "../ask/confirm.ts";
import { answerOnTerminal } from "../ask/task-question.ts";
import { openSources } from "../open/sources.ts";
import { findTask, withApps, withFound, withStore, type OpenStore, type StoreFlags } from "../open/store.ts";
import { toolWithApp } from "../print/task.ts";
import { formatExpiry, print, printJson, printNote, printTables, reportProblems, warn } from "../terminal.ts";

export async function list(flags: StoreFlags & { json?: boolean }): Promise<void> {
  const { results, where } = await withApps(flags, readConsents);
  const requests = results.flatMap(({ value, app }) => value.requests.map((row) => ({ ...row, app })));
  const grants = results.flatMap(({ value, app }) => value.grants.map((row) => ({ ...row, app })));
  if (requests.length + grants.length === 0) printNote(`No requests and no grants in ${where}.`);
  if (flags.json) return printJson({ requests, grants });
  printTables(
    [
      ["REQUEST", "STATE", "TOOL", "CALLER", "ARGUMENTS"],
      ...requests.map((row) => [row.id, row.state, toolWithApp(row.tool, row.app), row.caller, row.arguments]),
    ],
    [
      ["GRANTED", "CALLER", "EXPIRES"],
      ...grants.map((row) => [toolWithApp(row.tool, row.app), row.caller, row.expiresAt ?? "never"]),
    ],
  );
}

/** A grant as `consent list --json` prints it. */
interface ListedGrant {
  readonly tool: string;
  readonly caller: string;
  readonly expiresAt: string | null;
}

type ListedRequest = ListedGrant & Pick<ApprovalRequest, "id" | "state" | "question" | "arguments">;

async function readConsents({ operator }: OpenStore): Promise<{ requests: ListedRequest[]; grants: ListedGrant[] }> {
  const requests = (await operator.listRequests()).map((request) => ({
    id: request.task ?? request.id,
    state: request.state,
    tool: request.tool,
    caller: request.caller,
    question: request.question,
    arguments: request.arguments,
    expiresAt: formatExpiry(request.expiresAt),
  }));
  const grants = (await operator.listGrants()).map(({ tool, caller, expiresAt }) => ({
    tool,
    caller,
    expiresAt: formatExpiry(expiresAt),
  }));
  return { requests, grants };
}

export function approve(id: string, flags: StoreFlags & { yes?: boolean }): Promise<void> {
  return withRequest(id, flags, async (row, { operator }) => {
    const request = requestOfCall(row);
    const lines = [
      `Tool:      ${request.tool}`,
      `Caller:    ${request.caller}`,
      ...request.questions.map((question) => `Question:  ${question}`),
      `Arguments: ${request.arguments}`,
    ];
    await requireYes(escapeInvisible(lines.join("\n")), flags.yes);
    await operator.approve(row);
    print("Approved. The same call will now go through, once.");
  });
}

export function deny(id: string, flags: StoreFlags): Promise<void> {
  return withRequest(id, { ...flags, decline: true }, async (request, { operator }) => {
    await operator.deny(request);
    print(`Removed the request for ${request.tool}.`);
  });
}

export function grant(tool: string, flags: StoreFlags & { user?: string; ttl?: number }): Promise<void> {
  return withStore(flags, async ({ store, approvals, root }) => {
    // A store that is named without --from may belong to any server, so the current folder's project is not used.
    const project = flags.store === undefined || flags.from !== undefined ? root : undefined;
    await (project ? approvals.knowing(await toolsOf(project)) : approvals).grant(tool, flags);
    const grantee = flags.user === undefined ? "local callers" : `the user ${flags.user}`;
    print(`Granted ${tool} to ${grantee}, in ${store.location.label}.`);
    if (!project) printNote("The name was not checked. Add --from to check it against a project's tools.");
  });
}

export async function revoke(tool: string, flags: StoreFlags & { user?: string }): Promise<void> {
  const holder = flags.user === undefined ? undefined : userKey(flags.user);
  const { results, where } = await withApps(flags, ({ operator }) => operator.revoke(tool, holder));
  const removed = results.reduce((sum, { value }) => sum + value, 0);
  if (removed === 0)
    throw new SetupError(`There is no such grant or approval for ${tool} in ${where}. See: toolwright consent list`);
  print(`Revoked ${removed} for ${tool}.`);
}

async function toolsOf(project: string): Promise<GrantableTools> {
  const runtime = await openSources([project], { audit: false });
  await runtime.close();
  reportProblems(runtime.catalog.problems);
  return grantableTools(
    () => runtime.catalog,
    (_level, message) => warn(message),
  );
}

/** Runs `work` on a call's request. If `id` is instead the id of a waiting task, or its start, that task is answered. */
function withRequest(
  id: string,
  flags: StoreFlags & { yes?: boolean; decline?: boolean },
  work: (request: RequestRow, open: OpenStore) => Promise<void>,
): Promise<void> {
  return withFound(
    `request ${id}`,
    flags,
    async (open) => (await open.operator.findRequest(id)) ?? (await findTask(open, id)),
    async (found, open) => {
      if (!("questions" in found)) return work(found, open);
      const question = found.questions.find(({ kind }) => kind === "consent");
      if (!question) throw new SetupError(`That task is not waiting for consent. See: toolwright tasks show ${id}`);
      await answerOnTerminal(open.operator, found, question, flags);
    },
  );
}
