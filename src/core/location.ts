import type { User } from "./access.ts";
import type { Context } from "./context.ts";
import type { Duration, Size } from "./units.ts";

/**
 * Where tools come from. A string is a path, unless it starts with `http://` or `https://`. An OpenAPI document is
 * known by its content. Anything else that ends in `.yml`, `.yaml` or `.json` is a manifest.
 */
export type SourceLocation =
  | string
  | URL
  | ({
      /** A prefix for each name, joined with `_`. It separates two sources that use the same names. */
      readonly prefix?: string;
    } & (PathLocation | ClientConfigLocation | ServerLocation | ManifestLocation | OpenApiLocation));

/** A project folder, or one tool file. */
export interface PathLocation {
  /** The path of the folder or file. */
  readonly path: string;
  /** Whether to also use the tools and settings in the user's own MendCode and opencode folders. */
  readonly home?: boolean;
}

/** A client's own file of servers, such as `.mcp.json`. */
export interface ClientConfigLocation {
  /** The path of the file. */
  readonly clientConfig: string;
}

/** Another MCP server: its URL, or the program and arguments that start it on stdio. */
export type ServerLocation = {
  /** Lets all users share one connection, and so whatever the server remembers in it. */
  readonly shared?: boolean;
  /** How long a call may go without progress. By default there is no limit. */
  readonly timeout?: Duration;
} & (
  | {
      readonly url: string | URL;
      /** The headers to send. A function gives each user's own, and gets undefined for the lists and for anonymous callers. */
      readonly headers?: ServerHeaders | ((user: User | undefined) => ServerHeaders | Promise<ServerHeaders>);
    }
  | { readonly command: readonly string[]; readonly env?: Readonly<Record<string, string>>; readonly cwd?: string }
);

type ServerHeaders = Readonly<Record<string, string>>;

/** The limits on a manifest's scripts. */
export interface SandboxLimits {
  /** The memory for each call, from "8MB" to "1GB". The default is "128MB". */
  readonly memoryLimit: Size;
  /** How long a call may compute. The default is "30s". */
  readonly cpuLimit: Duration;
  /** How long a call may take in all. The default is "60s". */
  readonly timeout: Duration;
  /** How many calls may run at one time. The default is 32. */
  readonly maxConcurrent: number;
  /** How many more calls may wait to start. The default is 256. */
  readonly maxQueued: number;
  /** The largest reply to `ctx.fetch`. The default is "10MB". */
  readonly maxResponse: Size;
}

/** How a manifest is run. */
export interface ManifestOptions extends Partial<SandboxLimits> {
  /** The values of secrets, by name. A secret that is not given here is read from `GIT_MCP_SECRET_<NAME>`. */
  readonly secrets?: Readonly<Record<string, string | undefined>>;
  /** The secrets whose real value scripts get, so that they can sign with it. For any other they get a placeholder. */
  readonly revealSecrets?: readonly string[];
  /** Private or plain-http hosts that may be reached, each as HOST or HOST:PORT. */
  readonly allowHosts?: readonly string[];
  /** Permits downloads, but not `ctx.fetch`, over plain http from public hosts. */
  readonly allowHttp?: boolean;
  /** Accepts a manifest that has changed since it was last used. */
  readonly trustChanged?: boolean;
  /** How many tool calls are allowed in a minute. The default is 60, and 0 means no limit. */
  readonly rateLimit?: number;
}

/** A git-doc-mcp manifest. */
export interface ManifestLocation extends ManifestOptions {
  /** The manifest's path or URL. */
  readonly manifest: string | URL;
  /** The `sha256:…` hash that the manifest must have. It replaces trust on first use. */
  readonly hash?: string;
  /** The headers to send when downloading the manifest. */
  readonly headers?: Readonly<Record<string, string>>;
  /** The headers to send when downloading scripts. */
  readonly actionHeaders?: Readonly<Record<string, string>>;
  /** The headers to send when downloading resources. */
  readonly resourceHeaders?: Readonly<Record<string, string>>;
  /** Origins that may get `actionHeaders` and `resourceHeaders`, beside the manifest's own. */
  readonly headerOrigins?: readonly string[];
}

/** A value, or a function that gives each calling user their own. An anonymous caller has no user. */
export type PerUser<Value> =
  | Value
  | ((user: User | undefined, ctx: Pick<Context, "account">) => Value | undefined | PromiseLike<Value | undefined>);

/** Values for parameters and body properties, by name. Callers neither see nor set them. */
export type FixedValues = Readonly<Record<string, PerUser<string | number | boolean | readonly (string | number)[]>>>;

/** Chooses the operations that match every list that is given. In each item, `*` matches any text. */
export interface OperationFilter {
  /** The operation's tags. */
  readonly tags?: readonly string[];
  /** HTTP methods, such as "GET". */
  readonly methods?: readonly string[];
  /** The tool's name before any renaming, its `operationId`, or its method and path, as in "GET /pets/*". */
  readonly names?: readonly string[];
  /** Paths, as the document writes them. */
  readonly paths?: readonly string[];
}

/** An HTTP API that an OpenAPI document describes, of version 2.0 to 3.2. */
export interface OpenApiLocation {
  /** The document's path or URL. */
  readonly openapi: string | URL;
  /** The API's address. It replaces every server that the document names, with its path. */
  readonly baseUrl?: string | URL;
  /** The origins that a document on the web may name as its servers, beside its own. */
  readonly origins?: readonly string[];
  /** Private or plain-http hosts that a redirect or a `$ref` may lead to, each as HOST or HOST:PORT. */
  readonly allowHosts?: readonly string[];
  /** The credential for each security scheme, by its name. One that is not named here is read from `OPENAPI_AUTH_<NAME>`. */
  readonly credentials?: Readonly<Record<string, PerUser<string> | undefined>>;
  /** Headers for every request to the API. */
  readonly headers?: Readonly<Record<string, PerUser<string>>>;
  /** The values to fix in every operation that takes them. */
  readonly fixed?: FixedValues;
  /** Serves only the operations that match this filter, or one of these. */
  readonly include?: OperationFilter | readonly OperationFilter[];
  /** Leaves out the operations that match this filter, or one of these. */
  readonly exclude?: OperationFilter | readonly OperationFilter[];
  /** Changes to single operations, by tool name, `operationId`, or method and path. */
  readonly operations?: Readonly<
    Record<string, { readonly name?: string; readonly description?: string; readonly fixed?: FixedValues }>
  >;
  /** The largest reply that is read into memory, which a file is not. The default is "10MB". */
  readonly maxResponse?: Size;
}
