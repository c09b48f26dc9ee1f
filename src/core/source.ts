import type { AppConfig } from "./app.ts";
import type { Prompt } from "./prompt.ts";
import type { Resource } from "./resource.ts";
import type { Tool } from "./tool.ts";

export type Definition = Tool | Prompt | Resource;

/** A definition with the name that it is served under. */
export interface Item {
  readonly name: string;
  readonly definition: Definition;
  /** Where it came from, for messages. */
  readonly origin: string;
}

/** Something that could not be loaded. The rest of its source is still served. */
export interface Problem {
  /** A file, with its line where that is known. */
  readonly origin: string;
  readonly message: string;
}

/** What every kind of source is turned into. */
export interface Source {
  /** What to call the server if no app names it. */
  readonly name?: string;
  /** The app of the items that do not name their own. */
  readonly app?: AppConfig;
  readonly items: readonly Item[];
  readonly problems: readonly Problem[];
}
