export type { AiSdkOutput } from "./adapters/ai-sdk.ts";
export type { ToolsetResult } from "./caller.ts";
export type { CallOptions } from "./model-tools.ts";
export type { Question, Reply } from "./request.ts";
export { createToolset, type Toolset, type ToolsetOptions } from "./toolset.ts";
