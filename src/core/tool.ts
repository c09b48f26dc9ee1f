import { guardRules, type GuardFields, type User } from "./access.ts";
import type { AppConfig } from "./app-config.ts";
import { brand, type Branded } from "./brand.ts";
import type { Result, SdkResult } from "./content.ts";
import type { ToolContext } from "./context.ts";
import { commonRules, withJsonMeta, type CallerOf, type CommonFields, type Guarded } from "./definition.ts";
import { SetupError } from "./errors.ts";
import { checkFields, is } from "./fields.ts";
import type { Accepted, MaybePromise, NoArgs, Parsed, Schema, StandardSchema } from "./infer.ts";
import { isRecord, type JsonSchema } from "./json.ts";
import { checkTaskOptions, type TaskOptions } from "./task.ts";

interface ToolFields<Args, Output> extends GuardFields {
  /** The arguments: a zod shape, or any Standard Schema that gives JSON Schema. */
  args?: Args;
  /** The arguments as plain JSON Schema, instead of `args`. */
  inputSchema?: Args;
  /**
   * `true` or a schema: undeclared arguments arrive in `ctx.extra`. `false`: they are refused. Unset: they are refused,
   * unless the tool is `readOnly`, which ignores them and says so.
   */
  additionalProperties?: boolean | StandardSchema | JsonSchema;
  /** What `execute` returns. The value is checked, and sent as structured content beside its JSON text. */
  output?: Output;
  /** The output as plain JSON Schema, instead of `output`. */
  outputSchema?: Output;
  /** `false` refuses near misses, such as "5" for 5, instead of repairing them. The default is the app's. */
  repair?: boolean;
  /** It changes nothing, so an undeclared argument is ignored instead of refused. */
  readOnly?: boolean;
  /** It may delete or overwrite, so its arguments get only the repairs that lose nothing. */
  destructive?: boolean;
  /** Calling it again with the same arguments has no further effect. */
  idempotent?: boolean;
  /** It reaches outside this server's own data, as a web search does. */
  openWorld?: boolean;
}

/** What a task's `prepare` is given. */
export type BeforeTask<Services = unknown, Who = User | undefined> = Omit<
  ToolContext<Services, Who>,
  "render" | "step" | "sleep" | "taskId" | "prepared"
>;

/** What `execute` may return: the output itself, or a whole result that holds it. */
type Returnable<Output> = Accepted<Output> | Result<Accepted<Output>> | SdkResult<Accepted<Output>>;

/** What `tool()` takes. */
export interface ToolDefinition<
  Args = NoArgs,
  Output = undefined,
  Services = unknown,
  Who = User,
  Caller = Who | undefined,
  Returned = Returnable<Output>,
  Prepared = undefined,
  Runner = Caller,
>
  extends CommonFields<Services, NoInfer<Parsed<Args>>, Who>, ToolFields<Args, Output> {
  /** Makes each call a durable task, whose steps and questions survive a crash. */
  task?: boolean | TaskOptions<NoInfer<Parsed<Args>>, BeforeTask<Services, NoInfer<Caller>>, Prepared>;
  /** Returns a string, content or a list of content, data, or a whole `result()`. */
  execute: (
    args: NoInfer<Parsed<Args>>,
    ctx: ToolContext<Services, NoInfer<Runner>, NoInfer<Prepared>>,
  ) => MaybePromise<Returned>;
}

/** A tool, ready to be served. */
export interface Tool extends Readonly<CommonFields & ToolFields<Schema, Schema>>, Branded<"tool"> {
  readonly execute: (args: Record<string, unknown>, ctx: ToolContext) => unknown;
  readonly task?: boolean | TaskOptions<Record<string, unknown>, BeforeTask>;
  /** The app whose `tool` made it. */
  readonly app?: AppConfig;
}

// `Returned` is inferred as a constant, since TypeScript would otherwise widen "on" to string before it knows `Output`.
// `Reloaded` is what a task knows of its user.
export type DefineTool<Services, Who = User, Anonymous = undefined, Reloaded = Who> = <
  Args extends Schema = NoArgs,
  Output extends Schema | undefined = undefined,
  const Returned extends Returnable<Output> = Returnable<Output>,
  Auth extends boolean = false,
  Given extends keyof ToolDefinition = never,
  Prepared = undefined,
>(
  definition: ToolDefinition<
    Args,
    Output,
    Services,
    Who,
    CallerOf<Who, Anonymous, Auth, Given>,
    Returned,
    Prepared,
    CallerOf<"task" extends Given ? Reloaded : Who, Anonymous, Auth, Given>
  > &
    Guarded<Auth, Given>,
) => Tool;

const rules = {
  ...commonRules,
  ...guardRules,
  args: is.schema,
  inputSchema: is.schema,
  additionalProperties: is.booleanOrSchema,
  output: is.schema,
  outputSchema: is.schema,
  repair: is.boolean,
  task: ["true, false or an object", (value: unknown) => typeof value === "boolean" || isRecord(value)] as const,
  readOnly: is.boolean,
  destructive: is.boolean,
  idempotent: is.boolean,
  openWorld: is.boolean,
};

const exclusive = [
  ["args", "inputSchema"],
  ["output", "outputSchema"],
  ["readOnly", "destructive"],
] as const;

/** Defines a tool. Export it from a file in `tools/`, or hand it to `createServer`. */
export const tool: DefineTool<unknown> = (definition) => {
  checkFields("tool()", definition, rules, ["execute"]);
  for (const [one, other] of exclusive) {
    if (definition[one] && definition[other]) throw new SetupError(`tool() takes "${one}" or "${other}", not both.`);
  }
  if (isRecord(definition.task)) checkTaskOptions(definition.task);
  return { ...withJsonMeta("tool()", definition), [brand]: "tool" } as unknown as Tool;
};
