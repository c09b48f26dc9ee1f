import type { Tool } from "../core/tool.ts";
import type { ViewResult } from "./result.ts";

/** The arguments of a tool, from `typeof` that tool. */
export type ArgsOf<Of extends Tool> =
  Of extends Tool<infer Args, infer _Data> ? (unknown extends Args ? Record<string, unknown> : Args) : never;

/** The data of a tool's result, from `typeof` that tool. */
export type DataOf<Of extends Tool> = Of extends Tool<infer _Args, infer Data> ? Data : never;

/** A way in which a host shows a view. `pip` is a small window over the chat. */
export type DisplayMode = "inline" | "fullscreen" | "pip";

/** What the host says about itself and its user. A host may leave any of it out. */
export interface HostContext {
  readonly theme?: "light" | "dark";
  readonly styles?: {
    readonly variables?: Readonly<Record<string, string | undefined>>;
    readonly css?: { readonly fonts?: string };
  };
  readonly displayMode?: DisplayMode;
  readonly availableDisplayModes?: readonly DisplayMode[];
  /** The frame's size in pixels, or the most that it may grow to. */
  readonly containerDimensions?: Readonly<Partial<Record<"width" | "height" | "maxWidth" | "maxHeight", number>>>;
  readonly safeAreaInsets?: Readonly<Record<"top" | "right" | "bottom" | "left", number>>;
  readonly locale?: string;
  readonly timeZone?: string;
  readonly platform?: "web" | "desktop" | "mobile";
  readonly [field: string]: unknown;
}

/** The optional things that a host can do. Each is there only if the host can. */
export interface HostCapabilities {
  readonly openLinks?: object;
  readonly downloadFile?: object;
  readonly message?: object;
  readonly updateModelContext?: object;
  readonly viewState?: { readonly maxBytes: number; readonly readOnly?: boolean };
  readonly [capability: string]: unknown;
}

/** All that a view knows at one moment. It never changes, and each change makes a new one. */
export interface Snapshot<Of extends Tool = Tool, State extends object = Record<string, unknown>> extends ViewResult<
  DataOf<Of>
> {
  /** `waiting` lasts while the model writes the arguments and the user approves the call. */
  readonly status: "waiting" | "running" | "done" | "failed" | "cancelled";
  /** The arguments as the model has written them so far. The server has not checked or repaired these. */
  readonly args: Partial<ArgsOf<Of>>;
  /** Why the call failed or was cancelled. */
  readonly error: string | undefined;
  readonly theme: "light" | "dark";
  readonly host: HostContext;
  readonly capabilities: HostCapabilities;
  /** What was last given to `saveState`, here or when the view was shown before. */
  readonly state: State | undefined;
}

/** A view's connection to its host. Every member may be destructured, and used before the host has answered. */
export interface View<Of extends Tool = Tool, State extends object = Record<string, unknown>> {
  readonly getSnapshot: () => Snapshot<Of, State>;
  /** Calls `listener` now, and after each change. Returns a function that ends the subscription. */
  readonly subscribe: (listener: (snapshot: Snapshot<Of, State>) => void) => () => void;
  /** Calls a tool of the same server. It rejects with the tool's message if the call fails. */
  readonly call: <Other extends Tool = Tool>(name: string, args: ArgsOf<Other>) => Promise<ViewResult<DataOf<Other>>>;
  /** Reads a resource of the same server. */
  readonly readResource: (uri: string) => Promise<{ uri: string; mimeType?: string; text?: string; blob?: string }[]>;
  /** Sends a message to the chat as the user, which the model then answers. */
  readonly sendMessage: (text: string) => Promise<void>;
  /** Tells the model what the view shows now, without asking for an answer. Each call replaces the last. */
  readonly updateModelContext: (text: string) => Promise<void>;
  /** Asks the host to open a page. A click on an `<a href>` does this by itself. */
  readonly openLink: (url: string) => Promise<void>;
  /** Offers the user a file, as `text` or as a `blob` in base64. */
  readonly download: (
    name: string,
    file: { mimeType: string } & ({ text: string } | { blob: string }),
  ) => Promise<void>;
  /** Asks for one of the view's `displayModes`, and resolves with the one that the host has chosen. */
  readonly requestDisplayMode: (mode: DisplayMode) => Promise<DisplayMode>;
  /** Sets the snapshot's `state` at once. It resolves with whether the host keeps it for when the view is shown again. */
  readonly saveState: (state: State) => Promise<boolean>;
  /** Has the host wait for `listener` before it removes the view. Returns a function that takes the listener away. */
  readonly onTeardown: (listener: () => unknown) => () => void;
  /** Asks the host to remove the view. */
  readonly close: () => void;
  /** Sends any other request of MCP Apps, such as `sampling/createMessage`. */
  readonly request: (method: string, params: object) => Promise<unknown>;
}
