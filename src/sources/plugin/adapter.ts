import { createHash } from "node:crypto";
import { kindOf } from "../../core/brand.ts";
import type { WholeResult } from "../../core/content.ts";
import { callerOf, type ToolContext } from "../../core/context.ts";
import { randomId } from "../../core/crypto.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import type { Schema } from "../../core/infer.ts";
import { isRecord } from "../../core/json.ts";
import type { Logger } from "../../core/log.ts";
import type { Definition, Item } from "../../core/source.ts";
import { tool, type Tool } from "../../core/tool.ts";
import { callSignal } from "../bun/shell.ts";
import { PermissionRequests } from "./ask.ts";
import { worktreeOf } from "./folders.ts";
import type { PluginContext, PluginTool } from "./module.ts";
import { ResultBuilder } from "./result.ts";
import type { Settings } from "./settings.ts";

interface Workspace {
  readonly directory: string;
  readonly worktree: string;
  readonly settings: () => Settings;
}

/** Converts a MendCode or opencode tool into one of ours. The same input always gives the same object. */
export type Adapt = (plugin: PluginTool) => Tool;

/** A definition is copied when it is given an app, but its `execute` stays the same, and so is the key. */
const plugins = new WeakMap<object, PluginTool>();

/** Returns the tool that `definition` was adapted from, if it was. */
export function pluginOf(definition: Definition): PluginTool | undefined {
  return plugins.get(definition.execute);
}

export function createAdapter(directory: string, settings: () => Settings): Adapt {
  const adapted = new Map<PluginTool, Tool>();
  const workspace = { directory, worktree: worktreeOf(directory), settings };
  const toTool = (plugin: PluginTool): Tool =>
    tool({
      description: plugin.description,
      args: toSchema(plugin.args ?? {}),
      execute: (args, ctx) => run(plugin, args as Record<string, unknown>, ctx, workspace),
    });
  return (plugin) => {
    const definition = adapted.get(plugin) ?? toTool(plugin);
    adapted.set(plugin, definition);
    plugins.set(definition.execute, plugin);
    return definition;
  };
}

/** Opencode takes fields that are not zod's as JSON Schema, and requires each. */
function toSchema(args: Record<string, unknown>): Schema {
  const fields = Object.values(args);
  const isJson = fields.length > 0 && fields.every((field) => isRecord(field) && !("~standard" in field));
  return (isJson ? { type: "object", properties: args, required: Object.keys(args) } : args) as Schema;
}

async function run(
  plugin: PluginTool,
  args: Record<string, unknown>,
  ctx: ToolContext,
  { directory, worktree, settings }: Workspace,
): Promise<WholeResult> {
  const { ruleSet, limits } = settings();
  const asks = new PermissionRequests(ruleSet, ctx.consent);
  const report = new ResultBuilder(ctx);
  const context: PluginContext = {
    sessionID: sessionIdOf(ctx),
    messageID: `msg_${randomId()}`,
    agent: ctx.client.name,
    directory,
    worktree,
    abort: ctx.signal,
    metadata: report.metadata,
    ask: asks.ask,
  };
  try {
    const returned = await callSignal.run(ctx.signal, () => plugin.execute(args, context));
    await asks.finish();
    return await report.toResult(returned, limits);
  } catch (error) {
    if (error instanceof ToolError || ctx.signal.aborted) throw error;
    // An error message can reveal as much as a result, so it waits for the permissions too.
    await asks.finish();
    // These files have no other way to fail, so what they throw is written for the model.
    ctx.log.debug("threw", error);
    throw new ToolError(messageOf(error), { cause: error });
  }
}

/** Derives an id that tools may write to files and logs. The session's real id is a secret. */
function sessionIdOf(ctx: ToolContext): string {
  const caller = callerOf(ctx) ?? randomId();
  return `ses_${createHash("sha256").update(`sessionID ${caller}`).digest("hex").slice(0, 26)}`;
}

/** Drops each of the agents' items that a later one, or one of the project's `own`, replaces. */
export function withoutReplaced(items: readonly Item[], own: readonly Item[], log: Logger): Item[] {
  const keyOf = ({ definition, name }: Item): string => `${kindOf(definition)} ${name}`;
  const winners = new Map([...items, ...own].map((item) => [keyOf(item), item]));
  return items.filter((item) => {
    const winner = winners.get(keyOf(item))!;
    if (winner !== item)
      log("warn", `${winner.origin} replaces the ${kindOf(item.definition)} "${item.name}" of ${item.origin}.`);
    return winner === item;
  });
}
