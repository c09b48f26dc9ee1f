import { detailsOf } from "../../access/approvals.ts";
import { argumentsIn, escapeInvisible } from "../../access/consent-form.ts";
import { inWords } from "../../access/identity.ts";
import { SetupError } from "../../core/errors.ts";
import type { RequestRow } from "../../store/consents.ts";
import { requireYes } from "../ask/confirm.ts";
import { answerOnTerminal } from "../ask/task-question.ts";
import { operate, operateOn, type Operated, type StoreFlags } from "../open/store.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";

export function approve(id: string, flags: StoreFlags & { yes?: boolean }): Promise<void> {
  return withRequest(id, flags, async (request, { approvals }) => {
    const { question, arguments: args, earlier } = detailsOf(request);
    const questions = [...earlier, { question }].flatMap((step) =>
      step.question === undefined ? [] : `Question:  ${step.question}`,
    );
    const lines = [
      `Tool:      ${request.tool}`,
      `Caller:    ${inWords(request.owner)}`,
      ...questions,
      `Arguments: ${args}`,
    ];
    await requireYes(escapeInvisible(lines.join("\n")), flags.yes);
    if (request.state !== "approved" && !(await approvals.approve(request)))
      throw new SetupError("The request has expired. Have the call made again.");
    print("Approved. The same call will now go through, once.");
  });
}

export function deny(id: string, flags: StoreFlags): Promise<void> {
  return withRequest(id, { ...flags, decline: true }, async (request, { approvals }) => {
    await approvals.deny(request);
    print(`Removed the request for ${request.tool}.`);
  });
}

export function list(flags: StoreFlags & { json?: boolean }): Promise<void> {
  return operate(flags, async ({ store, tasks }) => {
    const [requestRows, grantRows] = store.exists
      ? [await store.consents.requests(), await store.consents.grants()]
      : [[], []];
    const requests = requestRows.map((row) => {
      const { question, arguments: args } = detailsOf(row);
      return {
        id: row.id,
        state: row.state,
        tool: row.tool,
        caller: inWords(row.owner),
        question,
        arguments: args,
        expires: when(row.expires_at),
      };
    });
    for (const { id, tool, owner, questions } of await tasks.awaitingConsent()) {
      for (const open of questions) {
        if (open.kind !== "consent") continue;
        const { question, message, until } = open;
        requests.push({
          id,
          state: "pending",
          tool,
          caller: inWords(owner),
          question,
          arguments: argumentsIn(message),
          expires: when(until),
        });
      }
    }
    const grants = grantRows.map(({ tool, holder, expires_at }) => ({
      tool,
      caller: inWords(holder),
      expires: when(expires_at),
    }));
    if (flags.json) return printJson({ requests, grants });

    if (requests.length + grants.length === 0) remark(`No requests and no grants in ${store.location.label}.`);
    if (requests.length > 0) {
      printTable([
        ["REQUEST", "STATE", "TOOL", "CALLER", "ARGUMENTS"],
        ...requests.map((row) => [row.id, row.state, row.tool, row.caller, row.arguments]),
      ]);
    }
    if (requests.length > 0 && grants.length > 0) print("");
    if (grants.length > 0)
      printTable([["GRANTED", "CALLER", "EXPIRES"], ...grants.map((row) => [row.tool, row.caller, row.expires])]);
  });
}

export function grant(tool: string, flags: StoreFlags & { user?: string; ttl?: number }): Promise<void> {
  return operate(flags, async ({ store, approvals }) => {
    await approvals.grant(tool, flags);
    print(
      `Granted ${tool} to ${flags.user === undefined ? "local callers" : `the user ${flags.user}`}, in ${store.location.label}.`,
    );
  });
}

export function revoke(tool: string, flags: StoreFlags & { user?: string }): Promise<void> {
  return operate(flags, async ({ store, approvals }) => {
    const count = store.exists ? await approvals.revoke(tool, flags) : 0;
    if (count === 0)
      throw new SetupError(
        `${store.location.label} has no such grant or approval for ${tool}. See: toolwright consent list`,
      );
    print(`Revoked ${count} for ${tool}.`);
  });
}

/** `id` may also be that of a task which waits for consent. */
async function withRequest(
  id: string,
  flags: StoreFlags & { yes?: boolean; decline?: boolean },
  work: (request: RequestRow, operated: Operated) => Promise<void>,
): Promise<void> {
  const isFound = await operateOn(
    flags,
    async ({ store, tasks }) => (await store.consents.requests(id))[0] ?? (await tasks.get(id)),
    async (found, operated) => {
      if (!("questions" in found)) return work(found, operated);
      const question = found.questions.find(({ kind }) => kind === "consent");
      if (!question) throw new SetupError(`That task is not waiting for consent. See: toolwright tasks show ${id}`);
      await answerOnTerminal(operated, found, question, flags);
    },
  );
  if (isFound) return;
  throw new SetupError(
    `There is no request ${id}. It may have expired or been used; or run this in the server's project, or with --store.`,
  );
}

function when(time: number): string {
  return time > 8e15 ? "never" : new Date(time).toISOString();
}
