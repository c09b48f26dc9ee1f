import { guardRules, type GuardFields, type User } from "./access.ts";
import type { AppConfig } from "./app-config.ts";
import { brand, type Branded } from "./brand.ts";
import type { Content, Result, SdkResult } from "./content.ts";
import type { ToolContext } from "./context.ts";
import { commonRules, withJsonMeta, type ContextUserOf, type CommonFields, type Guarded } from "./definition.ts";
import { SetupError } from "./errors.ts";
import { checkFields, is } from "./fields.ts";
import type { Accepted, MaybePromise, NoArgs, Parsed, Schema, Sent, StandardSchema, Written } from "./infer.ts";
import { isRecord, type JsonSchema } from "./json.ts";
import { checkTaskOptions, type TaskOptions } from "./task.ts";
import { definedAt, toViewOptions, withUiMeta, type ViewOptions } from "./view.ts";

interface ToolFields<Args, Output> {
  /** The arguments' schema: a zod shape, or any Standard Schema that gives JSON Schema. */
  args?: Args;
  /** The arguments as plain JSON Schema, instead of `args`. */
  inputSchema?: Args;
  /**
   * What happens to undeclared arguments. With `true` or a schema they arrive in `ctx.extra`, and with `false` they are
   * refused. By default a `readOnly` tool ignores them and says so in its result, and any other tool refuses them.
   */
  additionalProperties?: boolean | StandardSchema | JsonSchema;
  /** The schema of what `execute` returns. The value is validated, and sent as structured content and as JSON text. */
  output?: Output;
  /** The output as plain JSON Schema, instead of `output`. */
  outputSchema?: Output;
  /** `false` refuses near misses, such as "5" for 5, instead of repairing them. The default is the app's. */
  repair?: boolean;
  /** Further words that tool search finds it by, such as synonyms. They are not listed. */
  keywords?: readonly string[];
  /** Says that the tool changes nothing. An undeclared argument is then ignored instead of refused. */
  readOnly?: boolean;
  /** Says that the tool may delete or overwrite. Its arguments then get only the repairs that lose nothing. */
  destructive?: boolean;
  /** Says that calling the tool again with the same arguments has no further effect. */
  idempotent?: boolean;
  /** Says that the tool reaches outside this server's own data, as a web search does. */
  openWorld?: boolean;
  /** What a chat shows for each call: a script or an HTML file, relative to this file, or that with settings. */
  view?: string | ViewOptions;
  /** Offers the tool to views, and not to the model. It is no access rule, so keep `allow` and `consent`. */
  viewOnly?: boolean;
}

/** The `ctx` that a task's `prepare` receives. */
export type BeforeTask<Services = unknown, AppUser = User | undefined> = Omit<
  ToolContext<Services, AppUser>,
  "render" | "step" | "sleep" | "taskId" | "prepared"
>;

/** What `execute` may return: the output itself, or a whole result that holds it. */
type Returnable<Output> = Accepted<Output> | Result<Accepted<Output>> | SdkResult<Accepted<Output>>;

/** The fields that `tool()` takes. */
export interface ToolDefinition<
  Args = NoArgs,
  Output = undefined,
  Services = unknown,
  AppUser = User,
  ContextUser = AppUser | undefined,
  Returned = Returnable<Output>,
  Prepared = undefined,
  ExecuteUser = ContextUser,
  MiddlewareUser = AppUser,
  TaskId = string | undefined,
>
  extends
    CommonFields<Services, NoInfer<Parsed<Args>>, AppUser, NoInfer<MiddlewareUser>>,
    GuardFields<NoInfer<Parsed<Args>>, Services, NoInfer<ContextUser>>,
    ToolFields<Args, Output> {
  /** Makes each call a durable task, whose steps and questions survive a crash. */
  task?: boolean | TaskOptions<NoInfer<Parsed<Args>>, BeforeTask<Services, NoInfer<ContextUser>>, Prepared>;
  /** Does the tool's work. It returns a string, content, a list of content, data, or a `result()`. */
  execute: (
    args: NoInfer<Parsed<Args>>,
    ctx: ToolContext<Services, NoInfer<ExecuteUser>, NoInfer<Prepared>, NoInfer<TaskId>>,
  ) => MaybePromise<Returned>;
}

