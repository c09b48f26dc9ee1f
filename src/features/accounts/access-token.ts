// `ctx.account(name)`.
import type { AccountOptions } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import { preview } from "../../core/json.ts";
import { didYouMean } from "../../core/spelling.ts";
import { awaitInBrowser } from "../../runtime/call/links.ts";
import type { Run } from "../../runtime/call/run.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { Connections } from "./connections.ts";
import { hideFrom } from "./hidden-tokens.ts";

export async function getAccessToken(
  runtime: Runtime,
  run: Run,
  name: string,
  { rejected }: AccountOptions,
): Promise<string> {
  const { user } = run.request.principal;
  if (!user) throw new ToolError(`${run.entry.subject} needs the user's own account, but nobody is signed in.`);
  const connections = new Connections(runtime);
  const account = connections.accountOf(user, name);
  if (!account) {
    const hint = didYouMean(String(name), Object.keys(runtime.catalog.app.config.accounts ?? {}));
    throw new TypeError(`ctx.account(): the app's "accounts" has no ${preview(name)}.${hint}`);
  }
  const token = await awaitInBrowser(run, {
    key: `account.${name}`,
    id: account.id,
    message: `Connect your ${account.provider.title} account.`,
    check: () => connections.accessToken(account, rejected),
    link: () => connections.linkFor(account),
  });
  hideFrom(run, token);
  return token;
}
