import type { Profile } from "./access.ts";
import type { AppConfig } from "./app-config.ts";
import type { Share } from "./capacity.ts";
import type { ListName } from "./context.ts";
import type { Prompt } from "./prompt.ts";
import type { Resource } from "./resource.ts";
import type { Tool } from "./tool.ts";
import type { UriTemplate } from "./uri-template.ts";

export type Definition = Tool | Prompt | Resource;

/** A definition with the name that it is served under. */
export interface Item {
  readonly name: string;
  readonly definition: Definition;
  /** Where it came from, for messages. */
  readonly origin: string;
  /** Its names before each prefix was added. */
  readonly formerNames?: readonly string[];
  /** Another server runs it. That server applies its own defaults, and judges what we cannot. */
  readonly relayed?: boolean;
  /** For a tool that somebody else wrote and can change: a hash of its code. A remembered consent ends when it changes. */
  readonly codeHash?: string;
  /** Its author may run code only in the sandbox, so its schema must not be able to hold up the server either. */
  readonly isSandboxed?: boolean;

  /** For a tool: the title in its annotations, where that is not simply its `title`. */
  readonly annotationsTitle?: string;
  /** For a resource: how to match URIs, if not by reading its `uri` as one of our templates. */
  readonly template?: UriTemplate;
}

/** Something that could not be loaded. The rest of its source is still served. */
export interface Problem {
  /** A file, with its line where that is known. */
  readonly origin: string;
  readonly message: string;
  /** The `origin` of the items that are missing because of it. The mistake itself may be in a file that they import. */
  readonly affects?: string;
}

/** What every kind of source is turned into. */
export interface Source {
  /** What to call the server if no app names it. */
  readonly name?: string;
  /** The version that goes with `name`. */
  readonly version?: string;
  /** What to tell the model, after what the app says. */
  readonly instructions?: string;
  /** The app of the items that do not name their own. */
  readonly app?: AppConfig;
  /** The apps whose configs name this source, outermost first. Their middleware and rules apply to it. */
  readonly includers?: readonly AppConfig[];
  /** The folder of the project that it is, or is part of. */
  readonly root?: string;
  /** For a file that is in no project: the folder that it is in. */
  readonly folder?: string | undefined;
  /** The file and line of another framework's setting that demands a login, which only an app's `authenticate` can check. */
  readonly loginRequiredBy?: string | undefined;
  /** It is only a part of its project, so the config may name tools of which it knows nothing. */
  readonly isPartial?: boolean;
  /**
   * Names that the project has but does not serve: tools that are switched off, and the stems of the files that failed
   * or were not loaded. A guard may name these, or a stem followed by `_` and an export's name.
   */
  readonly absentNames?: readonly string[];
  /** The file and line of a setting, such as `toolwright.config.ts:7` for `["policies", "files_delete"]`. */
  readonly locate?: (path: readonly string[]) => string | undefined;
  /** Profiles that are defined outside the app, and the one of them to serve unless another is chosen. */
  readonly profiles?: Readonly<Record<string, Profile>>;
  readonly defaultProfile?: string;
  readonly items: readonly Item[];
  readonly problems: readonly Problem[];
  /** For a manifest: the origins to which it may send each secret that has a value, by the secret's name. */
  readonly secretOrigins?: ReadonlyMap<string, readonly string[]>;
  /** For another server: its tools exactly as it lists them. */
  readonly listedTools?: readonly unknown[];
  /** Resources that are not listed, and are tried in turn for a URI that nothing else has. */
  readonly fallbacks?: readonly Item[];
  /** For a source that changes: `listener` is told of each change, once `items` shows it. */
  onChange?(listener: (change: Change) => void): void;
  /** A client wants to hear when this resource changes. `share` is the caller's, for any limit on subscriptions. */
  watch?(uri: string, share: Share): void;
  close?(): Promise<void>;
}

export type Change = { readonly list: ListName } | { readonly resource: string };

export async function closeSources(sources: readonly Source[]): Promise<void> {
  await Promise.allSettled(sources.map(async (source) => source.close?.()));
}
