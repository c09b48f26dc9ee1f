export type { Authenticator, Policy, Profile, RateLimit, User } from "./access.ts";
export type { Action, ActionContext, ActionRequest, ActionResponse, ActionResult } from "./action.ts";
export { defineApp, type App, type AppDefinition, type AuditOptions } from "./app.ts";
export { audio, embed, image, link, text, type Content, type ContentBlock, type ContentOptions } from "./content.ts";
export type {
  Client,
  Context,
  Logger,
  LogLevel,
  Notify,
  Progress,
  Root,
  Sample,
  SampleRequest,
  ToolContext,
} from "./context.ts";
export type { Icon } from "./definition.ts";
export type { Duration } from "./duration.ts";
export { ToolError } from "./errors.ts";
export type { JsonSchema } from "./json.ts";
export type { Limits } from "./limits.ts";
export type { ManifestOptions, SourceLocation } from "./location.ts";
export type { Call, Middleware } from "./middleware.ts";
export { prompt, type Prompt, type PromptDefinition, type PromptMessage } from "./prompt.ts";
export { resource, type Resource, type ResourceDefinition } from "./resource.ts";
export { closest } from "./spelling.ts";
export type { Target } from "./target.ts";
export type { QuestionOptions, StepContext, StepOptions, TaskOptions } from "./task.ts";
export { tool, type Tool, type ToolDefinition } from "./tool.ts";
