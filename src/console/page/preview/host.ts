// The host's side of MCP Apps, for one frame. The messages are the official bridge's, so a view meets what real hosts use.
import {
  AppBridge,
  buildAllowAttribute,
  PostMessageTransport,
  type McpUiHostCapabilities,
  type McpUiHostContext,
  type McpUiStyles,
} from "@modelcontextprotocol/ext-apps/app-bridge";
import { config } from "zod";
import type { ViewCsp } from "../../../core/view.ts";
import type { Preview, SandboxReport } from "../../preview/protocol.ts";
import type { Output, Values } from "../../protocol.ts";

/** The ways in which real hosts have been reported to fall short, which the preview can imitate. */
export const faults = {
  none: "A complete host",
  data: "Drops structuredContent",
  meta: "Drops _meta",
  features: "Has no optional features",
};

export type Fault = keyof typeof faults;
export type Theme = "light" | "dark";
export type Mode = "inline" | "fullscreen";

/** Something that the view did, or that went wrong in it. */
export interface ViewEvent {
  readonly label: string;
  readonly text: string;
  readonly isProblem?: boolean;
  readonly href?: string | undefined;
}

interface HostOptions {
  readonly preview: Preview;
  readonly fault: Fault;
  readonly theme: Theme;
  /** Holds the view's saved state, which outlives one frame. */
  readonly saved: { state: Values | null };
  readonly run: (kind: "tool" | "resource", name: string, args: Values) => Promise<Output>;
  readonly onEvent: (event: ViewEvent) => void;
  readonly onHeight: (height: number) => void;
  readonly onMode: (mode: Mode) => void;
}

export interface Host {
  /** Resolves once the view has connected. */
  readonly ready: Promise<unknown>;
  sendInput(args: Values): void;
  /** Sends a result, or says that the call has ended without one. */
  sendOutput(output: Output | undefined): void;
  changeContext(change: { theme?: Theme; displayMode?: Mode }): void;
  close(): void;
}

export const MAX_HEIGHT = 1200;

const REQUIRED: McpUiHostCapabilities = { serverTools: {}, serverResources: {} };
const OPTIONAL: McpUiHostCapabilities = {
  openLinks: {},
  downloadFile: {},
  logging: {},
  message: { text: {} },
  updateModelContext: { text: {}, structuredContent: {} },
  viewState: { maxBytes: 65_536 },
};

/** Some of the variables that hosts give a view. */
const VARIABLES: Partial<McpUiStyles> = {
  "--color-background-primary": "light-dark(#ffffff, #161819)",
  "--color-background-secondary": "light-dark(#f6f6f4, #1d2021)",
  "--color-text-primary": "light-dark(#1e2322, #e4e7e5)",
  "--color-text-secondary": "light-dark(#666d6a, #969f9c)",
  "--color-text-danger": "light-dark(#b3372c, #f0938a)",
  "--color-border-primary": "light-dark(#d2d3cd, #3b4142)",
  "--font-sans": "system-ui, sans-serif",
  "--border-radius-md": "8px",
};

/** The list in a view's `csp` that lifts each directive. No list lifts the others. */
const LISTS: Readonly<Record<string, keyof ViewCsp>> = {
  "connect-src": "connectDomains",
  "frame-src": "frameDomains",
  "base-uri": "baseUriDomains",
};

// The console's policy forbids the code that zod would generate.
config({ jitless: true });

