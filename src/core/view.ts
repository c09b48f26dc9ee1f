import { withJsonMeta } from "./definition.ts";
import { SetupError } from "./errors.ts";
import { checkFields, is, type FieldRule } from "./fields.ts";
import { getOwn, isRecord } from "./json.ts";

const DISPLAY_MODES = ["inline", "fullscreen", "pip"] as const;
const PERMISSIONS = ["camera", "microphone", "geolocation", "clipboardWrite"] as const;
const ENTRYPOINTS = ["global", "thread"] as const;

/** The origins that a view may reach, such as `https://api.example.com` or `https://*.example.com`. */
export interface ViewCsp {
  /** For `fetch` and WebSockets. */
  connectDomains?: readonly string[];
  /** For scripts, styles, images, fonts and media. */
  resourceDomains?: readonly string[];
  /** For nested frames. */
  frameDomains?: readonly string[];
  /** For the document's `<base>`. */
  baseUriDomains?: readonly string[];
}

/**
 * A tool's view, with its settings.
 *
 * @example
 * ```ts
 * const view: ViewOptions = { file: "./map.view.tsx", csp: { resourceDomains: ["https://tiles.example.com"] } };
 * ```
 */
export interface ViewOptions {
  /** A script or an HTML file, relative to the file that defines the tool. */
  file?: string;
  /** A whole HTML document that is served as it is, instead of `file`. */
  html?: string;
  /** What the view shows, written for the model. */
  description?: string;
  /** The origins that the view may reach. By default it has no network. */
  csp?: ViewCsp;
  /** The browser features that the view asks for. A host may refuse them. */
  permissions?: readonly (typeof PERMISSIONS)[number][];
  /** Whether the host draws a border and a background around the view. The default is true. */
  border?: boolean;
  /** The ways in which the view can be shown, the preferred one first. The default is `["inline"]`. */
  displayModes?: readonly (typeof DISPLAY_MODES)[number][];
  /** The places from which the user can open the view without the model. The host then calls the tool with `{}`. */
  entrypoints?: readonly (typeof ENTRYPOINTS)[number][];
  /** Asks for a stable origin. `true` derives it from the app's `url`, in the form that each host wants. */
  domain?: boolean | string;
  /** More metadata for the view's resource, such as one host's own keys. */
  _meta?: Record<string, unknown>;
}

/** A view whose document is ready. */
export interface BundledView extends ViewOptions {
  html: string;
  /** The text of the author's files that it was made from, by their paths. */
  sources?: ReadonlyMap<string, string>;
}

/** The key of the stack trace of the `tool()` call that named a view's file. The file is relative to that call. */
export const definedAt: unique symbol = Symbol.for("toolwright.definedAt");

const listOf = (values: readonly string[]): FieldRule => [
  `a list of some of ${values.join(", ")}`,
  (value) => Array.isArray(value) && value.every((item) => values.includes(item as string)),
];

const rules: Record<keyof ViewOptions, FieldRule> = {
  file: is.name,
  html: is.name,
  description: is.string,
  csp: is.object,
  permissions: listOf(PERMISSIONS),
  border: is.boolean,
  displayModes: listOf(DISPLAY_MODES),
  entrypoints: listOf(ENTRYPOINTS),
  domain: ["true, false or a domain", (value) => typeof value === "boolean" || is.name[1](value)],
  _meta: is.object,
};

/** Whether a value is one origin. Hosts paste it into a policy, where a space or a `;` would start another rule. */
export function isCspOrigin(value: unknown): boolean {
  return typeof value === "string" && /^(https?|wss?):\/\/(\*\.)?[a-z\d.-]+(:\d+)?\/?$/i.test(value);
}

const origins: FieldRule = [
  'a list of origins, such as "https://api.example.com"',
  (value) => Array.isArray(value) && value.every(isCspOrigin),
];

const cspRules: Record<keyof ViewCsp, FieldRule> = {
  connectDomains: origins,
  resourceDomains: origins,
  frameDomains: origins,
  baseUriDomains: origins,
};

/** Checks a tool's `view`, and returns it in its long form. */
export function toViewOptions(given: string | ViewOptions): ViewOptions {
  const view = isRecord(given) ? (given as ViewOptions) : { file: given as string };
  checkFields("view", view, rules);
  if (view.csp) checkFields("view.csp", view.csp, cspRules);
  if ((view.file === undefined) === (view.html === undefined))
    throw new SetupError('view needs "file" or "html", and not both.');
  return withJsonMeta("view", view);
}

/** Whether a definition is a tool whose view is still the name of a file. */
export function needsBundling(definition: object): boolean {
  const { view } = definition as { view?: ViewOptions };
  return view !== undefined && view.html === undefined;
}

/** Whether a listed tool is for views alone, and so must not be offered to a model. It may be a wrapped server's. */
export function isViewOnly({ _meta }: { readonly _meta?: Record<string, unknown> | undefined }): boolean {
  const visibility = getOwn(_meta?.["ui"], "visibility");
  return Array.isArray(visibility) && !visibility.includes("model");
}

/** Returns a tool's `_meta` with more fields in its `ui`. */
export function withUiMeta(meta: Record<string, unknown> | undefined, fields: object): Record<string, unknown> {
  return { ...meta, ui: { ...(meta?.["ui"] as object | undefined), ...fields } };
}
