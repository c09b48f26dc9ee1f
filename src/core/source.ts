import type { Profile, User } from "./access.ts";
import type { AppConfig } from "./app-config.ts";
import { kindOf } from "./brand.ts";
import type { Share } from "./capacity.ts";
import type { Client, ListName } from "./context.ts";
import { SetupError } from "./errors.ts";
import { is, type FieldRule } from "./fields.ts";
import type { LogEntry } from "./log.ts";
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
  /** Whether another server runs it. That server applies its own defaults, and validates what this one cannot. */
  readonly relayed?: boolean;
  /** A hash of the code of a tool that somebody else can change. A remembered consent ends when the hash changes. */
  readonly codeHash?: string;
  /** Whether its author may run code only in the sandbox. Its schema must then not be able to block the server either. */
  readonly isSandboxed?: boolean;
  /** Whether it needs consent unless a policy says otherwise. A definition's own `consent` cannot be lifted. */
  readonly asksConsent?: boolean;
  /** The operation of an HTTP API that it calls. */
  readonly operation?: ApiOperation;
  /** The annotations that a wrapped server lists for a tool. The hints in the tool's definition replace those here. */
  readonly annotations?: { readonly title?: string; readonly [key: string]: unknown };
  /** The size in bytes that a wrapped server lists for a resource. */
  readonly size?: number;
  /** Matches a resource's URIs, in place of the template that its `uri` would be parsed to. */
  readonly template?: UriTemplate;
}

/** What `list` and `call --dry-run` show of a tool that calls an HTTP API. */
export interface ApiOperation {
  /** The method and path, such as `GET /pets/{id}`. */
  readonly route: string;
  /** The environment variables to set, if it needs a credential and has none. */
  readonly missingCredential: string | undefined;
  /** Returns the request that a call with these valid arguments would send, with its secrets masked. */
  dryRun(
    args: Record<string, unknown>,
    user: User | undefined,
  ): Promise<{ method: string; url: string; headers: Readonly<Record<string, string>>; body: string | undefined }>;
}

/** Ends the error of a write to an HTTP API whose reply never came. */
export const MAY_HAVE_RUN = "The API may have carried the request out. Check that before you repeat it.";

/** An operation of an HTTP API that is not served. */
export interface Omission {
  readonly name: string;
  readonly route: string;
  readonly reason: string;
}

/** Something that could not be loaded. The rest of its source is still served. */
export interface Problem {
  /** A file, with its line where that is known. */
  readonly origin: string;
  readonly message: string;
  /** The `origin` of the items that are missing because of it. The mistake itself may be in a file that they import. */
  readonly affects?: string;
}

/** The only client of a server on stdio, if it uses a handshake. It can be reached outside its calls. */
export interface LoneClient {
  readonly capabilities: Client["capabilities"];
  request(method: string, params: object): Promise<unknown>;
  notify(method: string, params: object): void;
  log(entry: LogEntry): void;
}