/** Shows the view in `frame`, which has to be in the page and empty. */
export function openHost(frame: HTMLIFrameElement, options: HostOptions): Host {
  const { preview, fault, saved, run, onEvent } = options;
  const hasFeatures = fault !== "features";
  const context = {
    toolInfo: { tool: preview.tool },
    theme: options.theme,
    displayMode: "inline",
    availableDisplayModes: hasFeatures ? ["inline", "fullscreen"] : ["inline"],
    containerDimensions: { width: frame.clientWidth, maxHeight: MAX_HEIGHT },
    locale: navigator.language,
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    platform: "web",
    ...(hasFeatures && { styles: { variables: VARIABLES }, viewState: saved.state }),
  } as McpUiHostContext;
  const capabilities = hasFeatures ? { ...REQUIRED, ...OPTIONAL } : REQUIRED;
  const bridge = new AppBridge(null, { name: "toolwright-console", version: "1" }, capabilities, {
    hostContext: context,
  });

  const toResult = (output: Output): never => {
    const dropped = { none: {}, features: {}, data: { structuredContent: undefined }, meta: { _meta: undefined } };
    return JSON.parse(JSON.stringify({ content: [], ...output, ...dropped[fault] })) as never;
  };
  const note = (label: string, text: string, href?: string): Promise<Record<string, never>> => {
    onEvent({ label, text, href });
    return Promise.resolve({});
  };
  const textOf = (blocks: readonly { type: string; text?: string }[] = []): string =>
    blocks.map(({ type, text }) => text ?? `[${type}]`).join("\n");

  bridge.oncalltool = async ({ name, arguments: args = {} }) => toResult(await run("tool", name, args));
  bridge.onreadresource = async ({ uri }) => {
    const { contents, content } = await run("resource", uri, {});
    if (!contents) throw new Error(textOf(content));
    return { contents: [...contents] };
  };
  bridge.onrequestdisplaymode = async ({ mode }) => {
    const chosen = hasFeatures && mode === "fullscreen" ? mode : "inline";
    options.onMode(chosen);
    return { mode: chosen };
  };
  if (hasFeatures) {
    bridge.onmessage = ({ content }) => note("Message", textOf(content));
    bridge.onupdatemodelcontext = ({ content, structuredContent }) =>
      note("Model context", content ? textOf(content) : JSON.stringify(structuredContent));
    bridge.onopenlink = ({ url }) => note("Link", url, /^https?:/i.test(url) ? url : undefined);
    bridge.ondownloadfile = ({ contents }) =>
      note("Download", contents.map((file) => ("resource" in file ? file.resource.uri : file.uri)).join(", "));
    bridge.onsetviewstate = ({ state }) => {
      saved.state = state;
      return note("Saved state", JSON.stringify(state));
    };
  }
  bridge.addEventListener("loggingmessage", ({ data }) => void note("Log", JSON.stringify(data)));
  bridge.addEventListener("requestteardown", () => void note("Close", "The view has asked to be removed."));
  bridge.addEventListener("sizechange", ({ height }) => height !== undefined && options.onHeight(height));

  const allow = buildAllowAttribute(preview.ui.permissions);
  bridge.addEventListener("sandboxready", () => {
    const resource = { html: preview.html, policy: preview.policy, allow };
    void bridge.sendSandboxResourceReady(resource);
  });
  const ready = new Promise((resolve) => bridge.addEventListener("initialized", resolve));

  const onReport = ({ source, data }: MessageEvent<SandboxReport | undefined>): void => {
    if (source !== frame.contentWindow) return;
    if (data?.report === "error") onEvent({ label: "Error", text: String(data.message), isProblem: true });
    if (data?.report === "violation") onEvent({ label: "Blocked", text: explain(data, preview), isProblem: true });
  };
  addEventListener("message", onReport);
  // The bridge listens before the frame loads, so that it misses nothing.
  void bridge.connect(new PostMessageTransport(frame.contentWindow!, frame.contentWindow!));
  frame.allow = allow;
  frame.src = preview.sandbox;

  // The frame may be gone by the time that the view is ready.
  const whenReady = (send: () => Promise<void> | void): void => void ready.then(send).catch(() => {});
  return {
    ready,
    sendInput: (args) => whenReady(() => bridge.sendToolInput({ arguments: args })),
    sendOutput: (output) =>
      whenReady(() => (output ? bridge.sendToolResult(toResult(output)) : bridge.sendToolCancelled({}))),
    changeContext: (change) => whenReady(() => bridge.sendHostContextChange(change)),
    close() {
      removeEventListener("message", onReport);
      void bridge.close();
    },
  };
}

function explain({ directive, blocked }: { directive: string; blocked: string }, { sandbox }: Preview): string {
  // A relative address is resolved against the sandbox's.
  if (blocked.startsWith(sandbox))
    return `${blocked.slice(sandbox.length)} (${directive}). A view has no files beside it. Import the file to inline it.`;
  const fix = /^(https?|wss?):/.test(blocked)
    ? `Add its origin to the view's csp.${LISTS[directive] ?? "resourceDomains"}.`
    : "No setting of the view allows that.";
  return `${blocked || "A page"} (${directive}). ${fix}`;
}
