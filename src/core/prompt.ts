import type { User } from "./access.ts";
import type { AppConfig } from "./app-config.ts";
import { brand, type Branded } from "./brand.ts";
import type { Content, PromptResult } from "./content.ts";
import type { Context } from "./context.ts";
import {
  commonRules,
  withJsonMeta,
  type ContextUserOf,
  type CommonFields,
  type Completer,
  type Guarded,
} from "./definition.ts";
import { checkFields, is } from "./fields.ts";
import type { MaybePromise, NoArgs, Parsed, Schema } from "./infer.ts";

/** One message of a prompt. A bare string or piece of content has the role `user`. */
export type PromptMessage = string | Content | { role: "user" | "assistant"; content: string | Content };

/** The fields that `prompt()` takes. */
export interface PromptDefinition<
  Args = NoArgs,
  Services = unknown,
  AppUser = User,
  ContextUser = AppUser | undefined,
> extends CommonFields<Services, NoInfer<Parsed<Args>>, AppUser> {
  /** The arguments' schema. Clients send each argument as text, from which a number, a boolean or a list is parsed. */
  args?: Args;
  /** Completions for the arguments. An enum is completed automatically. */
  complete?: NoInfer<{ readonly [Name in keyof Parsed<Args>]?: Completer<Services, ContextUser> }>;
  /** Returns the prompt's messages, or a whole result as in the official SDK. */
  execute: (
    args: NoInfer<Parsed<Args>>,
    ctx: Context<Services, NoInfer<ContextUser>>,
  ) => MaybePromise<PromptMessage | readonly PromptMessage[] | PromptResult>;
}

/** A prompt, ready to be served. */
export interface Prompt extends Readonly<CommonFields>, Branded<"prompt"> {
  readonly args?: Schema;
  readonly complete?: Readonly<Record<string, Completer>>;
  readonly execute: (args: Record<string, unknown>, ctx: Context) => unknown;
  /** The app that the prompt belongs to, if it was made with `app.prompt`. */
  readonly app?: AppConfig;
}

export type DefinePrompt<Services, AppUser = User, AnonymousUser = undefined> = <
  Args extends Schema = NoArgs,
  RequiresAuth extends boolean = false,
  GivenFields extends keyof PromptDefinition = never,
>(
  definition: PromptDefinition<
    Args,
    Services,
    AppUser,
    ContextUserOf<AppUser, AnonymousUser, RequiresAuth, GivenFields>
  > &
    Guarded<RequiresAuth, GivenFields>,
) => Prompt;

const rules = { ...commonRules, args: is.schema, complete: is.completers };

/**
 * Defines a prompt. Export it from a file in `prompts/`, or pass it to `createServer`.
 *
 * @example
 * ```ts
 * export default prompt({
 *   description: "Review a branch",
 *   args: { branch: z.string() },
 *   execute: ({ branch }) => `Review the changes on ${branch}.`,
 * });
 * ```
 */
export const prompt: DefinePrompt<unknown> = (definition) => {
  checkFields("prompt()", definition, rules, ["execute"]);
  return { ...withJsonMeta("prompt()", definition), [brand]: "prompt" } as unknown as Prompt;
};
