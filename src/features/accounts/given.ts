// Tokens that the program has already, such as a test's, or those that an app with its own login keeps for its users.
import type { User } from "../../core/access.ts";
import type { AccountOptions } from "../../core/context.ts";
import { ToolError } from "../../core/errors.ts";
import type { FieldRule } from "../../core/fields.ts";
import type { MaybePromise } from "../../core/infer.ts";
import { getOwn, isRecord, preview } from "../../core/json.ts";
import type { Extension } from "../../mcp/extension.ts";
import { hideFrom } from "./hidden-tokens.ts";

type GivenToken = string | ((user: User | undefined, options: AccountOptions) => MaybePromise<string | undefined>);

/** For each account's name, its token, or a function that returns a user's token. */
export type GivenAccounts = Readonly<Record<string, GivenToken>>;

export const givenAccounts: FieldRule = [
  "an object with a token, or a function that returns one, for each name",
  (value) =>
    isRecord(value) &&
    Object.values(value).every((one) => typeof one === "function" || (typeof one === "string" && one !== "")),
];

export function createGivenAccountsExtension(accounts: GivenAccounts): Extension {
  return {
    async account(run, name, options) {
      const given = getOwn(accounts, name) as GivenToken | undefined;
      if (given === undefined) throw new TypeError(`ctx.account(): the option "accounts" has no ${preview(name)}.`);
      const token = typeof given === "function" ? await given(run.request.principal.user, options) : given;
      if (!token) throw new ToolError(`The user has not connected their account "${name}".`);
      hideFrom(run, token);
      return token;
    },
  };
}
