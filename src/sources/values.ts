import type { AppConfig } from "../core/app-config.ts";
import { kindOf } from "../core/brand.ts";
import { SetupError } from "../core/errors.ts";
import type { Prompt } from "../core/prompt.ts";
import type { Resource } from "../core/resource.ts";
import type { Definition, Item, Source } from "../core/source.ts";
import type { Tool } from "../core/tool.ts";

/** In an object, each key is the default name. In a list, each has to have a `name`. */
type Collection<Value> = Readonly<Record<string, Value>> | readonly Value[];

/** Definitions that a program hands over itself. */
export interface Values {
  /** The app of the definitions given here. A project folder has its own config instead. */
  app?: AppConfig;
  tools?: Collection<Tool>;
  prompts?: Collection<Prompt>;
  resources?: Collection<Resource>;
}

export function fromValues({ app, tools, prompts, resources }: Values): Source {
  if (app !== undefined && kindOf(app) !== "app") throw new SetupError('"app" must be made with defineApp().');
  const items = [...toItems("tool", tools), ...toItems("prompt", prompts), ...toItems("resource", resources)];
  return { app, items, problems: [] };
}

function toItems(kind: string, collection: Collection<Definition> = []): Item[] {
  const isList = Array.isArray(collection);
  return Object.entries<Definition>(collection).map(([key, definition]) => {
    const origin = isList ? `${kind}s[${key}]` : `${kind}s.${key}`;
    if (kindOf(definition) !== kind) throw new SetupError(`${origin} must be made with ${kind}().`);
    const name = definition.name ?? (isList ? (definition as Partial<Resource>).uri : key);
    if (name === undefined) throw new SetupError(`${origin} has no name. Give it one, or pass { name: ${kind} }.`);
    return { name, definition, origin };
  });
}
