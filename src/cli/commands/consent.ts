import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { detailsOf } from "../../access/approvals.ts";
import { escapeInvisible } from "../../access/consent-form.ts";
import { inWords } from "../../access/identity.ts";
import { SetupError } from "../../core/errors.ts";
import type { RequestRow } from "../../store/consents.ts";
import { userStateFolder } from "../../store/location.ts";
import { confirm, hasTerminal } from "../confirm.ts";
import { NoStore, operate, type Operated, type StoreFlags } from "../operate.ts";
import { print, printJson, printTable, remark } from "../terminal.ts";
import { UsageError } from "../usage.ts";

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
    const shown = escapeInvisible(lines.join("\n"));
    if (flags.yes || !hasTerminal) remark(shown);
    if (!flags.yes && !hasTerminal)
      throw new UsageError("There is no terminal to ask on. Add --yes to approve this call.");
    if (!flags.yes && !(await confirm(shown))) throw new SetupError("Not approved.");
    if (request.state !== "approved" && !(await approvals.approve(request)))
      throw new SetupError("The request has expired. Have the call made again.");
    print("Approved. The same call will now go through, once.");
  });
}

export function deny(id: string, flags: StoreFlags): Promise<void> {
  return withRequest(id, flags, async (request, { approvals }) => {
    await approvals.deny(request);
    print(`Removed the request for ${request.tool}.`);
  });
}

export function list(flags: StoreFlags & { json?: boolean }): Promise<void> {
  return operate(flags, async ({ store }) => {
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

/** Unless a store is named, a request is also looked for in those of servers that have no project. */
async function withRequest(
  id: string,
  flags: StoreFlags,
  work: (request: RequestRow, operated: Operated) => Promise<void>,
): Promise<void> {
  const folder = userStateFolder();
  const others =
    flags.store === undefined && existsSync(folder)
      ? readdirSync(folder).map((name) => join(folder, name, "store.db"))
      : [];
  for (const store of [flags.store, ...others.filter((path) => existsSync(path))]) {
    const isFound = await operate({ ...flags, store }, async (operated) => {
      const [request] = operated.store.exists ? await operated.store.consents.requests(id) : [];
      if (request) await work(request, operated);
      return request !== undefined;
    }).catch((error: unknown) => {
      if (!(error instanceof NoStore)) throw error;
    });
    if (isFound) return;
  }
  throw new SetupError(
    `There is no request ${id}. It may have expired or been used; or run this in the server's project, or with --store.`,
  );
}

function when(time: number): string {
  return time > 8e15 ? "never" : new Date(time).toISOString();
}
