import type { User } from "./access.ts";
import type { AppConfig } from "./app-config.ts";
import { brand, type Branded } from "./brand.ts";
import type { ResourceLink } from "./content.ts";
import type { Context } from "./context.ts";
import {
  commonRules,
  withJsonMeta,
  type ContextUserOf,
  type CommonFields,
  type Completer,
  type Guarded,
} from "./definition.ts";
import { checkFields, is } from "./fields.ts";
import type { MaybePromise } from "./infer.ts";
import { parseTemplate, type UriVariables } from "./uri-template.ts";

/** One of the resources that match a template. `name` defaults to the URI. */
export type ListedResource = Omit<ResourceLink, "name"> & { name?: string };

interface ResourceFields<Services, ContextUser = User | undefined> {
  /** The resource's MIME type. By default it follows from what `execute` returns. */
  mimeType?: string;
  /** Hints for the client: whom the resource is for, its importance from 0 to 1, and when it last changed. */
  annotations?: ResourceLink["annotations"];
  /** Returns the resources that match the template now, to show in `resources/list`. */
  list?: (
    ctx: Context<Services, NoInfer<ContextUser>>,
  ) => MaybePromise<readonly ListedResource[] | { readonly resources: readonly ListedResource[] }>;
}

/** The fields that `resource()` takes. */
export interface ResourceDefinition<
  Uri extends string = string,
  Services = unknown,
  AppUser = User,
  ContextUser = AppUser | undefined,
>
  extends CommonFields<Services, NoInfer<UriVariables<Uri>>, AppUser>, ResourceFields<Services, ContextUser> {
  /** A URI, or a template with `{name}`, `{+path}` or a final `{?query,keys}` in it. */
  uri: Uri;
  /** Completions for a template's variables. */
  complete?: NoInfer<{ readonly [Name in keyof UriVariables<Uri>]?: Completer<Services, ContextUser> }>;
  /** Returns text, bytes, data to send as JSON, or content. Returning nothing means that there is no such resource. */
  execute: (
    variables: NoInfer<UriVariables<Uri>>,
    ctx: Context<Services, NoInfer<ContextUser>> & { readonly uri: string },
  ) => unknown;
}

/** A resource or a template of resources, ready to be served. */
export interface Resource extends Readonly<CommonFields & ResourceFields<unknown>>, Branded<"resource"> {
  readonly uri: string;
  readonly complete?: Readonly<Record<string, Completer>>;
  readonly execute: (variables: Record<string, unknown>, ctx: Context & { readonly uri: string }) => unknown;
  /** The app that the resource belongs to, if it was made with `app.resource`. */
  readonly app?: AppConfig;
}

export type DefineResource<Services, AppUser = User, AnonymousUser = undefined> = <
  Uri extends string,
  RequiresAuth extends boolean = false,
  GivenFields extends keyof ResourceDefinition = never,
>(
  definition: ResourceDefinition<
    Uri,
    Services,
    AppUser,
    ContextUserOf<AppUser, AnonymousUser, RequiresAuth, GivenFields>
  > &
    Guarded<RequiresAuth, GivenFields>,
) => Resource;

const rules = {
  ...commonRules,
  uri: is.name,
  mimeType: is.string,
  annotations: is.object,
  list: is.function,
  complete: is.completers,
};

/**
 * Defines a resource or a resource template. Export it from a file in `resources/`, or pass it to `createServer`.
 *
 * @example
 * ```ts
 * export default resource({
 *   uri: "docs://pages/{name}",
 *   mimeType: "text/markdown",
 *   execute: ({ name }) => pages.get(name),
 * });
 * ```
 */
export const resource: DefineResource<unknown> = (definition) => {
  checkFields("resource()", definition, rules, ["uri", "execute"]);
  parseTemplate(definition.uri);
  return { ...withJsonMeta("resource()", definition), [brand]: "resource" } as unknown as Resource;
};
