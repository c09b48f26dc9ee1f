// What the server and `toolwright/view` agree on, beyond MCP Apps. It runs on both sides, and imports nothing.

/** The name of the `<meta>` element that holds a view's settings. */
export const SETTINGS_NAME = "toolwright-view";

export interface ViewSettings {
  readonly displayModes?: readonly string[] | undefined;
  /** Whether the tool declares an output, so that a result without data has lost it on the way. */
  readonly hasOutput?: boolean;
}

/** The key in a result's `_meta` that says whether `{ result }` is a wrapper around the tool's data. */
export const IS_WRAPPED = "toolwright/isWrapped";