/** A set of tools, prompts and resources. Every kind of source is loaded into this form. */
export interface Source {
  /** The server's name, if no app names it. */
  readonly name?: string;
  /** The version that goes with `name`. */
  readonly version?: string;
  /** The rest of what a wrapped server says about itself, such as its title. It goes with `name`. */
  readonly details?: object;
  /** The capabilities of a wrapped server that are declared to our own clients. */
  readonly capabilities?: Partial<Record<"extensions" | "experimental", Readonly<Record<string, unknown>>>>;
  /** Settles when a wrapped server's first attempt to connect has ended. */
  readonly starting?: Promise<void>;
  /** Whether it is a wrapped server that has not been reached yet, so that its items are not known. */
  readonly isDown?: boolean;
  /** What the names of its items start with. It is empty if it has no prefix. */
  readonly prefix?: string;
  /** Instructions for the model, which follow the app's. */
  readonly instructions?: string;
  /** The app of the items that do not name their own. */
  readonly app?: AppConfig;
  /** The apps whose configs name this source, outermost first. Their middleware and rules apply to it. */
  readonly includers?: readonly AppConfig[];
  /** The folder of the project that it is, or is part of. */
  readonly root?: string;
  /** The folder of a file that is in no project. */
  readonly folder?: string | undefined;
  /** The file and line of another framework's setting that demands a login, which only an app's `authenticate` can check. */
  readonly loginRequiredBy?: string | undefined;
  /** Whether it is only a part of its project. The config may then name tools that it does not have. */
  readonly isPartial?: boolean;
  /**
   * Names that the project has but does not serve: tools that are switched off, and the stems of the files that failed
   * or were not loaded. A guard may name these, or a stem followed by `_` and an export's name.
   */
  readonly absentNames?: readonly string[];
  /** Returns the file and line of a setting, such as `toolwright.config.ts:7` for `["policies", "files_delete"]`. */
  readonly locate?: (path: readonly string[]) => string | undefined;
  /** Profiles that are defined outside the app, and the one of them to serve unless another is chosen. */
  readonly profiles?: Readonly<Record<string, Profile>>;
  readonly defaultProfile?: string;
  /** Whether its tools go behind search by default, once a caller's list passes about 10,000 tokens. */
  readonly prefersSearch?: boolean;
  readonly items: readonly Item[];
  readonly problems: readonly Problem[];
  /** The operations of an OpenAPI document that are not among `items`. */
  readonly omitted?: readonly Omission[];
  /** The origins to which a manifest may send each secret that has a value, by the secret's name. */
  readonly secretOrigins?: ReadonlyMap<string, readonly string[]>;
  /** A wrapped server's tools, exactly as that server lists them. */
  readonly listedTools?: readonly unknown[];
  /** Resources that are not listed, and are tried in turn for a URI that nothing else has. */
  readonly fallbacks?: readonly Item[];
  /** Calls `listener` for each change to the source, after `items` has been updated. */
  onChange?(listener: (change: Change) => void): void;
  /** Is called when a client subscribes to a resource. `share` is the caller's, for any limit on subscriptions. */
  watch?(uri: string, share: Share): void;
  /** Is called when the only client has connected. */
  attach?(client: LoneClient): void;
  notifyRootsChanged?(): void;
  close?(): Promise<void>;
}

export type Change = { readonly list: ListName } | { readonly resource: string };

export async function closeSources(sources: readonly Source[]): Promise<void> {
  await Promise.allSettled(sources.map(async (source) => source.close?.()));
}

/** Definitions that are given as values, and not loaded from anywhere. */
export interface SourceValues {
  /** The app of the definitions given here. A project folder has its own config instead. */
  app?: AppConfig;
  /** The tools to serve, as a list or as an object whose keys are their default names. */
  tools?: Collection<Tool>;
  /** The prompts to serve, as a list or as an object whose keys are their default names. */
  prompts?: Collection<Prompt>;
  /** The resources to serve, as a list or as an object whose keys are their default names. */
  resources?: Collection<Resource>;
}

const collection: FieldRule = ["an object or a list", (value) => typeof value === "object" && value !== null];

export const valueRules: Readonly<Record<keyof SourceValues, FieldRule>> = {
  app: is.object,
  tools: collection,
  prompts: collection,
  resources: collection,
};

/** In an object, each key is the default name. In a list, each definition needs a `name`. */
type Collection<Value> = Readonly<Record<string, Value>> | readonly Value[];

export function fromValues({ app, tools, prompts, resources }: SourceValues): Source {
  if (app !== undefined && kindOf(app) !== "app") throw new SetupError('"app" must be made with defineApp().');
  const items = [...toItems("tool", tools), ...toItems("prompt", prompts), ...toItems("resource", resources)];
  return { app, items, problems: [] };
}

function toItems(kind: string, definitions: Collection<Definition> = []): Item[] {
  const isList = Array.isArray(definitions);
  return Object.entries<Definition>(definitions).map(([key, definition]) => {
    const origin = isList ? `${kind}s[${key}]` : `${kind}s.${key}`;
    if (kindOf(definition) !== kind) throw new SetupError(`${origin} must be made with ${kind}().`);
    const name = definition.name ?? (isList ? (definition as Partial<Resource>).uri : key);
    if (name === undefined) throw new SetupError(`${origin} has no name. Give it one, or pass { name: ${kind} }.`);
    return { name, definition, origin };
  });
}