/** A tool, ready to be served. Its type parameters are its arguments and its data as JSON, which a view is typed from. */
export interface Tool<_Args = unknown, _Data = unknown>
  extends Readonly<CommonFields & GuardFields & ToolFields<Schema, Schema>>, Branded<"tool"> {
  readonly view?: ViewOptions;
  readonly [definedAt]?: string;
  readonly execute: (args: Record<string, unknown>, ctx: ToolContext) => unknown;
  readonly task?: boolean | TaskOptions<Record<string, unknown>, BeforeTask>;
  /** The app that the tool belongs to, if it was made with `app.tool`. */
  readonly app?: AppConfig;
}

/** The structured content of a tool's result: its `output`, or else the data in what it returns. */
type DataOf<Output, Returned> = Output extends Schema
  ? Parsed<Output>
  : Returned extends Result<infer Data> | { readonly structuredContent: infer Data }
    ? Data
    : Returned extends Content | readonly Content[] | string | number | bigint | boolean | null | void
      ? undefined
      : Returned;

/** The type of `ctx.taskId` for a tool with a `task` field. `Task` is unknown while a `prepare` in it is being inferred. */
type TaskIdOf<Task> = unknown extends Task ? string : Task extends false | undefined ? string | undefined : string;

// `Returned` is inferred as a constant, since TypeScript would otherwise widen "on" to string before it knows `Output`.
// `TaskUser` is what a task knows of its user.
export type DefineTool<Services, AppUser = User, AnonymousUser = undefined, TaskUser = AppUser> = <
  Args extends Schema = NoArgs,
  Output extends Schema | undefined = undefined,
  const Returned extends Returnable<Output> = Returnable<Output>,
  RequiresAuth extends boolean = false,
  GivenFields extends keyof ToolDefinition = never,
  Prepared = undefined,
  const Task = unknown,
>(
  definition: ToolDefinition<
    Args,
    Output,
    Services,
    AppUser,
    ContextUserOf<AppUser, AnonymousUser, RequiresAuth, GivenFields>,
    Returned,
    Prepared,
    ContextUserOf<"task" extends GivenFields ? TaskUser : AppUser, AnonymousUser, RequiresAuth, GivenFields>,
    "task" extends GivenFields ? TaskUser : AppUser,
    "task" extends GivenFields ? TaskIdOf<Task> : string | undefined
  > & { task?: Task } & Guarded<RequiresAuth, GivenFields>,
) => Tool<Sent<Written<Args>>, Sent<DataOf<Output, Returned>>>;

const rules = {
  ...commonRules,
  ...guardRules,
  args: is.schema,
  inputSchema: is.schema,
  additionalProperties: is.booleanOrSchema,
  output: is.schema,
  outputSchema: is.schema,
  repair: is.boolean,
  keywords: is.strings,
  task: ["true, false or an object", (value: unknown) => typeof value === "boolean" || isRecord(value)] as const,
  readOnly: is.boolean,
  destructive: is.boolean,
  idempotent: is.boolean,
  openWorld: is.boolean,
  view: ["a file's path, or an object", (value: unknown) => is.name[1](value) || isRecord(value)] as const,
  viewOnly: is.boolean,
};

const exclusive = [
  ["args", "inputSchema"],
  ["output", "outputSchema"],
  ["readOnly", "destructive"],
] as const;

/**
 * Defines a tool. Export it from a file in `tools/`, or pass it to `createServer`.
 *
 * @example
 * ```ts
 * import { tool, z } from "toolwright";
 *
 * export default tool({
 *   description: "Add two numbers",
 *   args: { a: z.number(), b: z.number() },
 *   readOnly: true,
 *   execute: ({ a, b }) => a + b,
 * });
 * ```
 */
export const tool: DefineTool<unknown> = (definition) => {
  checkFields("tool()", definition, rules, ["execute"]);
  for (const [one, other] of exclusive) {
    if (definition[one] && definition[other]) throw new SetupError(`tool() takes "${one}" or "${other}", not both.`);
  }
  if (isRecord(definition.task)) checkTaskOptions(definition.task);
  const made = { ...withJsonMeta("tool()", definition), [brand]: "tool" } as Tool;
  const { view, viewOnly } = definition;
  if (view) Object.assign(made, { view: toViewOptions(view), [definedAt]: made[definedAt] ?? new Error().stack });
  if (viewOnly) Object.assign(made, { _meta: withUiMeta(made._meta, { visibility: ["app"] }) });
  return made;
};
